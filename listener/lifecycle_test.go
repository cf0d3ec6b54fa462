package listener_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/admin"
	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

func TestPauseAndResume(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	listeners, got := f.client.Listeners(), make(chan int, 5)
	f.listen(listener.Handle(jobs, func(ctx context.Context, n int) error {
		if got <- n; n == 2 {
			return listeners.Pause(ctx, "jobs")
		}
		return nil
	}, listener.Paused()))
	f.send(1, 2, 3)
	f.AwaitCount("jobs", 3)
	rig.Must(t, f.client.Health())

	rig.Must(t, listeners.Resume(t.Context(), "jobs"))
	rig.Equal(t, rig.Several(t, got, 2), []int{1, 2})
	f.AwaitCount("jobs", 1)
	f.AwaitConsumers("jobs", 0)

	for range 2 {
		rig.Must(t, listeners.Resume(t.Context(), "jobs"))
	}
	rig.Equal(t, rig.Next(t, got), 3)
	f.AwaitConsumers("jobs", 1)
	rig.Fails(t, listeners.Pause(t.Context(), "job"), nil, `"job"`, `"jobs"`)
	f.closeLeaving(0)
	rig.Fails(t, listeners.Resume(t.Context(), "jobs"), listener.ErrClosed)
	rig.Fails(t, f.client.Listen(t.Context(), listener.Handle(jobs, ignore)), listener.ErrClosed)
}

func TestIfOneListenerCannotStartNoneRuns(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	sole := declare.Queue("sole")
	f.another().listen(listener.Handle(sole, ignore, listener.Exclusive()))
	rig.Fails(t, f.client.Listen(t.Context(), listener.Handle(jobs, ignore), listener.Handle(sole, ignore)), nil, "sole")
	f.AwaitConsumers("jobs", 0)
	rig.Must(t, f.client.Health())
}

func TestAListenerThatCannotStartKeepsNoChannel(t *testing.T) {
	t.Parallel()
	f := setUp(t, func(cfg *springhare.Config) { cfg.URL += "?channel_max=8" })
	for range 20 {
		rig.Fails(t, f.client.Listen(t.Context(), listener.Handle(declare.Existing("missing"), ignore)), admin.ErrNotFound)
	}
	f.listen(listener.Handle(jobs, ignore))
}

func TestTheStopDeadlineReturnsAMessageWithItsTriesUnchanged(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handle func(context.Context) error
		cut    bool
	}{
		"in a handler":  {func(ctx context.Context) error { <-ctx.Done(); return listener.Permanent(ctx.Err()) }, true},
		"between tries": {func(context.Context) error { return listener.RetryAfter(errBoom, time.Minute) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t)
			f.declare(declare.Queue("letters").Bind(dead, "k"))
			started := make(chan struct{})
			f.listen(listener.Handle(jobs.DeadLetter(dead, "k"), func(ctx context.Context, _ int) error {
				close(started)
				return c.handle(ctx)
			}, listener.OrderBy(func(int) string { return "in place" })))
			f.send(1)
			rig.Next(t, started)

			if c.cut {
				rig.Fails(t, f.client.Close(within(t, 300*time.Millisecond)), context.DeadlineExceeded, "handlers were cancelled")
			}
			f.closeLeaving(1)
			rig.Equal(t, len(f.Take("jobs").Headers), 0)
			f.AwaitCount("letters", 0)
		})
	}
}

func TestStoppingFinishesASpringBatchThatHasBegun(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	got, release := make(chan string, 6), make(chan struct{})
	f.listen(listener.Handle(jobs, func(_ context.Context, s string) error {
		got <- s
		<-release
		return nil
	}))
	batch := converter.Join([]message.Message{{Body: []byte("a")}, {Body: []byte("b")}, {Body: []byte("c")}})
	f.send(batch, batch)
	rig.Next(t, got)

	closed := make(chan error)
	go func() { closed <- f.client.Close(t.Context()) }()
	f.AwaitConsumers("jobs", 0)
	close(release)
	rig.Must(t, rig.Next(t, closed))
	rig.Equal(t, len(got), 2)
	f.AwaitCount("jobs", 1)
}

func TestASingleActiveConsumerHandsOverInOrderWithNoOverlap(t *testing.T) {
	t.Parallel()
	for _, q := range []declare.QueueSpec{jobs.Classic(), jobs.Quorum()} {
		t.Run(q.Definition().Type(), func(t *testing.T) {
			t.Parallel()
			active := setUp(t)
			var running atomic.Int32
			got := make(chan int, 100)
			handle := func(ctx context.Context, n int) error {
				if running.Add(1) > 1 {
					t.Errorf("message %d overlaps another", n)
				}
				defer running.Add(-1)
				if n == 10 {
					// The standby would take over within these round trips, if it could.
					rig.Must(t, active.client.Listeners().Pause(ctx, "jobs"))
					active.send(50)
					active.send(51)
				}
				got <- n
				return nil
			}
			active.listen(listener.Handle(q.SingleActiveConsumer(), handle, listener.Prefetch(20)))
			active.another().listen(listener.Handle(q.SingleActiveConsumer(), handle))

			want, values := count(52)
			active.Publish("jobs", publishings(values[:50])...)
			all := rig.Several(t, got, 52)
			rig.Equal(t, without(all, 50, 51), want[:50])
		})
	}
}

func publishings(values []any) (all []amqp.Publishing) {
	for _, v := range values {
		m, _ := converter.Default().Encode(v)
		all = append(all, amqp.Publishing{Body: m.Body})
	}
	return all
}

func without(all []int, a, b int) (rest []int) {
	for _, n := range all {
		if n != a && n != b {
			rest = append(rest, n)
		}
	}
	return rest
}

func TestAnAckTimeoutCancelsTheHandlerAndConsumingResumes(t *testing.T) {
	f := setUp(t)
	passTimeout := f.ShortenAckTimeout()
	redelivered, cause := make(chan bool, 2), make(chan error, 1)
	f.listen(listener.Handle(jobs, func(ctx context.Context, m message.Message) error {
		if redelivered <- m.Origin.Redelivered; !m.Origin.Redelivered {
			<-ctx.Done()
			cause <- context.Cause(ctx)
		}
		return ctx.Err()
	}))
	f.send(1)
	rig.Equal(t, rig.Next(t, redelivered), false)
	passTimeout()

	rig.Fails(t, rig.Next(t, cause), nil, "timed out")
	rig.Equal(t, rig.Next(t, redelivered), true)
	f.Log.Await(t, "timed out")
	rig.Equal(t, f.Accepted(), 2)
}

func TestAListenerReturnsWithExactlyItsConsumersAfterCutsWhileRedeclaring(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	got := make(chan int, 100)
	var ls []listener.Listener
	for name := range strings.FieldsSeq("a b c d e f") {
		ls = append(ls, listener.Handle(declare.Queue(name).AutoDelete().Bind(orders, "#", "x", "y"), into(got, nil)))
	}
	f.listen(ls...)

	for round := 1; round <= 3; round++ {
		f.Cut()
		rig.Eventually(t, func() error {
			if strings.Count(f.Log.String(), `connected" connection=consuming`) <= 2*round {
				return errBoom
			}
			return nil
		})
	}
	rig.Eventually(t, f.client.Health)
	for name := range strings.FieldsSeq("a b c d e f") {
		f.AwaitConsumers(name, 1)
	}
	f.send(1)
	rig.Several(t, got, 6)
}

func TestExclusiveQueuesReturnWhileTheBrokerStillHoldsTheOldOnes(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	anonymous, named := declare.Anonymous().Bind(orders, "#"), declare.Queue("mine").Exclusive().Bind(orders, "#")
	fromAnonymous, fromNamed := make(chan int, 5), make(chan int, 5)
	f.listen(listener.Handle(anonymous, into(fromAnonymous, nil)), listener.Handle(named, into(fromNamed, nil)))
	before, err := f.client.Admin().QueueInfo(t.Context(), anonymous.Name())
	rig.Must(t, err)

	release := f.Abandon()
	rig.Unwell(t, f.client.Health, "RESOURCE_LOCKED")
	rig.Eventually(t, func() error {
		if after, err := f.client.Admin().QueueInfo(t.Context(), anonymous.Name()); err != nil || after.Name == before.Name || after.Consumers != 1 {
			return errBoom
		}
		return nil
	})
	f.send(1)
	rig.Equal(t, rig.Next(t, fromAnonymous), 1)

	release()
	rig.Eventually(t, f.client.Health)
	f.send(2)
	rig.Equal(t, rig.Next(t, fromNamed), 2)
	rig.Equal(t, rig.Next(t, fromAnonymous), 2)
}

func TestAConflictAfterAnOutageHoldsUpOnlyItsOwnListener(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	conflicted, fine := make(chan int, 5), make(chan int, 5)
	f.listen(
		listener.Handle(jobs.DeadLetter(dead, ""), into(conflicted, nil)),
		listener.Handle(declare.Queue("fine").Bind(orders, "#"), into(fine, nil)),
	)
	f.Refuse()
	f.DeleteQueue("jobs")
	f.Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare("jobs", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "other"})
		return err
	})
	f.Heal()

	f.send(1)
	rig.Equal(t, rig.Next(t, fine), 1)
	rig.Unwell(t, f.client.Health, `listener jobs: not consuming from queue "jobs": admin: declare queue "jobs": it exists with other settings`)
	rig.Fails(t, f.client.Health(), nil, "x-dead-letter-exchange", "'dead'", "'other'")

	f.DeleteQueue("jobs")
	rig.Eventually(t, f.client.Health)
	f.send(2)
	rig.Equal(t, rig.Next(t, conflicted), 2)
}

func TestADeletedQueueReturnsWithTheBindingsThatItHasNow(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	adm, got := f.client.Admin(), make(chan int, 5)
	f.listen(listener.Handle(jobs, into(got, nil)))
	rig.Must(t, adm.Unbind(t.Context(), jobs.Bindings()...))
	rig.Must(t, adm.Bind(t.Context(), declare.Binding{Source: "orders", Queue: "jobs", Key: "added"}))

	f.Do(func(ch *amqp.Channel) error { return ch.ExchangeDelete("orders", false, false) })
	f.DeleteQueue("jobs")
	f.AwaitConsumers("jobs", 1)
	rig.Must(t, f.client.Template().ConvertAndSend(t.Context(), "orders", "added", 1))
	rig.Equal(t, rig.Next(t, got), 1)
	rig.Fails(t, f.client.Template().ConvertAndSend(t.Context(), "orders", "order.placed", 2), nil, "no queue is bound")
}

// A quorum queue's channel holds acks back while many are unapplied, and forgets
// them if it closes meanwhile.
func TestABurstOfAcksJustBeforeStoppingIsNotForgotten(t *testing.T) {
	t.Parallel()
	const handlers = 200
	for _, q := range []declare.QueueSpec{declare.Queue("shared").Quorum(), declare.Queue("single").Quorum().SingleActiveConsumer()} {
		b := rig.New(t)
		client, started, finish := b.Open(), make(chan int, handlers), make(chan struct{})
		var others sync.WaitGroup
		others.Add(handlers - 1)
		rig.Must(t, client.Listen(t.Context(), listener.Handle(q, func(_ context.Context, n int) error {
			started <- n
			if <-finish; n == 0 {
				others.Wait() // so that theirs are acked one by one
			} else {
				others.Done()
			}
			return nil
		}, listener.Concurrency(handlers), listener.Prefetch(handlers))))
		for n := range handlers {
			client.Template().SendAsync(t.Context(), "", q.Name(), n)
		}
		rig.Several(t, started, handlers)

		time.AfterFunc(100*time.Millisecond, func() { close(finish) }) // once stopping has begun, as a rule
		rig.Must(t, client.Close(t.Context()))

		// What was forgotten would come before this.
		next := b.Open()
		rig.Must(t, next.Listen(t.Context(), listener.Handle(q, into(started, nil))))
		rig.Must(t, next.Template().ConvertAndSend(t.Context(), "", q.Name(), handlers))
		rig.Equal(t, rig.Next(t, started), handlers)
	}
}
