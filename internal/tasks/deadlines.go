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
	l := &Lazy{Parent: ctx, expiry: ds.join()}
	return l, func() { l.Cancel(nil) }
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
