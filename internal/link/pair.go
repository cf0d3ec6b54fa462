// Package link keeps a client's two AMQP connections up, and makes calls on
// them that honour a context.
package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/health"
	"github.com/springhare/springhare/internal/tasks"
)

const (
	// restoreWait is how long publishing waits for the topology after a reconnect.
	restoreWait = 2 * time.Second
	// courtesy is how long Close waits for what needs no waiting to be safe.
	courtesy = time.Second
)

// Pair is a publishing and a consuming connection. An alarm blocks a connection
// that publishes, acks and all, so the two never share one.
type Pair struct {
	publishing, consuming *Link

	target    Target
	deadlines tasks.Deadlines
	log       *slog.Logger
	hooks     []func(Event)

	ctx         context.Context // ends when Close has finished waiting
	cancel      context.CancelCauseFunc
	dialing     context.Context // ends a little sooner, before the goodbyes
	stopDialing context.CancelFunc

	tasks             tasks.Pool
	awaited, detached tasks.Group // sends with and without a waiting caller
	started, closing  atomic.Bool
	revisions         [len(allTopics)]atomic.Uint64

	mu        sync.Mutex
	restorers []func(*Session)
	announced chan struct{}
}

// NewPair prepares a pair. timeout is for calls whose context has no deadline.
func NewPair(target Target, timeout time.Duration, log *slog.Logger, hooks []func(Event)) *Pair {
	p := &Pair{target: target, deadlines: tasks.Deadlines{Timeout: timeout}, log: log, hooks: hooks}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	p.dialing, p.stopDialing = context.WithCancel(p.ctx)
	p.publishing, p.consuming = newLink(p, "publishing"), newLink(p, "consuming")
	return p
}

// Publishing returns the link for everything that publishes.
func (p *Pair) Publishing() *Link { return p.publishing }

// Consuming returns the link for everything else.
func (p *Pair) Consuming() *Link { return p.consuming }

// Log returns the client's logger.
func (p *Pair) Log() *slog.Logger { return p.log }

// Context ends when the pair has closed.
func (p *Pair) Context() context.Context { return p.ctx }

// Go runs fn, which must return when [Pair.Context] ends; Close waits for it.
func (p *Pair) Go(fn func()) { p.tasks.Go(fn) }

// Timeout returns how long a call with no deadline may take.
func (p *Pair) Timeout() time.Duration { return p.deadlines.Timeout }

// Bound gives a context with no deadline the default one.
func (p *Pair) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return p.deadlines.Bound(ctx)
}

// Revise empties the memos on some topics, or else on all, because something may
// have been deleted.
func (p *Pair) Revise(topics ...Topic) {
	if len(topics) == 0 {
		topics = allTopics[:]
	}
	for _, topic := range topics {
		p.revisions[topic].Add(1)
	}
}

// OnReconnect runs restore on each consuming session after the first.
// Publishing resumes when it returns, or after two seconds.
func (p *Pair) OnReconnect(restore func(*Session)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.restorers = append(p.restorers, restore)
}

// Start connects the links in turn, so that a wrong password is tried only once. If
// it fails, the pair is closed.
func (p *Pair) Start(ctx context.Context) error {
	if p.started.Swap(true) {
		return errors.New("already started")
	}
	ctx, cancel := p.Bound(ctx)
	defer cancel()

	for _, step := range []struct {
		link    *Link
		prepare func(*Session, bool)
	}{{p.consuming, p.restore}, {p.publishing, p.awaitRestore}} {
		started := make(chan error, 1)
		p.Go(func() { step.link.run(started, step.prepare) })
		var err error
		select {
		case err = <-started:
		case <-p.ctx.Done():
			err = ErrClosed
		case <-ctx.Done():
			err = step.link.Why(context.Cause(ctx))
		}
		if err != nil {
			return errors.Join(err, p.Close(ctx))
		}
	}
	return nil
}

func (p *Pair) restore(s *Session, again bool) {
	p.mu.Lock()
	restorers := slices.Clone(p.restorers)
	p.mu.Unlock()
	p.Go(func() {
		defer close(s.restored)
		if !again {
			return
		}
		for _, restore := range restorers {
			restore(s)
		}
	})
}

// awaitRestore keeps repeated sends from finding a transient exchange or an
// exclusive queue missing just before it comes back.
func (p *Pair) awaitRestore(s *Session, again bool) {
	defer p.Revise()
	if !again {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, restoreWait)
	defer cancel()
	if other, err := p.consuming.Session(ctx); err == nil {
		_ = tasks.Await(ctx, other.restored) // at worst, such a send is refused
	}
}

// BeginSend counts a send that Close should wait for, until done is called.
// A detached send has no caller waiting to be told that it was cut short.
func (p *Pair) BeginSend(detached bool) (done *tasks.Group, err error) {
	group := &p.awaited
	if detached {
		group = &p.detached
	}
	group.Add()
	if p.closing.Load() {
		group.Done()
		return nil, ErrClosed
	}
	return group, nil
}

// Closing reports whether Close has been called.
func (p *Pair) Closing() bool { return p.closing.Load() }

// Statuses reports both links.
func (p *Pair) Statuses() []health.Status {
	return []health.Status{p.publishing.status(), p.consuming.status()}
}

// Close waits for sends, then closes both links. A second call returns at once.
func (p *Pair) Close(ctx context.Context) error {
	if p.closing.Swap(true) {
		return nil
	}
	ctx, cancel := p.Bound(ctx)
	defer cancel()

	var err error
	if cause := p.detached.Wait(ctx); cause != nil {
		err = fmt.Errorf("asynchronous sends were still unconfirmed: %w", p.publishing.Why(cause))
	}
	p.awaitSends(ctx)

	p.stopDialing()
	briefly(ctx, func(ctx context.Context) {
		var goodbyes sync.WaitGroup
		for _, l := range []*Link{p.publishing, p.consuming} {
			if s := l.current(); s != nil {
				goodbyes.Go(func() { s.close(ctx) })
			}
			if ch := l.aside.Swap(nil); ch != nil {
				goodbyes.Go(func() { ch.Session.close(ctx) })
			}
		}
		goodbyes.Wait()
	})
	p.cancel(ErrClosed)
	// With the sockets closed our own goroutines end at once, even if ctx has. Only
	// the user's code, such as a hook, can take longer.
	moment, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	if p.tasks.Close(moment) != nil {
		briefly(ctx, func(ctx context.Context) { _ = p.tasks.Close(ctx) })
	}
	return err
}

// awaitSends waits for sends whose callers wait too, unless the broker is away or
// blocks us: those callers are better told now.
func (p *Pair) awaitSends(ctx context.Context) {
	s := p.publishing.current()
	if s == nil {
		return
	}
	ctx, cancel := tasks.Until(ctx, s.ctx)
	defer cancel()
	giveUpIfBlocked := func() {
		if s.blocked.Load() {
			cancel()
		}
	}
	defer s.Watch(giveUpIfBlocked)()
	giveUpIfBlocked()
	_ = p.awaited.Wait(ctx)
}

func briefly(ctx context.Context, wait func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, courtesy)
	defer cancel()
	wait(ctx)
}
