package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/health"
	"github.com/springhare/springhare/internal/tasks"
)

const (
	firstPause = 50 * time.Millisecond
	longPause  = 1500 * time.Millisecond
	// A session that ends sooner than this counts as a failed attempt.
	shortLived = 100 * time.Millisecond
)

// Link keeps one connection up, and hands out its current session.
type Link struct {
	pair   *Pair
	role   string
	health health.Indicator

	// Only run uses these.
	next int  // the address to try first
	wary bool // a message that amqp091-go cannot read has cost a connection

	aside atomic.Pointer[resting]

	mu      sync.Mutex
	session *Session
	changed chan struct{} // closed and replaced when session is
}

func newLink(p *Pair, role string) *Link {
	l := &Link{pair: p, role: role, changed: make(chan struct{})}
	l.health.Set(errNotStarted)
	return l
}

// Session waits for a live session.
func (l *Link) Session(ctx context.Context) (*Session, error) {
	for {
		l.mu.Lock()
		s, changed := l.session, l.changed
		l.mu.Unlock()
		if s != nil && s.Alive() {
			return s, nil
		}
		select {
		case <-changed:
		case <-l.pair.ctx.Done():
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, l.Why(context.Cause(ctx))
		}
	}
}

// Why adds to err what is wrong with the link, if anything is.
func (l *Link) Why(err error) error {
	if trouble := l.Err(); trouble != nil && !errors.Is(err, ErrClosed) {
		return fmt.Errorf("%w (%s)", err, trouble.Error())
	}
	return err
}

// Err returns nil while the link is connected and not blocked.
func (l *Link) Err() error { return l.status().Err }

func (l *Link) status() health.Status { return l.health.Status(l.role + " connection") }

func (l *Link) current() *Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session
}

func (l *Link) offer(s *Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.session = s
	close(l.changed)
	l.changed = make(chan struct{})
}

// run connects again and again until the pair closes. It tells started of the
// first connection, or of a refusal that waiting cannot mend.
func (l *Link) run(started chan<- error, prepare func(s *Session, again bool)) {
	defer l.health.Set(ErrClosed)
	ctx := l.pair.dialing
	pauses := tasks.Backoff(firstPause, longPause)
	var pause time.Duration
	var said string // the trouble last logged, so that repeats are not

	for again := false; tasks.Sleep(ctx, pause) == nil; {
		s, err := l.dial(ctx)
		if err != nil {
			trouble := "waiting for the broker"
			if refusal := l.pair.target.hopeless(err); refusal != nil {
				if !again {
					started <- refusal
					return
				}
				trouble, err = "refused by the broker; still trying", refusal
			}
			l.health.Set(fmt.Errorf("not connected: %w", err))
			if trouble != said && ctx.Err() == nil {
				l.pair.log.Warn("springhare: "+trouble, "connection", l.role, "error", err)
			}
			said, pause = trouble, pauses.NextBackOff()
			continue
		}

		began := time.Now()
		l.serve(s, func() {
			prepare(s, again)
			l.offer(s)
			if !again {
				started <- nil
			}
		})
		again, said, pause = true, "", 0
		unreadable := errors.Is(s.Err(), errUnreadable)
		if l.wary = l.wary || unreadable; unreadable || time.Since(began) < shortLived {
			pause = pauses.NextBackOff()
		} else {
			pauses.Reset()
		}
	}
}

// dial tries each address once, starting after the one that last worked.
func (l *Link) dial(ctx context.Context) (*Session, error) {
	target := &l.pair.target
	var errs []error
	for range target.Addresses {
		address := target.Addresses[l.next]
		l.next = (l.next + 1) % len(target.Addresses)
		s, err := target.dial(ctx, l.pair.ctx, address, l.role, l.wary, &l.pair.tasks)
		if err == nil {
			return s, nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", address, err))
	}
	return nil, errors.Join(errs...)
}

// serve announces s, and returns when it has ended.
func (l *Link) serve(s *Session, ready func()) {
	event := func(kind EventKind, err error) {
		l.health.Set(err)
		l.pair.announce(Event{Kind: kind, Connection: l.role, Address: s.address, Err: err})
	}
	event(Connected, nil)
	s.follow(ready, func(alarm amqp.Blocking) {
		if alarm.Active {
			event(Blocked, fmt.Errorf("blocked by the broker: %s", alarm.Reason))
		} else {
			event(Unblocked, nil)
		}
	})
	if l.pair.dialing.Err() == nil || s.blocked.Load() { // a hook must learn that the blocking is over
		event(Disconnected, fmt.Errorf("not connected: %w", s.Err()))
	}
}
