package listener

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/health"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/message"
)

// Option changes one listener or, in [Config], all. A later option overrides an
// earlier one; middleware, observers and validators add up. A bad value is an
// error when the listener starts.
type Option interface{ apply(*settings) error }

type optionFunc func(*settings) error

func (f optionFunc) apply(s *settings) error { return f(s) }

// option sets something if ok, and otherwise fails with the complaint.
func option(ok bool, set func(*settings), complaint string, args ...any) Option {
	return optionFunc(func(s *settings) error {
		if !ok {
			return fmt.Errorf(complaint, args...)
		}
		set(s)
		return nil
	})
}

func always(set func(*settings)) Option { return option(true, set, "") }

type optionList []Option

// Options bundles several options into one.
func Options(opts ...Option) Option { return optionList(slices.Clone(opts)) }

func (l optionList) apply(s *settings) error {
	for _, opt := range l {
		if opt == nil {
			return errors.New("an option is nil")
		}
		if err := opt.apply(s); err != nil {
			return err
		}
	}
	return nil
}

type noDefaults struct{}

func (noDefaults) apply(*settings) error { return nil }

// NoDefaults leaves out [Config]'s Defaults, for a listener that cannot take one
// of them, such as their middleware.
func NoDefaults() Option { return noDefaults{} }

// flatten lists options with their bundles opened.
func flatten(opts []Option) (all []Option) {
	for _, opt := range opts {
		if list, ok := opt.(optionList); ok {
			all = append(all, flatten(list)...)
		} else {
			all = append(all, opt)
		}
	}
	return all
}

// Info describes the listener that an option is being applied to.
type Info struct {
	// Queue is the name of the listener's first queue.
	Queue string
	// These are set for a listener made by [Reply], [Batch] or [Manual].
	Replies, Batches, Manual bool
}

// Configure makes an option that depends on the listener, or refuses it.
func Configure(build func(Info) (Option, error)) Option {
	return optionFunc(func(s *settings) error {
		opt, err := build(Info{Queue: s.queues[0].Name(), Replies: s.replies, Batches: s.batchSize > 0, Manual: s.manual})
		if err != nil {
			return err
		}
		return optionList{opt}.apply(s)
	})
}

// Name names the listener in logs, in health and for [Container.Pause]. The
// default is its queue's name, numbered from "#2" if that is taken.
func Name(name string) Option {
	return option(name != "", func(s *settings) { s.name = name }, "Name is empty")
}

// AlsoFrom gives the handler more queues. They share its concurrency; each has
// its own prefetch, wait queues and parking queue.
func AlsoFrom(queues ...declare.QueueSpec) Option {
	return always(func(s *settings) { s.queues = append(s.queues, queues...) })
}

// Concurrency runs up to n handlers at once. The default is 1, which keeps the
// queue's order; above 1, messages may finish in any order. See also [OrderBy].
func Concurrency(n int) Option {
	return option(1 <= n && n <= math.MaxUint16, func(s *settings) { s.concurrency = n }, "Concurrency(%d): want 1 to 65535", n)
}

// Prefetch lets the broker send n messages ahead of their acks. The default is
// 250, or more if Concurrency or a batch needs it. Lower it for large bodies,
// and for slow handlers that should share the work evenly: whatever is prefetched
// must be acked within the broker's ack timeout, 30 minutes.
func Prefetch(n int) Option {
	return option(1 <= n && n <= math.MaxUint16, func(s *settings) { s.prefetch = n }, "Prefetch(%d): want 1 to 65535", n)
}

// Retry gives a message 1 + len(delays) tries. It waits in the broker, in
// "<queue>.retry.<delay>", so it survives a restart and holds up no other message.
// It comes back to the end of its own queue, without its expiration and user id.
//
// With [OrderBy], and on anonymous queues and streams, it waits in place instead,
// and the delays may add up to 25 minutes.
func Retry(delays ...time.Duration) Option {
	delays = slices.Clone(delays)
	valid := len(delays) < maxTries && !slices.ContainsFunc(delays, func(d time.Duration) bool { return d < time.Millisecond || d > transit.MaxDelay })
	return option(valid, func(s *settings) { s.waits, s.waitInBroker = delays, true },
		"Retry(%v): want fewer than %d delays, each of 1ms to 366 days; for a number of tries, see Backoff", delays, maxTries)
}

const maxTries = 10_000

// Backoff is [Retry] with the given number of tries, and waits that double from
// first up to limit.
func Backoff(tries int, first, limit time.Duration) Option {
	if tries < 1 || tries > maxTries || first < time.Millisecond || limit < first || limit > transit.MaxDelay {
		return option(false, nil, "Backoff(%d, %v, %v): want 1 to %d tries, and 1ms <= first <= limit <= 366 days", tries, first, limit, maxTries)
	}
	delays := make([]time.Duration, tries-1)
	for i := range delays {
		delays[i], first = first, min(2*first, limit)
	}
	return Retry(delays...)
}

// Timeout cancels the handler's context after d on each try. A handler that then
// returns an error has failed that try. The default is no timeout.
func Timeout(d time.Duration) Option {
	return option(d >= time.Millisecond, func(s *settings) { s.timeout = d }, "Timeout(%v): want 1ms or more", d)
}

// Converter decodes bodies, and encodes replies, with c.
func Converter(c converter.Converter) Option {
	return option(c != nil, func(s *settings) { s.converter = c }, "Converter(nil): want a converter")
}

// Validate checks each decoded value that is a T before its handler sees it; an
// error parks the message. T may be an interface, any included.
func Validate[T any](check func(T) error) Option {
	return optionFunc(func(s *settings) error {
		want := reflect.TypeFor[T]()
		fits := func(t reflect.Type) bool { return t.AssignableTo(want) || t.Kind() == reflect.Interface }
		switch {
		case check == nil:
			return errors.New("Validate(nil): want a function")
		case s.own && !slices.ContainsFunc(s.types, fits):
			return fmt.Errorf("Validate takes %v and the handler %v, so it would never run: use the handler's type", want, s.types)
		}
		s.validators = append(s.validators, func(v any) error {
			if v, ok := v.(T); ok {
				return check(v)
			}
			return nil
		})
		return nil
	})
}

// Use wraps the handler in middleware. The first is outermost, and that of
// [Config] is outside the listener's own.
func Use(mw ...Middleware) Option {
	valid := !slices.ContainsFunc(mw, func(mw Middleware) bool { return mw == nil })
	return option(valid, func(s *settings) { s.middleware = append(s.middleware, mw...) }, "Use: a middleware is nil")
}

// Previewer helps middleware start a round trip before a message's turn.
type Previewer interface {
	// Arrived is shown a message that has yet to start, and may never. It runs on
	// the goroutine that receives them all, and must neither wait nor change m.
	Arrived(m message.Message)
	// Drained is called when stopping or pausing, before the messages that have not
	// started go back to their queue.
	Drained(ctx context.Context)
}

// Preview shows p each message as it arrives.
func Preview(p Previewer) Option {
	return option(p != nil, func(s *settings) { s.previewers = append(s.previewers, p) }, "Preview(nil): want a Previewer")
}

// Observe tells fn what became of each try. It runs on the listener's goroutines,
// just before the ack, and should be quick.
func Observe(fn func(context.Context, Event)) Option {
	return option(fn != nil, func(s *settings) { s.observers = append(s.observers, fn) }, "Observe(nil): want a function")
}

// OnParked calls fn for each message that has been parked or dead-lettered, as
// [Observe] would.
func OnParked(fn func(ctx context.Context, m message.Message, reason error)) Option {
	if fn == nil {
		return option(false, nil, "OnParked(nil): want a function")
	}
	return Observe(func(ctx context.Context, e Event) {
		if e.Outcome == Parked || e.Outcome == DeadLettered {
			fn(ctx, e.Message, e.Err)
		}
	})
}

// Watch includes something that the listener depends on in the client's health.
// Give several listeners the same pointer, and it is reported once.
func Watch(source health.Source) Option {
	return option(source != nil, func(s *settings) { s.watched = append(s.watched, source) }, "Watch(nil): want a source")
}

// DeliveryLimit tells the listener of a quorum queue's delivery limit that is set
// by a policy or by the queue's owner, so that it parks a message before the
// broker would drop it. The default is the declared limit, or else 20. -1 is none.
func DeliveryLimit(n int) Option {
	return option(n >= -1, func(s *settings) { s.deliveryLimit = &n }, "DeliveryLimit(%d): want 0 or more, or -1 for none", n)
}

// Priority makes the broker prefer this listener to those of lower priority, for
// as long as its prefetch has room. The default is 0.
func Priority(n int) Option {
	return option(n == int(int32(n)), func(s *settings) { s.priority = n }, "Priority(%d): want a 32-bit integer", n)
}

// Exclusive makes this the only consumer of a classic queue. Starting fails
// while there is another.
func Exclusive() Option { return always(func(s *settings) { s.exclusive = true }) }

// Paused declares the listener's queues at start, and leaves consuming to
// [Container.Resume].
func Paused() Option { return always(func(s *settings) { s.paused = true }) }
