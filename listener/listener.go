package listener

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/message"
)

// Handler handles one try of one message. Every kind of listener is one.
type Handler func(context.Context, message.Message) error

// Middleware wraps a listener's handler. It runs once a try, on a goroutine of
// the listener's, before the body is decoded. next returns the real outcome, also
// of a manual or batch handler, and a panic as an error. While one call waits for
// such an outcome, or for a reply's confirm, the next message's may begin.
type Middleware func(next Handler) Handler

// Listener is a handler with its queue and options, ready to be started.
type Listener struct {
	queue declare.QueueSpec
	opts  []Option
	kind  kind
	// defaults are those of the container that this listener has come out of.
	defaults []Option
	// injected holds what fx has provided for the options that need it.
	injected dependencies
}

// Topology returns the listener's name, the queues that it consumes, and the
// parking and wait queues that it needs beside them. An account that may not
// declare needs those created beforehand. It does no I/O.
func (l Listener) Topology(defaults ...Option) (name string, consumed, beside []declare.QueueSpec, err error) {
	s, err := l.settings(Config{Defaults: slices.Concat(l.defaults, defaults)}, true)
	if err != nil {
		return "", nil, nil, l.describe(err)
	}
	for _, q := range s.queues {
		beside = append(beside, s.beside(q)...)
	}
	return cmp.Or(s.name, l.queue.Name()), s.queues, beside, nil
}

func (l Listener) describe(err error) error {
	return fmt.Errorf("listener: on queue %q: %w", l.queue.Name(), err)
}

// kind is what the constructors differ in.
type kind struct {
	adapt     func(*runner) Handler
	types     []reflect.Type // what its handlers take
	replies   bool
	manual    bool
	batchSize int
	err       error
}

func newListener[T any](q declare.QueueSpec, missing bool, opts []Option, adapt func(*runner) Handler) Listener {
	l := Listener{queue: q, opts: slices.Clone(opts), kind: kind{adapt: adapt, types: []reflect.Type{reflect.TypeFor[T]()}}}
	if missing {
		l.kind.err = errNoHandler
	}
	return l
}

var errNoHandler = errors.New("the handler is nil")

// Handle calls fn for each message of q. T is any type that the converter
// decodes, or [message.Message] for the message as it is.
func Handle[T any](q declare.QueueSpec, fn func(context.Context, T) error, opts ...Option) Listener {
	return newListener[T](q, fn == nil, opts, handle(fn))
}

func handle[T any](fn func(context.Context, T) error) func(*runner) Handler {
	return func(r *runner) Handler {
		return func(ctx context.Context, m message.Message) error {
			v, err := decode[T](ctx, r, &m)
			if err != nil {
				return err
			}
			ctx, cancel := r.limit(ctx)
			defer cancel()
			return fn(ctx, v)
		}
	}
}

// isRaw reports whether a handler that takes a t gets the message itself.
func isRaw(t reflect.Type) bool {
	return t == reflect.TypeFor[message.Message]() || t == reflect.TypeFor[*message.Message]()
}

// decode converts and validates a body. Trying again would change neither.
func decode[T any](ctx context.Context, r *runner, m *message.Message) (v T, err error) {
	if decoded := takeDecoded[T](ctx, r, m); decoded != nil {
		v = *decoded
	} else if v, err = transit.Decode[T](r.converter, m); err != nil {
		return v, Permanent(fmt.Errorf("cannot decode: %w", err))
	}
	for _, validate := range r.validators {
		if err := validate(v); err != nil {
			return v, Permanent(fmt.Errorf("invalid message: %w", err))
		}
	}
	return v, nil
}
