package listener

import (
	"slices"
	"sync"

	"github.com/springhare/springhare/internal/tasks"
)

// schedule runs jobs in order, a limited number at once and one a key.
//
// The limit counts slots, not goroutines. A job that only waits, for a confirm, a
// manual ack or a batch, yields its slot and another takes it.
type schedule struct {
	limit   int
	process func(*job) progress
	finish  func(*job)

	mu       sync.Mutex
	slotless []*job // these run no handler next, so they wait for no slot
	resumed  []*job // these have begun, and go first
	ready    []*job
	keys     map[string][]*job // for each key in use, the jobs that wait for it
	awaiting map[signal][]*job
	running  int
	crew     crew
}

// progress is how far a worker has taken a job.
type progress struct {
	finished bool
	until    signal // what an unfinished job waits for
}

// needsSlot is the progress of a job that waits for nothing but its next turn.
var needsSlot = progress{}

// signal fires when either of its channels closes.
type signal struct{ done, cancelled <-chan struct{} }

func (s signal) fired() bool { return tasks.IsClosed(s.done) || tasks.IsClosed(s.cancelled) }

func (s signal) wait() {
	select {
	case <-s.done:
	case <-s.cancelled:
	}
}

// slot is a job's share of the limit. The schedule's lock guards it.
type slot struct {
	held     bool
	lent     int  // to manual handlers that are still running
	yielding bool // as soon as they return
}

func (s *schedule) submit(jobs []job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range jobs {
		j := &jobs[i]
		switch waiting, taken := s.keys[j.key]; {
		case j.doomed != nil:
			s.slotless = append(s.slotless, j)
		case !j.ordered:
			s.ready = append(s.ready, j)
		case taken:
			s.keys[j.key], j.heldUp = append(waiting, j), true
		default:
			s.keys[j.key], s.ready = nil, append(s.ready, j)
		}
	}
	s.dispatch()
}

func pop(queue *[]*job) *job {
	j := (*queue)[0]
	(*queue)[0] = nil
	if len(*queue) == 1 {
		*queue = (*queue)[:0] // keeps the array, for a queue that seldom holds two
	} else {
		*queue = (*queue)[1:]
	}
	return j
}

// runnable counts the jobs that could be taken now.
func (s *schedule) runnable() int {
	return len(s.slotless) + min(s.limit-s.running, len(s.resumed)+len(s.ready))
}

// take returns the next job, with a slot if it needs one, or nil.
func (s *schedule) take() (j *job) {
	switch {
	case s.runnable() == 0:
		return nil
	case len(s.slotless) > 0:
		return pop(&s.slotless)
	case len(s.resumed) > 0:
		j = pop(&s.resumed)
	default:
		j = pop(&s.ready)
	}
	s.running++
	j.slot.held, j.slot.yielding = true, false
	return j
}

// passKey lets the next job with j's key go.
func (s *schedule) passKey(j *job) {
	if !j.ordered {
		return
	}
	if waiting := s.keys[j.key]; len(waiting) > 0 {
		s.ready = append(s.ready, pop(&waiting))
		s.keys[j.key] = waiting
	} else {
		delete(s.keys, j.key)
	}
}

// purge drops the waiting jobs of a subscription that has ended. Behind a stuck
// handler they would pile up.
func (s *schedule) purge(sub *subscription) {
	var dropped []*job
	stale := func(j *job) bool {
		if j.sub == sub {
			dropped = append(dropped, j)
		}
		return j.sub == sub
	}

	s.mu.Lock()
	for key, waiting := range s.keys {
		s.keys[key] = slices.DeleteFunc(waiting, stale)
	}
	keyless := len(dropped)
	s.ready, s.resumed = slices.DeleteFunc(s.ready, stale), slices.DeleteFunc(s.resumed, stale)
	for _, j := range dropped[keyless:] {
		s.passKey(j)
	}
	s.dispatch()
	s.mu.Unlock()

	for _, j := range dropped {
		s.finish(j)
	}
}

// file takes a job back from its worker. It is called with the lock held, and may
// let go of it and wait: see [schedule.suspend].
func (s *schedule) file(j *job, p progress) {
	switch {
	case p.finished:
		s.release(j)
		s.passKey(j)
	case p == needsSlot:
		s.release(j)
		s.resumed = append(s.resumed, j)
	default:
		s.releaseUnlessLent(j)
		s.suspend(j, p.until)
	}
}

// suspend sets j aside until a signal fires. The worker that brings the first job
// waits for it, without the lock, and those that bring more go on.
func (s *schedule) suspend(j *job, until signal) {
	others, watched := s.awaiting[until]
	if s.awaiting[until] = append(others, j); watched {
		return
	}
	s.dispatch()
	s.mu.Unlock()
	until.wait()
	s.mu.Lock()
	s.slotless = append(s.slotless, s.awaiting[until]...)
	delete(s.awaiting, until)
}

func (s *schedule) release(j *job) {
	if j.slot.held {
		s.running--
	}
	j.slot.held, j.slot.yielding = false, false
}

func (s *schedule) releaseUnlessLent(j *job) {
	if j.slot.yielding = true; j.slot.lent == 0 {
		s.release(j)
	}
}

// yield lets the next job start while j goes on.
func (s *schedule) yield(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releaseUnlessLent(j)
	s.dispatch()
}

func (s *schedule) yielded(j *job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !j.slot.held
}

// lend puts off any yield of j's until the returned function is called.
func (s *schedule) lend(j *job) (back func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j.slot.lent++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if j.slot.lent--; j.slot.yielding {
			s.releaseUnlessLent(j)
			s.dispatch()
		}
	}
}
