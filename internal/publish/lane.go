package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/wire"
)

const (
	// The window bounds what a lane holds; beyond it, senders wait. The count is
	// modest because amqp091-go scans every pending confirm at each multiple ack.
	windowBytes = 64 << 20
	windowSends = 1024
	// maxUnconfirmed also counts sends whose callers have given up.
	maxUnconfirmed = 4 * windowSends
	// frameReserve keeps room in a header frame for the broker's x-death.
	frameReserve = 2 << 10
)

// Lane publishes on one channel at a time, opened when first needed.
// Publishing never waits (see package link), so it happens under the lock, on
// whichever goroutine made it possible.
type Lane struct {
	pair      *link.Pair
	link      *link.Link
	exchanges *Exchanges
	window    tasks.Semaphore
	// replies, if set, subscribes each new channel to direct replies. Such a
	// lane repeats nothing: a reply can only come back on its request's channel.
	replies func(*amqp.Channel) error

	mu         sync.Mutex
	backlog    []*Send
	flight     *flight // nil while there is no channel
	supervised bool
	trouble    error          // why there is no channel on a live connection
	refused    map[shape]bool // sends like these go alone, so that they fail alone
}

// NewLane returns a lane for sends or, if replies is not nil, for requests.
func NewLane(pair *link.Pair, exchanges *Exchanges, replies func(*amqp.Channel) error) *Lane {
	return &Lane{
		pair: pair, link: pair.Publishing(), exchanges: exchanges, replies: replies,
		window: tasks.NewSemaphore(windowBytes), refused: map[shape]bool{},
	}
}

// Start gives s its place in line, waiting for room if need be. Unless it
// fails, the caller must Wait for s or Abandon it.
func (l *Lane) Start(ctx context.Context, s *Send) error {
	if err := l.exchanges.Check(ctx, s.Exchange); err != nil {
		return err
	}
	s.weight = int64(min(max(len(s.Body)+s.HeaderSize, windowBytes/windowSends), windowBytes))
	if err := l.window.Acquire(ctx, s.weight); err != nil {
		return NotSent(l.link.Why(err))
	}
	s.lane, s.ctx, s.done = l, ctx, make(chan struct{})
	s.takeFingerprint()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.backlog = append(l.backlog, s)
	l.pump()
	if !l.supervised {
		l.supervised = true
		l.pair.Go(l.supervise)
	}
	return nil
}

// pump publishes from the head of the backlog for as long as it can.
func (l *Lane) pump() {
	f := l.flight
	if f == nil {
		return
	}
	n := 0
	for n < len(l.backlog) && f.ch.Session.Writable() && l.publish(f, l.backlog[n]) {
		n++
	}
	l.backlog = slices.Delete(l.backlog, 0, n)

	if f.live == 0 && len(f.sends) >= maxUnconfirmed && l.replies == nil {
		l.flight = nil
		f.ch.Discard(nil) // it is full of confirms that never came
	}
}

// publish reports whether s has left the backlog.
func (l *Lane) publish(f *flight, s *Send) bool {
	if s.ctx.Err() != nil { // an asynchronous send may have nobody waiting to withdraw it
		s.interrupt(context.Cause(s.ctx))
		return true
	}
	alone := s.suspect != nil || len(l.refused) > 0 && l.refused[s.shape()]
	if !f.admits(s, alone) {
		return false
	}
	if err := fits(&s.Envelope, f.ch.Session); err != nil {
		s.interrupt(err)
		return true
	}
	if user := f.ch.Session.User(); l.replies != nil && s.UserId != "" && user != "" && s.UserId != user {
		s.interrupt(fmt.Errorf("the user id %q is not the one who logged in: clear it", s.UserId)) // it would cost every reply
		return true
	}
	if deadline, ok := s.ctx.Deadline(); ok && s.Expire && s.Expiration == "" {
		s.Expiration = wire.Expiration(time.Until(deadline))
	}
	confirm, err := f.ch.Raw.PublishWithDeferredConfirm(s.Exchange, s.Key, s.Mandatory, false, s.Publishing)
	if errors.Is(err, amqp.ErrClosed) {
		return false
	} else if err != nil {
		s.interrupt(err)
		return true
	}
	s.confirm = confirm
	f.add(s, alone)
	return true
}

func fits(e *wire.Envelope, s *link.Session) error {
	if limit := s.FrameSize() - frameReserve; e.HeaderSize > limit {
		return fmt.Errorf("the headers take %d bytes and the broker's frames leave room for %d: move data to the body", e.HeaderSize, limit)
	}
	return nil
}

func (l *Lane) abandon(s *Send, cause error) {
	if s.flight == nil {
		l.backlog = slices.DeleteFunc(l.backlog, func(other *Send) bool { return other == s })
		if l.trouble != nil && !errors.Is(l.trouble, link.ErrLost) {
			cause = fmt.Errorf("%w (%s)", cause, l.trouble.Error())
		}
	}
	s.interrupt(cause)
	l.pump()
}

// supervise replaces the channel for as long as something waits for one.
func (l *Lane) supervise() {
	ctx := l.pair.Context()
	pauses := tasks.Backoff(10*time.Millisecond, time.Second)
	for {
		ch, err := l.open(ctx)
		l.mu.Lock()
		l.trouble = err
		l.mu.Unlock()
		if err == nil {
			pauses.Reset()
			l.serve(ch)
		} else if !errors.Is(err, link.ErrLost) {
			_ = tasks.Sleep(ctx, pauses.NextBackOff()) // the end of ctx is handled next
		}

		l.mu.Lock()
		if ctx.Err() != nil {
			for _, s := range l.backlog {
				s.interrupt(link.ErrClosed)
			}
			l.backlog = nil
		}
		needed := len(l.backlog) > 0
		l.supervised = needed
		l.mu.Unlock()
		if !needed {
			return
		}
	}
}

func (l *Lane) open(ctx context.Context) (*link.Channel, error) {
	session, err := l.link.Session(ctx)
	if err != nil {
		return nil, err
	}
	return session.Open(ctx, func(ch *link.Channel) error {
		ch.WatchReturns()
		if err := ch.Raw.Confirm(false); err != nil || l.replies == nil {
			return err
		}
		return l.replies(ch.Raw)
	})
}

// serve publishes on ch until it closes.
func (l *Lane) serve(ch *link.Channel) {
	ctx, end := context.WithCancelCause(context.Background())
	f := &flight{ch: ch, ctx: ctx, twins: map[fingerprint]twins{}}
	stop := ch.Session.Watch(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		f.collect()
		l.pump()
	})
	defer stop()

	l.mu.Lock()
	l.flight = f
	l.pump()
	l.mu.Unlock()

	reason := l.await(f)
	if l.pair.Context().Err() != nil {
		reason = link.ErrClosed
	}
	end(reason)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.flight = nil
	f.collect()
	l.recover(f, reason)
}
