package listener

import (
	"context"
	"fmt"
	"time"

	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/transit"
)

// requeuePause keeps a handler that always requeues from spinning.
const requeuePause = 250 * time.Millisecond

// park moves a message that will get no more tries out of its queue.
func (s *shift) park(j *job, reason error) {
	outcome := Parked
	stored := s.store(j, "park", func(ctx context.Context) error {
		deadLettered, err := s.carrier.Park(ctx, j.sub.source.queue, j.original(), reason, stackOf(reason))
		if outcome = Parked; deadLettered {
			outcome = DeadLettered
		}
		return err
	})
	if !stored {
		return
	}
	s.log.Error("springhare: gave up on a message", j.attrs(reason, "outcome", outcome)...)
	s.report(j, outcome, reason)
	j.sub.settle(j.delivery)
	if s.replies {
		_ = s.tmpl.Reply(j.sub.ctx, j.received(), reason).Wait() // failing that, the caller times out
	}
}

// retry moves a message to the queue where it waits for its next try.
func (s *shift) retry(j *job, wait time.Duration, reason error) {
	queue, again := j.sub.source.queue.Wait(wait), transit.Again(j.original(), j.attempt, reason.Error())
	if s.store(j, "retry", func(ctx context.Context) error { return s.carrier.Enqueue(ctx, queue, again) }) {
		s.report(j, Retried, reason)
		j.sub.settle(j.delivery)
	}
}

// requeue gives a message back with its tries unchanged.
func (s *shift) requeue(j *job, reason error) (wait time.Duration, again bool) {
	s.report(j, Requeued, reason)
	if j.sub.source.stream { // which never delivers again
		return requeuePause, true
	}
	part := j.received().Origin.Part > 0
	if part || j.received().Origin.Redelivered {
		s.schedule.yield(j)
		_ = tasks.Sleep(j.sub.patience, requeuePause) // cut short, it goes back all the sooner
	}
	if !part {
		j.sub.acks.Requeue(j.delivery.tag)
		return 0, false
	}
	alone := transit.Again(j.original(), j.attempt-1, "")
	if s.store(j, "requeue", func(ctx context.Context) error { return s.carrier.Send(ctx, "", j.received().Origin.Queue, alone) }) {
		j.sub.settle(j.delivery)
	}
	return 0, false
}

// store runs send until the broker confirms a copy, and holds the delivery
// meanwhile. It reports false if the delivery has gone back to the broker first.
func (s *shift) store(j *job, verb string, send func(context.Context) error) bool {
	s.schedule.yield(j) // under an alarm this takes long, and consuming goes on
	defer s.troubles.set(j, nil)
	pauses := tasks.Backoff(100*time.Millisecond, 4*time.Second)
	for {
		err := send(j.sub.ctx)
		if err == nil {
			return true
		}
		if j.sub.patience.Err() == nil {
			s.troubles.set(j, fmt.Errorf("holding a message that it cannot %s: %w", verb, err))
		}
		if tasks.Sleep(j.sub.patience, pauses.NextBackOff()) != nil {
			s.giveUp()
			return false
		}
	}
}
