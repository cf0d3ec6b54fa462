package template

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// ErrEmpty means that there was no message to receive.
var ErrEmpty = errors.New("the queue is empty")

// ReceiveOption changes one receive. See [Wait] and [Converter].
type ReceiveOption interface{ applyReceive(*reception) }

type waitOption time.Duration

func (w waitOption) applyReceive(r *reception) { r.wait = time.Duration(w) }

// Wait waits up to d for a message, where a receive would otherwise return
// [ErrEmpty] at once.
func Wait(d time.Duration) ReceiveOption { return waitOption(d) }

// Receive takes the next message from q, which it does not declare, or returns
// [ErrEmpty]. The message is acked as it is returned, so a crash after that loses
// it: see [ReceiveAndHandle]. Listeners are far faster for a steady flow.
func (t *Template) Receive(ctx context.Context, q declare.QueueSpec, opts ...ReceiveOption) (message.Message, error) {
	return ReceiveAndConvert[message.Message](ctx, t, q, opts...)
}

// ReceiveAndConvert is [Template.Receive] with the message decoded to a T. One
// that cannot be decoded is parked, as by a listener, and the error says so.
func ReceiveAndConvert[T any](ctx context.Context, t *Template, q declare.QueueSpec, opts ...ReceiveOption) (T, error) {
	var received, zero T
	err := ReceiveAndHandle(ctx, t, q, func(_ context.Context, v T) error {
		received = v
		return nil
	}, opts...)
	if err != nil {
		return zero, err
	}
	return received, nil
}

// ReceiveAndHandle receives as [ReceiveAndConvert] does, calls fn on the caller's
// goroutine, and acks only if it succeeds. Otherwise the message goes back to its
// queue, or is parked if it is close to a quorum queue's delivery limit.
func ReceiveAndHandle[T any](ctx context.Context, t *Template, q declare.QueueSpec, fn func(context.Context, T) error, opts ...ReceiveOption) error {
	return receive(ctx, t, q, opts, func(_ *reception, _ message.Message, v T) error { return fn(ctx, v) })
}

// ReceiveAndReply is [ReceiveAndHandle] for a request, which is acked once fn's
// result has been sent as [Template.Reply] sends it.
func ReceiveAndReply[T, R any](ctx context.Context, t *Template, q declare.QueueSpec, fn func(context.Context, T) (R, error), opts ...ReceiveOption) error {
	return receive(ctx, t, q, opts, func(r *reception, request message.Message, v T) error {
		result, err := fn(ctx, v)
		if err != nil {
			return err
		}
		return t.Reply(ctx, request, result, Converter(r.converter)).Wait()
	})
}

// reception is one receive.
type reception struct {
	tmpl      *Template
	queue     declare.QueueSpec
	converter converter.Converter
	wait      time.Duration
}

func receive[T any](ctx context.Context, t *Template, q declare.QueueSpec, opts []ReceiveOption, fn func(*reception, message.Message, T) error) error {
	r := &reception{tmpl: t, queue: q, converter: t.cfg.Converter}
	for _, opt := range opts {
		if opt != nil {
			opt.applyReceive(r)
		}
	}
	err := r.run(ctx, func(m message.Message) (undecodable bool, err error) {
		v, err := transit.Decode[T](r.converter, &m)
		if err != nil {
			return true, err
		}
		return false, fn(r, m, v)
	})
	if err != nil {
		return fmt.Errorf("template: receive from %q: %w", q.Name(), err)
	}
	return nil
}

func (r *reception) run(ctx context.Context, handle func(message.Message) (undecodable bool, err error)) error {
	if r.converter == nil {
		return errors.New("Converter(nil): want a converter")
	}
	ch, d, name, err := r.fetch(ctx)
	if err != nil {
		return err
	}
	m := wire.Open(d, name)
	transit.Arrive(&m)
	if transit.NearLimit(&m, transit.DeliveryLimit(r.queue.Definition())) {
		return r.rescue(ctx, ch, d.DeliveryTag, m)
	}

	// Unless the message is acked, even after a panic, closing the channel requeues it.
	release := r.tmpl.receivers.Discard
	defer func() { release(ch) }()
	done, failure := r.process(ctx, m, handle)
	if done {
		err = ch.Raw.Ack(d.DeliveryTag, false)
	} else {
		err = ch.Raw.Reject(d.DeliveryTag, true)
	}
	if err != nil {
		return errors.Join(failure, fmt.Errorf("the message will come again: %w", link.Explain(err)))
	}
	release = r.tmpl.receivers.Return
	return failure
}

// rescue parks a message that the broker would drop if it were given back. So if
// parking fails it is held, and parked in the background as soon as can be.
func (r *reception) rescue(ctx context.Context, ch *link.Channel, tag uint64, m message.Message) error {
	pair, first := r.tmpl.pair, make(chan error, 1)
	pair.Go(func() {
		defer r.tmpl.receivers.Discard(ch)
		pauses, session := tasks.Backoff(100*time.Millisecond, 4*time.Second), ch.Session.Context()
		for try := 1; ; try++ {
			_, err := r.tmpl.carrier().Park(session, r.queue, m, transit.ErrNearLimit, "")
			if err == nil {
				err = link.Explain(ch.Raw.Ack(tag, false))
			}
			if try == 1 {
				first <- err
			}
			if err == nil || ch.Raw.IsClosed() || tasks.Sleep(session, pauses.NextBackOff()) != nil {
				return
			}
		}
	})

	var err error
	select {
	case err = <-first:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("the message is held until it can be parked: %w: %w", transit.ErrNearLimit, err)
	}
	return fmt.Errorf("the message is parked: %w", transit.ErrNearLimit)
}

// process reports whether m is done with, and what the caller should be told.
func (r *reception) process(ctx context.Context, m message.Message, handle func(message.Message) (bool, error)) (done bool, err error) {
	carrier := r.tmpl.carrier()
	park := func(m message.Message, reason error) (bool, error) {
		if _, err := carrier.Park(ctx, r.queue, m, reason, ""); err != nil {
			return false, fmt.Errorf("%w; it is back in its queue, since parking failed: %s", reason, err.Error())
		}
		return true, fmt.Errorf("the message is parked: %w", reason)
	}
	contents, err := transit.Unpack(&m, r.tmpl.cfg.MaxInflatedSize)
	if err != nil {
		return park(m, err)
	}
	first := contents.At(0)
	if contents.IsBatch() {
		m, first = first, transit.Lend(first) // the other parts share its headers
	}

	undecodable, failure := handle(first)
	if undecodable {
		done, failure = park(m, failure)
	}
	if failure != nil && !done {
		return false, failure
	}
	if contents.Len() == 1 {
		return true, failure
	}
	// The other parts of a batch go to the back of the queue, one message each.
	rest := make([]message.Message, contents.Len()-1)
	for i := range rest {
		rest[i] = transit.Again(contents.At(i+1), 0, "")
	}
	if err := SendAll(ctx, r.tmpl, "", m.Origin.Queue, rest, Verbatim()).Err(); err != nil {
		return false, fmt.Errorf("its whole batch is back in the queue: %w", err)
	}
	return true, failure
}

func (t *Template) carrier() transit.Carrier {
	return transit.Carrier{
		Restore: t.admin.Restore,
		Send: func(ctx context.Context, exchange, key string, m message.Message) error {
			return t.Send(ctx, exchange, key, m, Verbatim())
		},
	}
}
