package listener

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/springhare/springhare/internal/tasks"
)

var errNotStarted = errors.New("not started yet")

// runner is a listener in a container.
type runner struct {
	settings
	*services
	listener Listener
	log      *slog.Logger
	handler  Handler
	lends    bool // the user's code sees the message itself, and may change it
	sources  []*source
	pacer    pacer
	troubles troubles
	inflated *semaphore.Weighted

	mu     sync.Mutex
	shift  *shift // nil while paused
	closed bool
}

func newRunner(l Listener, s settings, shared *services, log *slog.Logger) *runner {
	r := &runner{listener: l, settings: s, services: shared, log: log.With("listener", s.name)}
	r.inflated = semaphore.NewWeighted(int64(r.inflateLimit))
	r.troubles.log, r.troubles.by = r.log, map[any]error{}
	r.troubles.record(errNotStarted, errNotStarted)
	for _, q := range r.queues {
		r.sources = append(r.sources, newSource(r, q))
	}

	r.lends = len(r.middleware) > 0 || slices.ContainsFunc(r.types, isRaw)
	r.handler = guarded(r.adapt(r))
	for _, mw := range slices.Backward(r.middleware) {
		r.handler = guarded(mw(r.handler))
	}
	return r
}

func (r *runner) prepare(ctx context.Context) error {
	for _, src := range r.sources {
		if err := src.prepare(ctx); err != nil {
			return err
		}
	}
	return nil
}

// resume starts a shift unless one is running, after any that is stopping.
func (r *runner) resume(ctx context.Context, restore bool) error {
	for {
		r.mu.Lock()
		s, closed := r.shift, r.closed
		fresh := s == nil && !closed
		if fresh {
			s = newShift(r)
			r.shift = s
		}
		r.mu.Unlock()

		switch {
		case closed:
			return ErrClosed
		case fresh:
			if err := s.start(ctx, restore); err != nil {
				_ = r.stop(ctx, s) // the failure to start says more
				return err
			}
			return nil
		case s.stopping.Err() == nil:
			return nil
		}
		if err := tasks.Await(ctx, s.over); err != nil {
			return err
		}
	}
}

// pause drains the running shift, if there is one, and for good if final is set.
func (r *runner) pause(ctx context.Context, final bool) error {
	r.mu.Lock()
	s := r.shift
	r.closed = r.closed || final
	r.mu.Unlock()
	if final {
		r.troubles.record(r, ErrClosed)
	}

	switch {
	case s == nil:
		return nil
	case !final && ctx.Value(shiftKey{}) == any(s): // its own handler asks, and cannot be waited for
		s.beginStop(errStopping)
		r.pair.Go(func() {
			if err := r.stop(r.pair.Context(), s); err != nil {
				r.log.Warn("springhare: pausing was cut short", "error", err)
			}
		})
		return nil
	}
	return r.stop(ctx, s)
}

func (r *runner) stop(ctx context.Context, s *shift) error {
	err := s.stop(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shift == s {
		r.shift = nil
		close(s.over)
	}
	return err
}
