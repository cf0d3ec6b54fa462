package tasks

import (
	"context"
	"sync/atomic"
	"time"
)

// Lazy is a context that can be cancelled, and costs its parent nothing until someone
// asks for Done. Most calls are over before anyone does.
type Lazy struct {
	Parent context.Context
	expiry *expiry // if it is from [Deadlines]

	built     atomic.Pointer[cancellable]
	cancelled atomic.Bool
}

type cancellable struct {
	context.Context
	cancel context.CancelCauseFunc
}

// Deadline implements [context.Context].
func (l *Lazy) Deadline() (time.Time, bool) {
	if l.expiry != nil {
		return l.expiry.at, true
	}
	return l.Parent.Deadline()
}

// Done implements [context.Context].
func (l *Lazy) Done() <-chan struct{} { return l.build().Done() }

// Err implements [context.Context].
func (l *Lazy) Err() error {
	if l.built.Load() == nil && !l.cancelled.Load() && l.Parent.Err() == nil && (l.expiry == nil || !IsClosed(l.expiry.done)) {
		return nil
	}
	return l.build().Err()
}

// Value implements [context.Context].
func (l *Lazy) Value(key any) any {
	if built := l.built.Load(); built != nil {
		return built.Value(key)
	}
	return l.Parent.Value(key)
}

// Cancel ends the context. One from [Deadlines] takes no cause.
func (l *Lazy) Cancel(cause error) {
	if cause != nil {
		l.build().cancel(cause)
	}
	if !l.cancelled.Swap(true) && l.expiry != nil {
		l.expiry.leave()
	}
	if built := l.built.Load(); built != nil {
		built.cancel(nil)
	}
}

func (l *Lazy) build() *cancellable {
	if l.built.Load() == nil {
		c := new(cancellable)
		switch {
		case l.cancelled.Load(): // that is the reason, whatever has happened since
			c.Context, c.cancel = context.WithCancelCause(context.WithoutCancel(l.Parent))
		case l.expiry == nil:
			c.Context, c.cancel = context.WithCancelCause(l.Parent)
		default:
			ctx, cancel := context.WithDeadline(l.Parent, l.expiry.at)
			c.Context, c.cancel = ctx, func(error) { cancel() }
		}
		if !l.built.CompareAndSwap(nil, c) {
			c.cancel(nil)
		}
	}
	built := l.built.Load()
	if l.cancelled.Load() {
		built.cancel(nil)
	}
	return built
}

// End is the channels of which one closes when a context ends. Contexts with equal
// ones end together.
type End struct{ Cancelled, Expired <-chan struct{} }

// EndOf is a cheaper Done for a context that may be from [Deadlines]. It does not see
// that context's own cancel function being called later, so use it only for waits
// that are over by then.
func EndOf(ctx context.Context) End {
	if l, ok := ctx.(*Lazy); ok && l.expiry != nil && !l.cancelled.Load() {
		return End{l.Parent.Done(), l.expiry.done}
	}
	return End{Cancelled: ctx.Done()}
}

// Lend returns ctx for the user's code, which may wait on it for longer than [EndOf]
// allows.
func Lend(ctx context.Context) context.Context {
	if l, ok := ctx.(*Lazy); ok {
		return l.build().Context
	}
	return ctx
}

// Cause returns why ctx ended, once its [End] has come.
func Cause(ctx context.Context) error {
	<-ctx.Done() // which may be a moment behind
	return context.Cause(ctx)
}
