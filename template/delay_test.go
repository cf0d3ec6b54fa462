package template_test

import (
	"context"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/admin"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func (f fixture) collect(t *testing.T, q declare.QueueSpec) <-chan message.Message {
	t.Helper()
	arrived := make(chan message.Message, 1000)
	rig.Must(t, f.client.Listen(t.Context(), listener.Handle(q, func(_ context.Context, m message.Message) error {
		arrived <- m
		return nil
	})))
	return arrived
}

func TestADelayedMessageIsNeverEarlyAndArrivesAsItWasSent(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	arrived := f.collect(t, jobs)
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", "now", template.Delay(-time.Second)))
	rig.Next(t, arrived)
	_, declared := f.Inspect("springhare.delay.recent")
	rig.Equal(t, declared, false)

	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "orders", "order.overtaken", "long", template.Delay(time.Minute)))
	for _, c := range []struct {
		exchange, key string
		delay         time.Duration
	}{{"orders", "order.due", 310 * time.Millisecond}, {"", "jobs", time.Millisecond}, {"", "jobs", 70 * time.Millisecond}} {
		sent := message.Message{ID: "id", Body: []byte("short"), Priority: 9, Headers: message.Headers{"tenant": "acme"}}
		began := time.Now()
		rig.Must(t, f.tmpl.Send(t.Context(), c.exchange, c.key, sent, template.Delay(c.delay)))

		got := rig.Next(t, arrived)
		if waited := time.Since(began); waited < c.delay {
			t.Errorf("a delay of %v took %v", c.delay, waited)
		}
		sent.Origin = message.Origin{Exchange: c.exchange, Key: c.key, Queue: "jobs", Attempt: 1}
		rig.Equal(t, got, sent)
	}
}

func TestADelayedMessageCanBeDelayedAgain(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	m := message.Message{Body: []byte("again")}
	for range 3 {
		rig.Must(t, f.tmpl.Send(t.Context(), "orders", "order.due", m, template.Delay(20*time.Millisecond)))
		m = f.Take("jobs") // with the broker's headers, as another client would forward it
	}
	rig.Equal(t, string(m.Body), "again")
}

func TestADelayOfAYearPassesInVirtualTime(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	clock := f.Bundled()
	const year = 365 * 24 * time.Hour
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "orders", "order.renew", "x", template.Delay(year)))

	clock.Advance(year - time.Minute)
	f.AwaitCount("jobs", 0)
	clock.Advance(time.Minute + time.Second)
	f.AwaitCount("jobs", 1)
}

func TestADelaySurvivesTheSenderAndABrokerRestart(t *testing.T) {
	f := setUp(t)
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "orders", "order.due", "x", template.Delay(1500*time.Millisecond)))
	rig.Must(t, f.client.Close(t.Context()))
	f.Restart()
	rig.Equal(t, string(f.Take("jobs").Body), "x")
}

func TestMessagesThatAreUnroutableWhenDueHoldUpNoOther(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	delay := template.Delay(15 * time.Millisecond)
	rig.Must(t, template.SendAll(t.Context(), f.tmpl, "orders", "nobody", numbers(100), delay).Err())
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "orders", "order.due", "wanted", delay))

	rig.Equal(t, string(f.Take("jobs").Body), "wanted")
	f.AwaitCount("springhare.delay.recent", 101)
}

func TestADelayedSendToNothingIsRefused(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	delay := template.Delay(time.Millisecond)
	rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "missing", "", 1, delay), admin.ErrNotFound)
	rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "", "missing", 1, delay), template.ErrUnroutable)
	rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", 1, delay, template.Expiration(time.Hour)), template.ErrNotSent, "expiration")
}

func TestADelayFindsAnExclusiveQueueAgainAfterAReconnect(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	arrived := f.collect(t, declare.Queue("mine").Exclusive())
	f.Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare("theirs", true, false, false, false, nil)
		return err
	})
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "theirs", "x", template.Delay(time.Hour)))
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "mine", "x", template.Delay(time.Hour)))
	f.DeleteQueue("theirs")
	f.Refuse()
	rig.Unwell(t, f.client.Health, "listener mine")
	f.Heal()
	rig.Eventually(t, f.client.Health)

	// This is how the message leaves the last delay queue.
	due := message.Message{Headers: message.Headers{"springhare-delay-queue": "mine"}}
	rig.Must(t, f.tmpl.Send(t.Context(), "springhare.delay.due", "mine", due))
	rig.Next(t, arrived)
}

func TestADelayFindsATargetThatWasDeclaredAnew(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	for range 2 {
		rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "orders", "order.due", 1, template.Delay(time.Millisecond)))
		f.Take("jobs")
		rig.Must(t, f.client.Admin().DeleteExchange(t.Context(), "orders"))
		rig.Must(t, f.client.Admin().Declare(t.Context(), jobs))
	}
}

func TestADelayQueueIsDeclaredAgainAfterItsOwnDeletionOnly(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	const recent = "springhare.delay.recent"
	afterDeleting := func(queue string) (declared bool) {
		_, err := f.client.Admin().DeleteQueue(t.Context(), queue)
		rig.Must(t, err)
		rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", "later", template.Delay(time.Minute)))
		_, declared = f.Inspect(recent)
		return declared
	}
	rig.Must(t, f.client.Admin().Declare(t.Context(), declare.Queue("other")))
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", "later", template.Delay(time.Minute)))
	rig.Equal(t, afterDeleting(recent), true)

	f.DeleteQueue(recent) // behind the client's back, to see whether it declares
	rig.Equal(t, afterDeleting("other"), false)
}
