package listener

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/acks"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/tasks"
)

// source is one of a listener's queues, across all its subscriptions.
type source struct {
	runner *runner
	queue  declare.QueueSpec

	anonymous, stream, inPlace bool
	mayBeQuorum                bool // a virtual host can make that the default
	// cancelsEarly is false where cancelling the consumer could wake another
	// while our handlers still run, or delete the queue.
	cancelsEarly  bool
	deliveryLimit int
	position      position
	spare         atomic.Pointer[link.Channel] // opened while the queue is declared
}

func newSource(r *runner, q declare.QueueSpec) *source {
	def := q.Definition()
	return &source{
		runner: r, queue: q, anonymous: def.Anonymous, stream: def.Type() == "stream", inPlace: r.waitsInPlace(def),
		cancelsEarly:  !def.SingleActiveConsumer() && !def.Existing && !def.AutoDelete && !r.exclusive,
		mayBeQuorum:   !def.Anonymous && def.Type() != "classic" && def.Type() != "stream",
		deliveryLimit: r.limitOf(def),
	}
}

// prepare declares the queue and those beside it. Meanwhile it opens a channel for
// the first subscription, if that is to follow.
func (src *source) prepare(ctx context.Context) error {
	if !src.runner.paused {
		defer src.openSpare(ctx)()
	}
	if err := src.runner.admin.Declare(ctx, src.queue); link.Code(err) == amqp.AccessRefused {
		return fmt.Errorf("%w; if someone else owns the queue, use declare.Existing", err)
	} else if err != nil {
		return err
	}
	return together(src.runner.beside(src.queue), func(q declare.QueueSpec) error { return src.declareBeside(ctx, q) })
}

// declareBeside needs only to find q, for an account that may not declare it.
func (src *source) declareBeside(ctx context.Context, q declare.QueueSpec) error {
	adm := src.runner.admin
	if err := adm.Declare(ctx, q); link.Code(err) != amqp.AccessRefused {
		return err
	}
	if _, err := adm.QueueInfo(ctx, q.Name()); err != nil {
		return fmt.Errorf("this account may not declare queue %q: create it beforehand, with the arguments %v: %w", q.Name(), q.Definition().Args, err)
	}
	return nil
}

// channel returns a channel to consume on, with its prefetch set.
func (src *source) channel(ctx context.Context) (*link.Channel, error) {
	if ch := src.spare.Swap(nil); ch != nil {
		return ch, nil
	}
	session, err := src.runner.pair.Consuming().Session(ctx)
	if err != nil {
		return nil, err
	}
	return session.Open(ctx, func(ch *link.Channel) error { return ch.Raw.Qos(src.runner.prefetch, 0, false) })
}

// openSpare opens the next subscription's channel in the background.
func (src *source) openSpare(ctx context.Context) (wait func()) {
	var opening sync.WaitGroup
	opening.Go(func() {
		if ch, err := src.channel(ctx); err == nil { // subscribing meets any failure again
			src.spare.Store(ch)
		}
	})
	return opening.Wait
}

// discardSpare closes the channel of a subscription that never began.
func (src *source) discardSpare() {
	if ch := src.spare.Swap(nil); ch != nil {
		ch.Discard(nil)
	}
}

// subscribe starts a consumer, first bringing back the queue if restore is set.
func (src *source) subscribe(ctx context.Context, s *shift, restore bool) (*subscription, error) {
	ctx, cancel := s.pair.Bound(ctx)
	defer cancel()
	defer src.discardSpare()
	for ; ; restore = true {
		if restore {
			opened := src.openSpare(ctx)
			err := s.admin.Restore(ctx, src.queue)
			if opened(); err != nil {
				return nil, err
			}
		}
		if sub, err := src.consume(ctx, s); !errors.Is(err, link.ErrLost) {
			return sub, err
		}
	}
}

func (src *source) consume(ctx context.Context, s *shift) (*subscription, error) {
	sub := &subscription{source: src, shift: s, queue: src.queue.Name()}
	if src.anonymous {
		info, err := s.admin.QueueInfo(ctx, sub.queue)
		if err != nil {
			return nil, err
		}
		sub.queue = info.Name
	}
	args := amqp.Table{}
	if s.priority != 0 {
		args["x-priority"] = int32(s.priority)
	}
	if src.stream {
		args[headerOffset] = src.position.resume(s.offset)
	}

	ch, err := src.channel(ctx)
	if err == nil {
		sub.deliveries, err = link.Call(ctx, ch, func(raw *amqp.Channel) (<-chan amqp.Delivery, error) {
			return raw.Consume(sub.queue, consumerTag, false, s.exclusive, false, false, args)
		})
		if err != nil {
			ch.Discard(nil)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("consume from queue %q: %w", sub.queue, err)
	}
	// Acks gather only within the part of the prefetch that no handler needs.
	sub.ch, sub.acks = ch, acks.New(ch.Raw, (s.prefetch-s.concurrency)/3)
	return sub, nil
}

// keep runs sub, and replaces it whenever it is lost, until the shift stops.
func (src *source) keep(s *shift, sub *subscription) {
	defer s.troubles.record(src, nil)
	pauses := tasks.Backoff(20*time.Millisecond, 2*time.Second)
	for {
		began := time.Now()
		err := sub.run()
		disconnected := !sub.ch.Session.Alive()
		if disconnected || time.Since(began) > time.Second {
			pauses.Reset()
		}
		for ; err != nil; disconnected = false {
			if s.stopping.Err() != nil {
				return
			}
			s.troubles.set(src, fmt.Errorf("not consuming from queue %q: %w", src.queue.Name(), err))
			if !disconnected { // the connection has pauses of its own
				_ = tasks.Sleep(s.stopping, pauses.NextBackOff()) // subscribing reports the end of stopping
			}
			sub, err = src.subscribe(s.stopping, s, true)
		}
		s.troubles.set(src, nil)
	}
}
