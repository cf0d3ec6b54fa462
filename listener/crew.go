package listener

// crew is a schedule's goroutines. The schedule's lock guards it.
//
// A worker is not handed a job: it is woken, takes what there is, and wakes the
// next. So one gets through a run of quick handlers with no switch between them,
// and slow ones soon have a worker each.
type crew struct {
	spare   int // how many idle workers are kept: a new one must grow its stack
	threads int // how many are woken at once: more would only contend

	idle   []chan struct{}
	waking int
	closed bool
}

// dispatch sees that a worker is on its way if a job could be taken.
func (s *schedule) dispatch() {
	for c := &s.crew; c.waking < min(s.runnable(), c.threads); c.waking++ {
		if last := len(c.idle) - 1; last >= 0 {
			c.idle[last] <- struct{}{}
			c.idle = c.idle[:last]
		} else {
			go s.work(nil, false)
		}
	}
}

// close ends the idle workers, and the others as they become idle.
func (s *schedule) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, wake := range s.crew.idle {
		close(wake)
	}
	s.crew.idle, s.crew.closed = nil, true
}

// work is a worker's life. It may inherit a job, to go on with or to file as finished.
func (s *schedule) work(j *job, finished bool) {
	defer func() {
		switch { // with a job in hand, the user's code has called runtime.Goexit
		case j == nil:
		case j.try != nil:
			j.doomed = errExited
			go s.work(j, false)
		default: // outside a try: the message is left for the broker to deliver again
			go s.work(j, true)
		}
	}()
	wake := make(chan struct{}, 1)
	if j == nil || finished {
		j = s.next(wake, j, progress{finished: true})
	}
	for j != nil {
		j = s.next(wake, j, s.process(j))
	}
}

// next takes back a worker's job, or nil from a new worker, and waits for another.
// It returns nil if the worker is no longer needed.
func (s *schedule) next(wake chan struct{}, last *job, p progress) *job {
	if last != nil && p.finished {
		s.finish(last)
	}
	c := &s.crew
	s.mu.Lock()
	if last != nil {
		s.file(last, p)
	} else {
		c.waking--
	}
	for {
		if j := s.take(); j != nil || c.closed || len(c.idle) >= c.spare {
			s.dispatch()
			s.mu.Unlock()
			return j
		}
		c.idle = append(c.idle, wake)
		s.mu.Unlock()
		if _, open := <-wake; !open {
			return nil
		}
		s.mu.Lock()
		c.waking--
	}
}
