package link

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/tasks"
)

// idleChannels is how many channels a pool keeps open between calls.
const idleChannels = 4

// Pool lends channels to one caller at a time.
type Pool struct {
	link  *Link
	setup func(*Channel) error
	slots tasks.Semaphore // one for each channel that is lent or still closing
	idle  chan *Channel
}

// NewPool lends up to size channels, each prepared by setup unless that is nil.
func (l *Link) NewPool(size int, setup func(*Channel) error) *Pool {
	return &Pool{link: l, setup: setup, slots: tasks.NewSemaphore(int64(size)), idle: make(chan *Channel, min(size, idleChannels))}
}

// Idle returns how many channels are open and not lent.
func (p *Pool) Idle() int { return len(p.idle) }

// Take lends a channel, which goes back by Return or Discard. It waits for a
// connection, and for a channel if the broker allows no more.
func (p *Pool) Take(ctx context.Context) (*Channel, error) {
	for {
		if err := p.slots.Acquire(ctx, 1); err != nil {
			return nil, p.link.Why(err)
		}
		select {
		case c := <-p.idle:
			if c.usable() && c.Session.Alive() {
				return c, nil
			}
			p.Discard(c)
			continue
		default:
		}

		s, err := p.link.Session(ctx)
		if err != nil {
			p.slots.Release(1)
			return nil, err
		}
		c := &Channel{Session: s}
		if err = c.open(ctx, p.setup); err == nil {
			return c, nil
		}
		p.Discard(c)
		switch {
		case errors.Is(err, ErrLost):
		case errors.Is(err, amqp.ErrChannelMax):
			if cause := tasks.Sleep(ctx, 10*time.Millisecond); cause != nil {
				return nil, errors.Join(cause, err)
			}
		default:
			return nil, p.link.Why(err)
		}
	}
}

// Return takes back a channel with nothing outstanding on it.
func (p *Pool) Return(c *Channel) {
	if c.usable() {
		select {
		case p.idle <- c:
			p.slots.Release(1)
			return
		default:
		}
	}
	p.Discard(c)
}

// Discard takes back a channel and closes it.
func (p *Pool) Discard(c *Channel) { c.Discard(func() { p.slots.Release(1) }) }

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
