package template

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/tasks"
)

// scopes sees asynchronous sends to their end, whether or not anyone waits for
// them. Those made with one context at about one time share a deadline and a
// goroutine, which would otherwise cost more than the send.
type scopes struct {
	pair   *link.Pair
	mu     sync.Mutex
	latest *scope
}

type scope struct {
	ctx    context.Context
	parent <-chan struct{}

	// Guarded by the lock of scopes.
	joining int           // sends that have no place in line yet
	joined  chan struct{} // closed when the last of them has, if someone waits for that
	sends   []pending
}

// join returns the scope for a send, which must then call add.
func (s *scopes) join(ctx context.Context) (*scope, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil || s.latest.parent != ctx.Done() || s.pair.Closing() {
		sends, err := s.pair.BeginSend(true)
		if err != nil {
			return nil, err
		}
		bounded, cancel := s.pair.Bound(ctx)
		sc := &scope{ctx: bounded, parent: ctx.Done()}
		s.latest = sc
		time.AfterFunc(tasks.Sharing, func() {
			defer sends.Done()
			defer cancel()
			s.finish(sc)
		})
	}
	s.latest.joining++
	return s.latest, nil
}

// add takes a send that has its place in line, or nil for one that has failed.
func (s *scopes) add(sc *scope, p pending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(sc.sends); p != nil && (n == 0 || sc.sends[n-1] != p) { // parts of a batch can share one
		sc.sends = append(sc.sends, p)
	}
	if sc.joining--; sc.joining == 0 && sc.joined != nil {
		close(sc.joined)
	}
}

func (s *scopes) finish(sc *scope) {
	s.mu.Lock()
	if s.latest == sc {
		s.latest = nil
	}
	if sc.joining > 0 {
		sc.joined = make(chan struct{})
	}
	s.mu.Unlock()

	if sc.joined != nil {
		<-sc.joined // they give up when sc.ctx ends
	}
	for _, p := range slices.Backward(sc.sends) {
		_ = p.Wait() // the outcome is its Confirmation's to tell
	}
}
