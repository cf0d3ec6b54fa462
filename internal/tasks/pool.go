package tasks

import (
	"context"
	"sync"
	"time"
)

// restTime is the longest that a pool keeps a goroutine with nothing to do.
const restTime = time.Second

// Pool is a [Group] whose goroutines stay for a moment to take another task. For a
// short one, growing a new goroutine's stack costs more than the work.
type Pool struct {
	goroutines Group

	mu     sync.Mutex
	idle   []chan func()
	sweep  *time.Timer // runs while any may be idle
	closed bool
}

// Go runs fn on a goroutine of the pool.
func (p *Pool) Go(fn func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		p.idle[last] <- fn
		p.idle = p.idle[:last]
		return
	}
	p.goroutines.Go(func() {
		for next := make(chan func(), 1); fn != nil; fn = p.rest(next) {
			fn()
		}
	})
}

// rest returns a goroutine's next task, or nil if it is to end.
func (p *Pool) rest(next chan func()) func() {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil
	}
	if p.idle = append(p.idle, next); p.sweep == nil {
		p.sweep = time.AfterFunc(restTime, func() { p.dismiss(false) })
	}
	p.mu.Unlock()
	return <-next
}

func (p *Pool) dismiss(forGood bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, next := range p.idle {
		close(next)
	}
	if p.sweep != nil {
		p.sweep.Stop()
	}
	p.idle, p.sweep, p.closed = nil, nil, p.closed || forGood
}

// Close keeps no more goroutines, and returns once none runs, or with the cause
// when ctx ends.
func (p *Pool) Close(ctx context.Context) error {
	p.dismiss(true)
	return p.goroutines.Wait(ctx)
}
