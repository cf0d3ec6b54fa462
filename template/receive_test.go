package template_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/admin"
	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func TestReceiveWithAndWithoutWaiting(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	_, err := f.tmpl.Receive(t.Context(), jobs)
	rig.Fails(t, err, template.ErrEmpty)
	_, err = f.tmpl.Receive(t.Context(), jobs, template.Wait(20*time.Millisecond))
	rig.Fails(t, err, template.ErrEmpty)
	_, err = f.tmpl.Receive(t.Context(), declare.Existing("missing"))
	rig.Fails(t, err, admin.ErrNotFound)

	received := make(chan Order)
	go func() {
		o, _ := template.ReceiveAndConvert[Order](t.Context(), f.tmpl, jobs, template.Wait(rig.Patience))
		received <- o
	}()
	f.AwaitConsumers("jobs", 1)
	rig.Must(t, template.SendAll(t.Context(), f.tmpl, "", "jobs", []Order{{1}, {2}}).Err())
	rig.Equal(t, rig.Next(t, received), Order{1})

	m, err := f.tmpl.Receive(t.Context(), jobs)
	rig.Must(t, err)
	rig.Equal(t, m.Origin, message.Origin{Key: "jobs", Queue: "jobs", Attempt: 1})
	rig.Must(t, f.client.Close(t.Context()))
	f.AwaitCount("jobs", 0)
}

func TestWaitingOnAnAnonymousQueueDoesNotDeleteIt(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	mine := declare.Anonymous().Bind(orders, "news")
	rig.Must(t, f.client.Admin().Declare(t.Context(), mine))
	_, err := f.tmpl.Receive(t.Context(), mine, template.Wait(30*time.Millisecond))
	rig.Fails(t, err, template.ErrEmpty)

	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "orders", "news", "hello"))
	got, err := template.ReceiveAndConvert[string](t.Context(), f.tmpl, mine, template.Wait(rig.Patience))
	rig.Must(t, err)
	rig.Equal(t, got, "hello")
}

func TestAReceivedMessageThatCannotBeDecodedIsParked(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.Publish("jobs", amqp.Publishing{Body: []byte("{broken")})
	_, err := template.ReceiveAndConvert[Order](t.Context(), f.tmpl, jobs)
	rig.Fails(t, err, nil, "parked")
	rig.Equal(t, string(f.Take("jobs.parked").Body), "{broken")
}

func TestNoNumberOfFailedCallbacksLosesAMessage(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	quorum := declare.Queue("quorum").Quorum()
	rig.Must(t, f.client.Admin().Declare(t.Context(), quorum))
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "quorum", Order{1}))

	func() {
		defer func() { rig.Equal(t, recover(), "boom") }()
		_ = template.ReceiveAndHandle(t.Context(), f.tmpl, quorum, func(context.Context, Order) error { panic("boom") })
	}()
	errBusy, failures := errors.New("busy"), 1
	for ; ; failures++ {
		err := template.ReceiveAndHandle(t.Context(), f.tmpl, quorum, func(context.Context, Order) error { return errBusy }, template.Wait(rig.Patience))
		if !errors.Is(err, errBusy) {
			rig.Fails(t, err, nil, "parked", "delivery limit")
			break
		}
	}
	rig.Equal(t, failures, 18)
	rig.Equal(t, string(f.Take("quorum.parked").Body), `{"ID":1}`)
}

func TestAMessageNearItsLimitIsHeldWhileItCannotBeParked(t *testing.T) {
	t.Parallel()
	b, limited := rig.NewWithUser(t, "secret", "^$")
	owner := setUpOn(t, b)
	quorum := declare.Queue("quorum").Quorum().DeliveryLimit(2)
	rig.Must(t, owner.client.Admin().Declare(t.Context(), quorum))
	b.Publish("quorum", amqp.Publishing{Body: []byte("precious")})

	tmpl := b.Open(func(cfg *springhare.Config) { cfg.URL = limited.String() }).Template()
	for _, want := range []string{"busy", "busy", "held until it can be parked"} {
		busy := func(context.Context, string) error { return errors.New("busy") }
		rig.Fails(t, template.ReceiveAndHandle(t.Context(), tmpl, quorum, busy, template.Wait(math.MaxInt64)), nil, want)
	}
	rig.Must(t, owner.client.Admin().Declare(t.Context(), quorum.Parked()))
	rig.Equal(t, string(b.Take("quorum.parked").Body), "precious")
}

func TestABatchIsReceivedOnePartAtATime(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	batch := converter.Join([]message.Message{{Body: []byte("a"), ID: "batch"}, {Body: []byte("b")}, {Body: []byte("c")}})
	rig.Must(t, f.tmpl.Send(t.Context(), "orders", "order.placed", batch))

	var bodies strings.Builder
	for part := 1; part <= 3; part++ {
		m, err := f.tmpl.Receive(t.Context(), jobs)
		rig.Must(t, err)
		rig.Equal(t, m.Origin, message.Origin{Exchange: "orders", Key: "order.placed", Queue: "jobs", Attempt: 1, Part: part})
		bodies.Write(m.Body)
	}
	rig.Equal(t, bodies.String(), "abc")
}

func TestChangingOnePartOfABatchLeavesTheOthersAlone(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	batch := converter.Join([]message.Message{{Body: []byte("a"), Headers: message.Headers{"tenant": "x"}}, {Body: []byte("b")}})
	rig.Must(t, f.tmpl.Send(t.Context(), "", "jobs", batch))
	rig.Must(t, template.ReceiveAndHandle(t.Context(), f.tmpl, jobs, func(_ context.Context, m message.Message) error {
		clear(m.Headers)
		return nil
	}))
	rig.Equal(t, f.Take("jobs").Headers["tenant"], any("x"))
}
