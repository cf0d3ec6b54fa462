package link

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/tasks"
)

const (
	// idleChannels is how many channels a pool keeps open for good.
	idleChannels = 4
	// restTime is the longest that anything more is kept with nothing to do.
	restTime  = time.Second
	allShares = 1 << 30
)

// Pool lends channels to one caller at a time.
type Pool struct {
	link     *Link
	size     int
	grows    bool
	setup    func(*Channel) error
	slots    tasks.Semaphore // a share for each channel that is lent or still closing
	lent     atomic.Int32    // how many those are
	idle     chan *Channel
	trimming atomic.Bool

	returning sync.Mutex // so that no more become idle than may
}

// NewPool lends up to size channels, each prepared by setup unless that is nil.
func (l *Link) NewPool(size int, setup func(*Channel) error) *Pool {
	return &Pool{link: l, size: size, setup: setup, slots: tasks.NewSemaphore(allShares), idle: make(chan *Channel, maxGrowth)}
}

// Growing lets a new pool lend more than its size where the broker allows plenty
// of channels, and returns it.
func (p *Pool) Growing() *Pool {
	p.grows = true
	return p
}

func (p *Pool) share(s *Session) int64 {
	if p.grows {
		return allShares / int64(max(p.size, s.plenty()))
	}
	return allShares / int64(p.size)
}

// Idle returns how many channels are open and not lent.
func (p *Pool) Idle() int { return len(p.idle) }

// Take lends a channel, which goes back by Return or Discard. It waits for a
// connection, and for a channel if the broker allows no more. Only a pool that has
// lent none may take of the session's reserve.
func (p *Pool) Take(ctx context.Context) (*Channel, error) {
	var full error
	for {
		c, err := p.tryTake(ctx)
		switch {
		case err == nil:
			return c, nil
		case errors.Is(err, amqp.ErrChannelMax):
			full = err
		case full != nil:
			return nil, errors.Join(err, full)
		default:
			return nil, err
		}
		if cause := tasks.Sleep(ctx, vacancyPoll); cause != nil {
			return nil, errors.Join(cause, full)
		}
	}
}

func (p *Pool) tryTake(ctx context.Context) (*Channel, error) {
	for {
		s, err := p.link.Session(ctx)
		if err != nil {
			return nil, err
		}
		share := p.share(s)
		if err := p.slots.Acquire(ctx, share); err != nil {
			return nil, p.link.Why(err)
		}
		spare := 0
		if p.lent.Add(1) > 1 {
			spare = s.reserve()
		}
		select {
		case c := <-p.idle:
			if c.share = share; c.usable() && c.Session.Alive() {
				return c, nil
			}
			p.Discard(c)
			continue
		default:
		}

		c := &Channel{Session: s, share: share}
		if err = c.open(ctx, spare, p.setup); err == nil {
			return c, nil
		}
		p.Discard(c)
		if !errors.Is(err, ErrLost) {
			return nil, p.link.Why(err)
		}
	}
}

// Return takes back a channel with nothing outstanding on it.
func (p *Pool) Return(c *Channel) {
	p.returning.Lock()
	defer p.returning.Unlock()
	if !c.usable() || len(p.idle) >= max(idleChannels, c.Session.plenty()) {
		p.Discard(c)
		return
	}
	share := c.share
	p.idle <- c
	p.release(share)
	if len(p.idle) > idleChannels && !p.trimming.Swap(true) {
		time.AfterFunc(restTime, p.trim)
	}
}

// trim closes the idle channels that a burst of callers has left.
func (p *Pool) trim() {
	p.trimming.Store(false)
	for len(p.idle) > idleChannels {
		select {
		case c := <-p.idle:
			c.Discard(nil)
		default:
		}
	}
}

// Discard takes back a channel and closes it.
func (p *Pool) Discard(c *Channel) { c.Discard(func() { p.release(c.share) }) }

func (p *Pool) release(share int64) {
	p.lent.Add(-1)
	p.slots.Release(share)
}

// Ask runs fn on a channel of the pool, and again if the connection is lost
// before it is answered; so fn must be safe to repeat.
func Ask[T any](ctx context.Context, p *Pool, fn func(*amqp.Channel, *Session) (T, error)) (T, error) {
	for {
		c, err := p.Take(ctx)
		if err != nil {
			var zero T
			return zero, err
		}
		value, err := Call(ctx, c, func(raw *amqp.Channel) (T, error) { return fn(raw, c.Session) })
		p.Return(c)
		if !errors.Is(err, ErrLost) {
			if ctx.Err() != nil && err != nil {
				err = p.link.Why(err)
			}
			return value, err
		}
	}
}

// Do is [Ask] for a function with no result.
func (p *Pool) Do(ctx context.Context, fn func(*amqp.Channel) error) error {
	_, err := Ask(ctx, p, func(raw *amqp.Channel, _ *Session) (struct{}, error) { return struct{}{}, fn(raw) })
	return err
}
