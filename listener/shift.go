package listener

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/internal/tasks"
)

const (
	// Handlers are cancelled a fifth of the allowed time before the deadline for
	// stopping, or maxMargin if that is less, so that what follows still has some.
	maxMargin = 2 * time.Second
	// closeWait is how long stopping waits for the broker to close the channels.
	closeWait = 2 * time.Second
)

// shift is one spell of a listener's work, from a start or resume to a stop or pause.
type shift struct {
	*runner
	schedule      *schedule
	subscriptions tasks.Group
	jobs          tasks.Group // one for each delivery
	gaveUp        atomic.Bool

	// These end in this order: nothing more starts; handlers are cancelled, if
	// they have not finished; the channels close.
	stopping, ctx, drained context.Context
	beginStop, cancel, end context.CancelCauseFunc
	over                   chan struct{} // closed when stop has returned
}

// shiftKey finds the shift in any context that it gives the user's code.
type shiftKey struct{}

func newShift(r *runner) *shift {
	s := &shift{runner: r, over: make(chan struct{})}
	s.drained, s.end = context.WithCancelCause(r.pair.Context())
	s.ctx, s.cancel = context.WithCancelCause(context.WithValue(s.drained, shiftKey{}, s))
	s.stopping, s.beginStop = context.WithCancelCause(s.ctx)
	s.schedule = &schedule{
		limit: r.concurrency, process: s.process, finish: s.finish, keys: map[string][]*job{}, awaiting: map[signal][]*job{},
		crew: crew{spare: max(r.concurrency, r.prefetch), threads: max(runtime.GOMAXPROCS(0)/2, 1)},
	}
	context.AfterFunc(s.drained, s.schedule.close)
	return s
}

// start returns once every queue is being consumed.
func (s *shift) start(ctx context.Context, restore bool) error {
	s.subscriptions.Add()
	defer s.subscriptions.Done()
	ctx, cancel := tasks.Until(ctx, s.stopping)
	defer cancel()
	for _, src := range s.sources {
		sub, err := src.subscribe(ctx, s, restore)
		if err != nil {
			return err
		}
		s.subscriptions.Go(func() { src.keep(s, sub) })
	}
	return nil
}

func (s *shift) finish(j *job) {
	if j.pauses != nil {
		s.troubles.set(j, nil)
	}
	if d := j.delivery; d.unfinished.Add(-1) == 0 {
		if d.weight > 0 {
			s.inflated.Release(d.weight)
		}
		j.sub.jobs.Done()
		s.jobs.Done()
	}
}

// stop drains the shift. Several callers may; the earliest deadline counts.
func (s *shift) stop(ctx context.Context) error {
	ctx, cancel := s.pair.Bound(ctx)
	defer cancel()
	s.beginStop(errStopping)

	deadline, _ := ctx.Deadline()
	margin := min(time.Until(deadline)/5, maxMargin)
	err := waitUntil(ctx, &s.jobs, deadline.Add(-margin))
	if err != nil {
		s.cancel(errDeadline)
		err = fmt.Errorf("handlers were cancelled, and their messages are back in the queue: %w", err)
		_ = waitUntil(ctx, &s.jobs, deadline.Add(-margin/2)) // those that ignore it are left behind
	}

	for _, p := range s.previewers {
		ctx, cancel := context.WithDeadline(ctx, deadline.Add(-margin/2))
		s.shield("a Previewer", func() { p.Drained(ctx) })
		cancel()
	}
	s.end(errStopping)
	// On a silent network the channels go with the connection.
	_ = waitUntil(ctx, &s.subscriptions, time.Now().Add(min(closeWait, time.Until(deadline)-margin/4)))
	return err
}

func waitUntil(ctx context.Context, g *tasks.Group, t time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, t)
	defer cancel()
	return g.Wait(ctx)
}
