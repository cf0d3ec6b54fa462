// Package tasks counts running work and waits, always with a way out.
package tasks

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"
)

// Group is a [sync.WaitGroup] that may grow while it is waited for, and whose
// Wait takes a context.
type Group struct {
	mu   sync.Mutex
	n    int
	idle chan struct{} // made by Wait, closed when n falls to zero
}

// Add counts one more task.
func (g *Group) Add() {
	g.mu.Lock()
	g.n++
	g.mu.Unlock()
}

// Done ends a task.
func (g *Group) Done() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.n--; g.n == 0 && g.idle != nil {
		close(g.idle)
		g.idle = nil
	}
}

// Go runs fn as a task.
func (g *Group) Go(fn func()) {
	g.Add()
	go func() {
		defer g.Done()
		fn()
	}()
}

// Wait returns once no task runs, or with the cause when ctx ends.
func (g *Group) Wait(ctx context.Context) error {
	g.mu.Lock()
	if g.n == 0 {
		g.mu.Unlock()
		return nil
	}
	if g.idle == nil {
		g.idle = make(chan struct{})
	}
	idle := g.idle
	g.mu.Unlock()
	return Await(ctx, idle)
}

// Await waits for signal to close, or returns the cause when ctx ends first.
func Await(ctx context.Context, signal <-chan struct{}) error {
	if IsClosed(signal) {
		return nil
	}
	end := EndOf(ctx)
	select {
	case <-signal:
		return nil
	case <-end.Cancelled:
	case <-end.Expired:
	}
	return Cause(ctx)
}

// Semaphore is a [semaphore.Weighted] that asks for a context's Done only if it
// must wait, and fails with the cause.
type Semaphore struct{ *semaphore.Weighted }

// NewSemaphore returns one that holds n.
func NewSemaphore(n int64) Semaphore { return Semaphore{semaphore.NewWeighted(n)} }

// Acquire takes n, unless ctx has ended or does first.
func (s Semaphore) Acquire(ctx context.Context, n int64) error {
	if ctx.Err() == nil && s.TryAcquire(n) || s.Weighted.Acquire(ctx, n) == nil {
		return nil
	}
	return context.Cause(ctx)
}

// Sleep waits for d, or returns the cause when ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return context.Cause(ctx)
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Backoff returns waits that double from first to about limit, with jitter.
func Backoff(first, limit time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: limit, Multiplier: 2, RandomizationFactor: 0.25}
}

// WithDefaultTimeout gives a context with no deadline one that is d away.
func WithDefaultTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, d)
}

// Until returns a context that also ends, with the same cause, when other does.
func Until(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// IsClosed reports, without waiting, whether signal has been closed.
func IsClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
