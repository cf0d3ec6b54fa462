package link

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/tasks"
)

// Session is one AMQP connection, from its handshake to its end.
type Session struct {
	user      string
	address   string
	conn      *amqp.Connection
	socket    *socket
	ctx       context.Context
	end       context.CancelCauseFunc
	tasks     *tasks.Pool
	blocked   atomic.Bool
	frameSize atomic.Int64
	census    census
	restored  chan struct{} // closed once the topology has been declared again

	mu       sync.Mutex // serialises changes to watchers
	watchers atomic.Pointer[[]*func()]
}

func newSession(life context.Context, raw, conn net.Conn, address string, silence time.Duration, group *tasks.Pool) *Session {
	s := &Session{address: address, tasks: group, restored: make(chan struct{})}
	s.ctx, s.end = context.WithCancelCause(life)
	s.watchers.Store(new([]*func()))
	s.socket = newSocket(conn, silence, s.progress, s.end)
	group.Go(func() { s.socket.flush(s.ctx) })
	group.Go(func() {
		<-s.ctx.Done()
		raw.Close()
	})
	return s
}

// Context ends with the session; its cause says why.
func (s *Session) Context() context.Context { return s.ctx }

// Err returns why the session ended, or nil while it lasts.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// Alive reports whether the session can still be used.
func (s *Session) Alive() bool { return s.ctx.Err() == nil && !s.conn.IsClosed() }

// User returns who logged in, or "" if a certificate did.
func (s *Session) User() string { return s.user }

// FrameSize returns the largest frame that the broker takes.
func (s *Session) FrameSize() int { return int(s.frameSize.Load()) }

// Abort drops the connection, which its link then replaces.
func (s *Session) Abort(cause error) { s.end(cause) }

// Blocked reports whether the broker has announced an alarm.
func (s *Session) Blocked() bool { return s.blocked.Load() }

// Writable reports whether a publish would soon reach a broker that is reading.
func (s *Session) Writable() bool { return !s.blocked.Load() && s.socket.hasRoom() }

// AwaitWritable returns once the session is [Session.Writable].
func (s *Session) AwaitWritable(ctx context.Context) error {
	if s.Writable() {
		return nil
	}
	changed := make(chan struct{}, 1)
	defer s.Watch(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	for !s.Writable() {
		select {
		case <-changed:
		case <-s.ctx.Done():
			return ErrLost
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Watch calls fn whenever frames have been read or the session may have become
// writable. fn runs on the goroutines that read and write, and must not wait.
func (s *Session) Watch(fn func()) (stop func()) {
	s.editWatchers(func(all []*func()) []*func() { return append(all, &fn) })
	return func() {
		s.editWatchers(func(all []*func()) []*func() {
			return slices.DeleteFunc(all, func(other *func()) bool { return other == &fn })
		})
	}
}

func (s *Session) editWatchers(edit func([]*func()) []*func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edited := edit(slices.Clone(*s.watchers.Load()))
	s.watchers.Store(&edited)
}

func (s *Session) progress() {
	for _, fn := range *s.watchers.Load() {
		(*fn)()
	}
}

// follow calls ready once no alarm can be missed, and then reports the broker's
// alarms until the session ends.
func (s *Session) follow(ready func(), onAlarm func(amqp.Blocking)) {
	closed := s.conn.NotifyClose(make(chan *amqp.Error, 1))
	alarms := s.conn.NotifyBlocked(make(chan amqp.Blocking, 16))
	ready()
	for {
		select {
		case alarm, ok := <-alarms:
			if !ok {
				alarms = nil
				continue
			}
			s.blocked.Store(alarm.Active)
			onAlarm(alarm)
			s.progress()
		case e := <-closed:
			// The socket has already given its own reason, if it had one.
			switch {
			case e == nil:
				s.end(ErrLost)
			case e.Server:
				s.end(&BrokerError{Code: e.Code, Text: e.Reason})
			default:
				s.end(fmt.Errorf("%w: %s", errUnreadable, e.Reason))
			}
			return
		}
	}
}

// close says goodbye for as long as ctx allows, and then ends the session.
func (s *Session) close(ctx context.Context) {
	defer s.end(ErrClosed)
	if s.blocked.Load() {
		return // the broker would never read it
	}
	said := make(chan struct{})
	s.tasks.Go(func() {
		defer close(said)
		s.conn.Close()
	})
	_ = tasks.Await(ctx, said) // unanswered, the socket is closed all the same
}
