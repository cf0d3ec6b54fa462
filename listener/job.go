package listener

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/springhare/springhare/internal/batches"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/message"
)

// delivery is what the broker sent and wants one ack for: a message or a batch.
type delivery struct {
	tag      uint64
	offset   int64            // in a stream
	contents batches.Contents // never changed
	// packed is the message before decompression, if that changed it.
	packed *message.Message
	weight int64 // of the memory that unpacking it took

	unsettled, unfinished atomic.Int32 // among its jobs
	begun                 atomic.Bool
}

// job is one message on its way through its tries.
type job struct {
	sub      *subscription
	delivery *delivery
	index    int // in the delivery's contents
	attempt  int
	key      string
	ordered  bool
	heldUp   bool                // by an earlier job with its key
	decoded  atomic.Pointer[any] // see [takeDecoded]
	// doomed is why it is to be parked with no further try.
	doomed error
	try    *attempt // the one under way
	slot   slot

	admittedTo int                         // the latest attempt that the pacer has let through
	paced      bool                        // and it had to take its turn
	elapsed    time.Duration               // in the latest try, if anyone observes
	waited     time.Duration               // between tries in place
	pauses     *backoff.ExponentialBackOff // while it is postponed
}

// received returns the message as it was unpacked.
func (j *job) received() message.Message { return j.delivery.contents.At(j.index) }

// current returns the message with its present attempt number.
func (j *job) current() message.Message {
	m := j.received()
	m.Origin.Attempt = j.attempt
	return m
}

// original is [job.current] as it came off the wire, for copies. A part of a
// batch goes on alone.
func (j *job) original() message.Message {
	m := j.current()
	if j.delivery.packed != nil {
		m = *j.delivery.packed
		m.Origin.Attempt = j.attempt
	}
	return m
}

// process takes j as far as it goes with no more than a pause between tries.
func (s *shift) process(j *job) progress {
	for j.try != nil || s.mayStart(j) {
		if j.try == nil && j.doomed == nil {
			if s.admit(j) != nil {
				break
			}
			j.delivery.begun.Store(true)
			j.try = &attempt{Context: j.sub.ctx, job: j, number: j.attempt}
			j.try.run(s.runner)
		}
		a := j.try
		if a != nil {
			if until, waits := a.catchUp(); waits {
				return progress{until: until}
			}
		}
		if j.doomed != nil {
			j.try = nil
			s.park(j, j.doomed)
			return progress{finished: true}
		}

		wait, again := s.decide(a)
		a.leave()
		a.wait()
		if !again {
			return progress{finished: true}
		}
		if j.ordered {
			a.yield() // its key stays taken, and other keys go on
		}
		if tasks.Sleep(j.sub.patience, wait) != nil {
			break
		}
		if s.schedule.yielded(j) {
			return needsSlot
		}
	}
	s.giveUp()
	return progress{finished: true}
}

// admit paces a message's first try while every message fails. Batch and manual
// handlers take a whole prefetch before the first failure, so there it also
// paces the last try, which would park the message.
func (s *shift) admit(j *job) (err error) {
	last := j.attempt > len(s.waits) && (s.manual || s.batchSize > 0)
	if !j.paced && j.admittedTo < j.attempt && (j.attempt == 1 || last) {
		j.admittedTo = j.attempt
		j.paced, err = s.pacer.admit(j.sub.patience)
	}
	return err
}

// mayStart lets a batch that has begun run to its end while stopping, since it
// would come back whole.
func (s *shift) mayStart(j *job) bool {
	if j.sub.lost() {
		return false
	}
	return s.stopping.Err() == nil || j.doomed != nil || j.received().Origin.Part > 0 && j.delivery.begun.Load() && !s.gaveUp.Load()
}

// giveUp leaves a message unacked, for the broker to requeue with the channel's
// end. While stopping, nothing may then overtake it.
func (s *shift) giveUp() {
	if s.stopping.Err() != nil {
		s.gaveUp.Store(true)
	}
}

// decide settles a try, or says how long to wait in place for the next.
func (s *shift) decide(a *attempt) (wait time.Duration, again bool) {
	j, err := a.job, a.outcome
	j.try = nil
	if !is[unavailableError](err) && j.pauses != nil {
		s.troubles.set(j, nil)
	}
	if j.paced && (err == nil || is[permanentError](err)) {
		s.pacer.refund() // a duplicate or a bad message says nothing of an outage
	}
	switch {
	case err == nil:
		outcome := a.success()
		if outcome == Handled && s.pacer.succeeded() {
			s.log.Info("springhare: messages succeed again; back at full speed")
		}
		s.report(j, outcome, nil)
		j.sub.settle(j.delivery)
	case j.sub.lost(), errors.Is(err, errStopping):
		s.report(j, Requeued, err)
		s.giveUp()
	case is[permanentError](err):
		s.park(j, err)
	case errors.Is(err, ErrBusy), is[unavailableError](err):
		return s.postpone(j, err), true
	case errors.Is(err, ErrRequeued):
		return s.requeue(j, err)
	default:
		return s.fail(j, err)
	}
	return 0, false
}

func (s *shift) postpone(j *job, err error) time.Duration {
	if j.pauses == nil {
		j.pauses = tasks.Backoff(5*time.Millisecond, time.Second)
	}
	if is[unavailableError](err) {
		s.troubles.set(j, err)
	} else if s.concurrency > 1 || s.manual || s.batchSize > 0 {
		// There is no order to keep, and what it waits for may itself be waiting
		// for later messages.
		s.schedule.yield(j)
	}
	s.report(j, Postponed, err)
	return j.pauses.NextBackOff()
}

// fail deals with a try that counts.
func (s *shift) fail(j *job, err error) (wait time.Duration, again bool) {
	if j.attempt == 1 && s.pacer.failed() {
		s.log.Warn("springhare: every message fails; slowing down", "error", err)
	}
	if j.attempt > len(s.waits) {
		s.park(j, err)
		return 0, false
	}

	wait, inBroker := s.waits[j.attempt-1], s.waitInBroker
	if asked, ok := errors.AsType[waitError](err); ok {
		wait, inBroker = asked.wait, true
	}
	s.log.Warn("springhare: a try failed", j.attrs(err, "wait", wait)...)
	if inBroker && !j.sub.source.inPlace {
		s.retry(j, wait, err)
		return 0, false
	}
	s.report(j, Retried, err)
	j.attempt++
	wait = min(wait, maxInPlace-j.waited) // whatever the handler asks for
	j.waited += wait
	return wait, true
}

func (j *job) attrs(err error, more ...any) []any {
	attrs := append([]any{"queue", j.received().Origin.Queue, "id", j.received().ID, "attempt", j.attempt, "error", err}, more...)
	if stack := stackOf(err); stack != "" {
		attrs = append(attrs, "stack", stack)
	}
	return attrs
}
