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

// Channel is an AMQP channel whose calls can be given up on. Publishing and
// acking never wait, so they may use Raw directly; anything that waits for the
// broker's answer goes through [Call] or [Channel.Do].
type Channel struct {
	Raw     *amqp.Channel
	Session *Session
	// Closed gives the broker's reason, if there is one, and then closes.
	Closed <-chan *amqp.Error
	// Returns is set by [Channel.WatchReturns].
	Returns <-chan amqp.Return

	calls     sync.Mutex // concurrent calls would get each other's answers
	abandoned atomic.Bool
	share     int64 // of its pool, while it is lent
}

// vacancyPoll is how often a caller looks whether a channel has become free.
const vacancyPoll = 10 * time.Millisecond

// Open opens a channel and prepares it with setup, which may be nil. If the broker
// allows no more, it waits only for those that are closing.
func (s *Session) Open(ctx context.Context, setup func(*Channel) error) (*Channel, error) {
	for {
		c, closing := &Channel{Session: s}, s.census.closing.Load()
		err := c.open(ctx, 0, setup)
		if err == nil {
			return c, nil
		}
		c.Discard(nil)
		if !errors.Is(err, amqp.ErrChannelMax) || closing == 0 || tasks.Sleep(ctx, vacancyPoll) != nil {
			return nil, err
		}
	}
}

func (c *Channel) open(ctx context.Context, spare int, setup func(*Channel) error) error {
	return c.Do(ctx, func(*amqp.Channel) (err error) {
		if c.Raw, err = c.Session.channel(spare); err != nil {
			return err
		}
		c.Closed = c.Raw.NotifyClose(make(chan *amqp.Error, 1))
		if setup == nil {
			return nil
		}
		return setup(c)
	})
}

// WatchReturns fills Returns. Whoever calls it must drain Returns from a
// [Session.Watch] function or while waiting: it holds what one read can bring.
func (c *Channel) WatchReturns() { c.Returns = c.Raw.NotifyReturn(make(chan amqp.Return, 256)) }

// Call runs fn and returns its result, or the cause if ctx ends first. The
// channel is then of no further use, and fn runs on until the broker answers.
func Call[T any](ctx context.Context, c *Channel, fn func(*amqp.Channel) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	var zero T
	if ctx.Err() != nil {
		return zero, context.Cause(ctx)
	}
	if c.abandoned.Load() {
		return zero, errAbandoned
	}
	var r result
	answered := make(chan struct{})
	c.calls.Lock() // here, so that a Discard that follows cannot overtake it
	c.Session.tasks.Go(func() {
		defer close(answered)
		defer c.calls.Unlock()
		r.value, r.err = fn(c.Raw)
	})
	if cause := tasks.Await(ctx, answered); cause != nil {
		c.abandoned.Store(true)
		return zero, cause
	}
	return r.value, Explain(r.err)
}

// Do is [Call] for a function with no result.
func (c *Channel) Do(ctx context.Context, fn func(*amqp.Channel) error) error {
	_, err := Call(ctx, c, func(raw *amqp.Channel) (struct{}, error) { return struct{}{}, fn(raw) })
	return err
}

// Discard closes the channel in the background, and then calls then unless it
// is nil. The broker requeues whatever was delivered on it and not acked.
func (c *Channel) Discard(then func()) {
	c.Session.census.closing.Add(1)
	c.Session.tasks.Go(func() {
		c.calls.Lock()
		if c.Raw != nil {
			c.Raw.Close()
		}
		c.calls.Unlock()
		c.Session.census.closing.Add(-1)
		if then != nil {
			then()
		}
	})
}

// Reason waits for the channel to close, and says why it did.
func (c *Channel) Reason() error { return CloseReason(<-c.Closed) }

// CloseReason explains a value received from [Channel.Closed].
func CloseReason(e *amqp.Error) error {
	if e == nil {
		return ErrLost
	}
	return Explain(e)
}

func (c *Channel) usable() bool { return !c.abandoned.Load() && c.Raw != nil && !c.Raw.IsClosed() }
