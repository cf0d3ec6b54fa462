package template

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/tasks"
)

// sharedWatch is how long scopes are watched together. One that lasts longer gets a
// goroutine of its own, which sees at once if its context ends.
const sharedWatch = 100 * time.Millisecond

// scopes sees asynchronous sends to their end, whether or not anyone waits for
// them. Those made at about one time share a goroutine, which would otherwise cost
// more than the send.
type scopes struct {
	pair *link.Pair

	mu    sync.Mutex
	fresh []*scope // nobody watches these yet
}

// scope is a run of sends whose contexts end together.
type scope struct {
	ctx     context.Context
	cancel  context.CancelFunc
	parent  <-chan struct{}
	counted *tasks.Group

	// The lock of scopes guards these until the last send has joined.
	joining int           // sends that have no place in line yet
	joined  chan struct{} // closed when they have, if someone waits for that
	sends   []placed
}

// join returns the scope for a send, which must then call add.
func (s *scopes) join(ctx context.Context) (*scope, error) {
	parent := ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.fresh); n == 0 || s.fresh[n-1].parent != parent || s.pair.Closing() {
		counted, err := s.pair.BeginSend(true)
		if err != nil {
			return nil, err
		}
		sc := &scope{parent: parent, counted: counted}
		sc.ctx, sc.cancel = s.pair.Bound(ctx)
		if s.fresh = append(s.fresh, sc); n == 0 {
			time.AfterFunc(tasks.Sharing, s.watch)
		}
	}
	sc := s.fresh[len(s.fresh)-1]
	sc.joining++
	return sc, nil
}

// add takes a send that has its place in line, or nil for one that has failed.
func (s *scopes) add(sc *scope, p placed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(sc.sends); p != nil && (n == 0 || sc.sends[n-1] != p) { // parts of a batch can share one
		sc.sends = append(sc.sends, p)
	}
	if sc.joining--; sc.joining == 0 && sc.joined != nil {
		close(sc.joined)
	}
}

// watch takes over the fresh scopes.
func (s *scopes) watch() {
	s.mu.Lock()
	watched := s.fresh
	s.fresh = nil
	for _, sc := range watched {
		if sc.joining > 0 {
			sc.joined = make(chan struct{})
		}
	}
	s.mu.Unlock()

	patience, cancel := context.WithTimeout(context.Background(), sharedWatch)
	defer cancel()
	for _, sc := range slices.Backward(watched[1:]) { // the last is answered last, so one wait covers most
		if sc.joined == nil && sc.answered(patience) {
			sc.finish()
		} else {
			go sc.finish()
		}
	}
	watched[0].finish()
}

// answered waits until all the sends have their outcome, or else ctx ends.
func (sc *scope) answered(ctx context.Context) bool {
	return !slices.ContainsFunc(sc.sends, func(p placed) bool { return tasks.Await(ctx, p.Done()) != nil })
}

func (sc *scope) finish() {
	defer sc.counted.Done()
	defer sc.cancel()
	if sc.joined != nil {
		<-sc.joined // they give up when sc.ctx ends
	}
	for _, p := range slices.Backward(sc.sends) {
		_ = p.Wait() // the outcome is its Confirmation's to tell
	}
}
