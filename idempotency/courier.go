package idempotency

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/springhare/springhare/health"
	"github.com/springhare/springhare/internal/tasks"
)

const (
	// flightTimeout is how long the store may take over one batch.
	flightTimeout = 3 * time.Second
	// maxBatch keeps one script from holding Redis for more than about a millisecond.
	maxBatch = 512
	// probePause separates the calls that are made only to see whether the store is back.
	probePause = 250 * time.Millisecond
)

var errSilent = fmt.Errorf("no answer from the store within %v", flightTimeout)

// courier carries writes to the store in order, in batches that fill while the
// previous one is in flight. It has a goroutine only while there are writes.
type courier struct {
	store  Store
	health health.Indicator

	mu      sync.Mutex
	waiting []*batch
	busy    bool
	usual   int // room for the writes of most batches
	// owed holds the marks that failed. They lead the next batch.
	owed     []debt
	reminder *time.Timer
	// suspect is a key to probe with: one that failed, or any before the first answer.
	suspect string
	landed  time.Time
}

type batch struct {
	writes []Write
	// owed is how many debts were put before writes, and until when each is worth paying.
	owed    []debt
	results []Result
	done    chan struct{}
	over    bool // guarded by the courier's lock
}

type debt struct {
	Write
	until time.Time
}

// receipt leads to the result of one write.
type receipt struct {
	batch *batch
	index int
}

func (r receipt) wait(ctx context.Context) Result {
	if err := tasks.Await(ctx, r.batch.done); err != nil {
		return Result{Err: err}
	}
	return r.batch.results[r.index]
}

// post queues a write. A mark that fails is made later.
func (c *courier) post(w Write) receipt {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.filling(1)
	b.writes = append(b.writes, w)
	return receipt{b, len(b.writes) - 1}
}

// filling returns the batch that is to take n more writes, and sees that it will go.
func (c *courier) filling(n int) *batch {
	if last := len(c.waiting) - 1; last < 0 || len(c.waiting[last].writes)+n > maxBatch {
		c.waiting = append(c.waiting, &batch{writes: make([]Write, 0, c.usual), done: make(chan struct{})})
	}
	if !c.busy {
		c.busy = true
		go c.run()
	}
	return c.waiting[len(c.waiting)-1]
}

func (c *courier) run() {
	for {
		runtime.Gosched() // whoever is about to write joins this batch
		if b := c.take(); b == nil || !c.fly(b) {
			return
		}
	}
}

func (c *courier) take() *batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy = len(c.waiting) > 0; !c.busy {
		return nil
	}
	b := c.waiting[0]
	c.waiting, c.usual = slices.Delete(c.waiting, 0, 1), max(len(b.writes), c.usual*7/8)
	if b.owed, c.owed = c.owed, nil; len(b.owed) > 0 {
		marks := make([]Write, len(b.owed))
		for i, d := range b.owed {
			marks[i] = d.Write
		}
		b.writes = append(marks, b.writes...)
	}
	return b
}

// fly reports false if the store took too long, and another goroutine has taken
// over: a user's Redis client may ignore contexts, and have no timeouts.
func (c *courier) fly(b *batch) bool {
	ctx, cancel := context.WithTimeout(context.Background(), flightTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if c.land(b, failAll(len(b.writes), errSilent)) {
			c.run()
		}
	})()
	return c.land(b, c.apply(ctx, b.writes))
}

func (c *courier) apply(ctx context.Context, writes []Write) (results []Result) {
	if len(writes) == 0 {
		return nil
	}
	defer func() {
		if value := recover(); value != nil {
			results = failAll(len(writes), fmt.Errorf("the store panicked: %v", value))
		}
	}()
	if results = c.store.Apply(ctx, writes); len(results) != len(writes) {
		return failAll(len(writes), fmt.Errorf("the store gave %d results for %d writes: want one each", len(results), len(writes)))
	}
	return results
}

// land hands out a batch's results, unless it has had them.
func (c *courier) land(b *batch, results []Result) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.over {
		return false
	}
	b.over, b.results = true, results[len(b.owed):]
	defer close(b.done)
	if len(results) == 0 {
		return true
	}

	var failure error
	c.suspect, c.landed = "", time.Now()
	for i, w := range b.writes {
		if results[i].Err == nil {
			continue
		}
		failure, c.suspect = results[i].Err, w.Key
		if i < len(b.owed) && c.landed.Before(b.owed[i].until) {
			c.owed = append(c.owed, b.owed[i])
		} else if i >= len(b.owed) && w.Value == valueDone {
			c.owed = append(c.owed, debt{w, c.landed.Add(w.TTL)})
		}
	}
	c.health.Set(failure)
	if c.reminder != nil {
		c.reminder.Stop()
	}
	if len(c.owed) > 0 && !errors.Is(failure, redis.ErrClosed) {
		c.reminder = time.AfterFunc(probePause, func() { c.flush() })
	}
	return true
}

// flush sends what is owed, and returns a channel that closes once that and every
// earlier write has been tried.
func (c *courier) flush() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.filling(0).done
}

// expect gives the courier a key to probe with, if it has yet to hear from the store.
func (c *courier) expect(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.landed.IsZero() {
		c.suspect = key
	}
}

// probe tries the store if that is in doubt and nothing else is trying it. Only a
// write shows that a replica or a full Redis is of no use, so it takes a key and
// gives it back.
func (c *courier) probe() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.suspect == "" || c.busy || time.Since(c.landed) < probePause {
		return
	}
	const token = claimPrefix + "probe"
	b := c.filling(2)
	b.writes = append(b.writes, Write{c.suspect, token, token, time.Millisecond}, Write{c.suspect, token, "", time.Millisecond})
}

// Statuses reports how the latest writes went. While that is badly, asking also
// starts a probe, so health clears with no traffic and with no polling of our own.
func (c *courier) Statuses() []health.Status {
	c.probe()
	return []health.Status{c.health.Status("idempotency store")}
}
