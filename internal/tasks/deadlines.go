package tasks

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Sharing is how long a default deadline is offered to further calls. It delays
// none of them; it can only take that much off their timeout.
const Sharing = 5 * time.Millisecond

// Deadlines is [WithDefaultTimeout] for calls that come by the thousand. Those made
// at about one time share a timer, which would otherwise cost a tenth of a send.
type Deadlines struct {
	Timeout time.Duration

	mu     sync.Mutex
	latest *expiry
}

type expiry struct {
	at    time.Time
	done  chan struct{}
	timer *time.Timer
	users atomic.Int64 // being the latest counts as one
}

func (e *expiry) leave() {
	if e.users.Add(-1) == 0 {
		e.timer.Stop()
	}
}

// Bound gives a context with no deadline the default one.
func (ds *Deadlines) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	b := &bounded{parent: ctx, expiry: ds.join()}
	return b, b.cancel
}

func (ds *Deadlines) join() *expiry {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if e := ds.latest; e == nil || ds.Timeout-time.Until(e.at) >= min(Sharing, ds.Timeout/100) {
		if e != nil {
			e.leave()
		}
		done := make(chan struct{})
		ds.latest = &expiry{at: time.Now().Add(ds.Timeout), done: done, timer: time.AfterFunc(ds.Timeout, func() { close(done) })}
		ds.latest.users.Add(1)
	}
	ds.latest.users.Add(1)
	return ds.latest
}

// bounded is what [context.WithDeadline] would return. It calls that only for
// someone who asks for Done; [EndOf] needs no more than the parent and the expiry.
type bounded struct {
	parent context.Context
	expiry *expiry

	real      atomic.Pointer[cancellable]
	cancelled atomic.Bool
}

type cancellable struct {
	context.Context
	cancel context.CancelFunc
}

func (b *bounded) Deadline() (time.Time, bool) { return b.expiry.at, true }
func (b *bounded) Done() <-chan struct{}       { return b.realise().Done() }

func (b *bounded) Err() error {
	if b.real.Load() == nil && !b.cancelled.Load() && b.parent.Err() == nil && !IsClosed(b.expiry.done) {
		return nil
	}
	return b.realise().Err()
}

func (b *bounded) Value(key any) any {
	if real := b.real.Load(); real != nil {
		return real.Value(key)
	}
	return b.parent.Value(key)
}

func (b *bounded) realise() context.Context {
	if b.real.Load() == nil {
		real := new(cancellable)
		real.Context, real.cancel = context.WithDeadline(b.parent, b.expiry.at)
		if !b.real.CompareAndSwap(nil, real) {
			real.cancel()
		}
	}
	real := b.real.Load()
	if b.cancelled.Load() {
		real.cancel()
	}
	return real
}

func (b *bounded) cancel() {
	if b.cancelled.Swap(true) {
		return
	}
	b.expiry.leave()
	if real := b.real.Load(); real != nil {
		real.cancel()
	}
}

// End is the channels of which one closes when a context ends. Contexts with equal
// ones end together.
type End struct{ Cancelled, Expired <-chan struct{} }

// EndOf is a cheaper Done for a context that may be from [Deadlines]. It is for
// waits that are over before that context's own cancel function is called.
func EndOf(ctx context.Context) End {
	if b, ok := ctx.(*bounded); ok && !b.cancelled.Load() {
		return End{b.parent.Done(), b.expiry.done}
	}
	return End{Cancelled: ctx.Done()}
}

// Cause returns why ctx ended, once its [End] has come.
func Cause(ctx context.Context) error {
	<-ctx.Done() // which may be a moment behind
	return context.Cause(ctx)
}
