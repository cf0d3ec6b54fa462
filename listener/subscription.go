package listener

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/acks"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/internal/wire"
)

const (
	consumerTag = "springhare"
	// partWeight is about the memory that a job takes beside its body.
	partWeight     = 512
	stragglerAfter = 5 * time.Second
)

var errCancelled = errors.New("the broker cancelled the consumer, as it does when the queue is deleted")

// subscription is one consumer on a channel of its own. Its deliveries are acked
// through it, so never on another channel.
type subscription struct {
	source     *source
	shift      *shift
	queue      string // the broker's name for it
	ch         *link.Channel
	deliveries <-chan amqp.Delivery
	acks       *acks.Coalescer
	jobs       tasks.Group // one for each delivery

	// ctx is the handlers' context. patience also ends as soon as stopping
	// begins, and cuts short every wait between tries.
	ctx, patience context.Context
}

// run feeds the schedule until the consumer is lost or the shift has drained.
func (sub *subscription) run() (lost error) {
	s := sub.shift
	ctx, cancel := context.WithCancelCause(s.ctx)
	patience, release := tasks.Until(ctx, s.stopping)
	sub.ctx, sub.patience = ctx, patience

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for d := range sub.deliveries {
			sub.receive(&d)
		}
	}()

	lost = sub.await(ended)
	cancel(lost)
	release()
	if wait := sub.acks.Close(); sub.source.mayBeQuorum && !sub.ch.Raw.IsClosed() {
		_ = tasks.Sleep(sub.ch.Session.Context(), wait) // with the connection gone, they are lost anyway
	}
	closed := make(chan struct{})
	sub.ch.Discard(func() { close(closed) })
	<-closed // the broker has then had our acks, and has requeued the rest
	<-ended
	s.schedule.purge(sub)
	s.subscriptions.Go(sub.watchStragglers)
	return lost
}

// watchStragglers reports handlers that run on long after being cancelled: they
// keep their slots, so the listener may be handling nothing.
func (sub *subscription) watchStragglers() {
	s := sub.shift
	if waitUntil(s.drained, &sub.jobs, time.Now().Add(stragglerAfter)) == nil || s.drained.Err() != nil {
		return
	}
	s.troubles.set(sub, errors.New("a handler ignores the end of its context"))
	defer s.troubles.set(sub, nil)
	_ = sub.jobs.Wait(s.drained) // either way there is nothing more to report
}

func (sub *subscription) await(ended <-chan struct{}) error {
	s := sub.shift
	select {
	case e := <-sub.ch.Closed:
		return link.CloseReason(e)
	case <-ended:
		if sub.ch.Raw.IsClosed() {
			return sub.ch.Reason()
		}
		return errCancelled
	case <-s.stopping.Done():
	}

	if sub.source.cancelsEarly {
		// If this fails, what is delivered meanwhile goes back with the rest.
		_ = sub.ch.Do(s.drained, func(ch *amqp.Channel) error { return ch.Cancel(consumerTag, false) })
	}
	select {
	case e := <-sub.ch.Closed:
		return link.CloseReason(e)
	case <-s.drained.Done():
		return errStopping
	}
}

// lost reports whether the broker has taken the deliveries back, or is about to.
func (sub *subscription) lost() bool { return sub.ctx.Err() != nil || sub.ch.Raw.IsClosed() }

// receive turns a delivery into jobs.
func (sub *subscription) receive(raw *amqp.Delivery) {
	s := sub.shift
	sub.acks.Track(raw.DeliveryTag)
	d, m := &delivery{tag: raw.DeliveryTag}, wire.Open(raw, sub.queue)
	transit.Arrive(&m)
	if sub.source.stream {
		d.offset, _ = m.Headers.Int(headerOffset)
		sub.source.position.delivered(d.offset)
	}

	// Not when its turn comes: it is counted again if we stop before that.
	if transit.NearLimit(&m, sub.source.deliveryLimit) {
		d.contents.Shared = m
		sub.submit(d, transit.ErrNearLimit)
		return
	}
	var err error
	switch d.contents, err = transit.Unpack(&m, s.inflateLimit); {
	case err != nil:
		sub.submit(d, fmt.Errorf("cannot decode: %w", err))
	case d.contents.IsBatch():
		sub.submitUnpacked(d)
	case d.contents.Shared.ContentEncoding != m.ContentEncoding:
		d.packed = new(m)
		sub.submitUnpacked(d)
	default:
		sub.submit(d, nil)
	}
}

// submitUnpacked waits while too much is unpacked already: the prefetch alone
// does not bound that memory.
func (sub *subscription) submitUnpacked(d *delivery) {
	d.weight = int64(min(len(d.contents.Shared.Body)+partWeight*d.contents.Len(), sub.shift.inflateLimit))
	if sub.shift.inflated.Acquire(sub.patience, d.weight) == nil {
		sub.submit(d, nil)
	}
}

func (sub *subscription) submit(d *delivery, doomed error) {
	s, jobs := sub.shift, make([]job, d.contents.Len())
	d.unsettled.Store(int32(len(jobs)))
	d.unfinished.Store(int32(len(jobs)))
	for i := range jobs {
		j := &jobs[i]
		j.sub, j.delivery, j.index, j.attempt, j.doomed = sub, d, i, d.contents.Shared.Origin.Attempt, doomed
		if s.keyOf != nil && doomed == nil {
			var err error
			if j.key, err = s.keyOf(s.converter, j); err != nil {
				j.doomed = fmt.Errorf("cannot find the key to order by: %w", err)
			}
			j.ordered = err == nil
		}
		for _, p := range s.previewers {
			if j.doomed == nil && s.stopping.Err() == nil {
				s.shield("a Previewer", func() { p.Arrived(j.current()) })
			}
		}
	}
	sub.jobs.Add()
	s.jobs.Add()
	s.schedule.submit(jobs)
}

// settle marks one of a delivery's messages as done with, and acks after the last.
func (sub *subscription) settle(d *delivery) {
	if d.unsettled.Add(-1) > 0 {
		return
	}
	sub.acks.Ack(d.tag)
	if sub.source.stream {
		sub.source.position.settled(d.offset)
	}
}
