package listener

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/message"
)

// unsettledAfter is when a delivery that nobody has settled is logged.
const unsettledAfter = 30 * time.Second

var (
	// ErrSettled is returned for a [Delivery] whose outcome is already decided.
	ErrSettled = errors.New("listener: the delivery is already settled")
	// ErrStale is returned for a [Delivery] whose channel is gone, or whose time
	// is up. The message comes again.
	ErrStale = errors.New("listener: the delivery is stale")

	// ErrRequeued is the outcome that middleware sees after [Delivery.Requeue].
	ErrRequeued = errors.New("requeued by its handler")
	// ErrRejected is the outcome that middleware sees after [Delivery.Reject].
	ErrRejected = errors.New("rejected by its handler")
)

// Manual is [Handle] for a handler that settles each [Delivery] itself, before or
// after it returns and from any goroutine. An error or a panic, if it comes first,
// is a failed try as usual.
//
// Once the handler has returned nil the next message may start. Unsettled
// deliveries count against [Prefetch], are logged after 30 seconds, and are waited
// for when stopping. The handler's context lasts until it has both returned and settled.
func Manual[T any](q declare.QueueSpec, fn func(context.Context, T, *Delivery) error, opts ...Option) Listener {
	l := newListener[T](q, fn == nil, opts, func(r *runner) Handler {
		return func(ctx context.Context, m message.Message) error {
			v, err := decode[T](ctx, r, &m)
			if err != nil {
				return err
			}
			a := attemptFrom(ctx)
			if a == nil {
				return errForeignContext
			}
			return r.manually(ctx, a, func(ctx context.Context, d *Delivery) error { return fn(ctx, v, d) })
		}
	})
	l.kind.manual = true
	return l
}

// Delivery is a message that a [Manual] handler must settle. The first call of
// its methods wins, and later ones return [ErrSettled].
type Delivery struct {
	ctx     context.Context
	sub     *subscription
	settled chan struct{}

	mu      sync.Mutex
	decided bool
	outcome error
}

// Ack ends the message as handled, once the listener's middleware agrees.
func (d *Delivery) Ack() error { return d.settle(nil) }

// Requeue gives the message back to its queue, without using up a try. A quorum
// queue counts it, so the message is parked near that queue's delivery limit.
func (d *Delivery) Requeue() error { return d.settle(ErrRequeued) }

// Reject dead-letters or parks the message at once. It is never dropped.
func (d *Delivery) Reject() error { return d.settle(Permanent(ErrRejected)) }

func (d *Delivery) settle(outcome error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.decided && errors.Is(d.outcome, ErrStale):
		return d.outcome
	case d.decided:
		return ErrSettled
	}
	var err error
	if d.ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", ErrStale, context.Cause(d.ctx))
	} else if d.sub.lost() {
		err = fmt.Errorf("%w: its channel has closed", ErrStale)
	}
	if d.decided, d.outcome = true, outcome; err != nil {
		d.outcome = err
	}
	close(d.settled)
	return err
}

// manually returns as soon as the delivery is settled, even if fn runs on, so
// that an early ack goes out at once.
func (r *runner) manually(ctx context.Context, a *attempt, fn func(context.Context, *Delivery) error) error {
	ctx, cancel := r.limit(ctx)
	defer cancel()
	d := &Delivery{ctx: ctx, sub: a.job.sub, settled: make(chan struct{})}

	// After an ack, middleware may cancel ctx on its way out; fn must not notice.
	own, end := context.WithCancelCause(context.WithoutCancel(ctx))

	returned, back := make(chan struct{}), a.job.sub.shift.schedule.lend(a.job)
	a.mu.Lock()
	a.lingering = returned
	a.mu.Unlock()
	go func() {
		err := errExited
		defer func() {
			if err != nil && errors.Is(d.settle(err), ErrSettled) {
				r.log.Warn("springhare: a handler failed after settling its delivery", "id", a.job.received().ID, "error", err)
			}
			back()
			close(returned)
		}()
		err = safely(func() error { return fn(own, d) })
	}()

	r.awaitSettling(ctx, a, d, returned)
	if tasks.IsClosed(returned) || errors.Is(d.outcome, ErrStale) {
		end(context.Cause(ctx))
	} else {
		go func() { end(tasks.Await(a.job.sub.ctx, returned)) }()
	}
	return d.outcome
}

func (r *runner) awaitSettling(ctx context.Context, a *attempt, d *Delivery, returned <-chan struct{}) {
	var overdue <-chan time.Time
	for !tasks.IsClosed(d.settled) {
		select {
		case <-d.settled:
		case <-ctx.Done():
			if !errors.Is(d.settle(nil), ErrSettled) && returned == nil {
				r.log.Warn("springhare: a delivery was left unsettled", "id", a.job.received().ID, "error", context.Cause(ctx))
			}
		case <-returned:
			if returned = nil; !tasks.IsClosed(d.settled) {
				a.yield()
				overdue = time.After(unsettledAfter)
			}
		case <-overdue:
			r.log.Warn("springhare: a delivery is still unsettled: call Ack, Requeue or Reject", "id", a.job.received().ID, "after", unsettledAfter)
		}
	}
}
