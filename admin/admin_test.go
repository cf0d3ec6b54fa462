package admin_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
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

func TestMain(m *testing.M) { rig.Main(m) }

var (
	orders = declare.Topic("orders")
	jobs   = declare.Queue("jobs").Bind(orders, "a", "b")
)

func TestDeclaredRoutesLeadWhereTheySay(t *testing.T) {
	t.Parallel()
	b := rig.New(t)
	client := b.Open()
	backup, byHeader := declare.Fanout("backup").Internal(), declare.Headers("by-header")
	front := declare.Direct("front").Alternate(backup)
	rig.Must(t, client.Admin().Declare(t.Context(),
		declare.Queue("unmatched").Bind(backup),
		declare.Queue("topic").Bind(orders.Bind(front, "order.eu"), "*.eu").Bind(declare.Topic("amq.topic"), "#"),
		declare.Queue("all").BindHeaders(byHeader, declare.All(map[string]any{"n": 1, "x-tenant": "acme"})),
		declare.Queue("any").BindHeaders(byHeader, declare.Any(map[string]any{"n": 1, "m": 2})),
	))

	for _, c := range []struct {
		exchange, key string
		headers       message.Headers
	}{
		{"front", "order.eu", nil}, {"amq.topic", "x", nil}, {"front", "other", nil},
		{"by-header", "", message.Headers{"n": 1, "x-tenant": "acme"}}, {"by-header", "", message.Headers{"n": 1}},
	} {
		rig.Must(t, client.Template().Send(t.Context(), c.exchange, c.key, message.Message{Headers: c.headers}))
	}
	for queue, want := range map[string]int{"topic": 2, "unmatched": 1, "all": 1, "any": 2} {
		b.AwaitCount(queue, want)
	}
}

func TestEachQueueSettingReachesTheBroker(t *testing.T) {
	t.Parallel()
	b := rig.New(t)
	adm := b.Open().Admin()
	const month = 30 * 24 * time.Hour
	type setting struct {
		spec declare.QueueSpec
		args amqp.Table
	}
	settings := []setting{
		{
			declare.Queue("classic").Classic().Lazy().MaxPriority(5).MessageTTL(month).Expires(time.Hour).MaxLength(10).MaxBytes(1<<40).
				Overflow(declare.RejectPublishDeadLetter).DeadLetter(orders, "dead").SingleActiveConsumer().Arg("x-custom", []string{"v"}),
			amqp.Table{
				"x-queue-type": "classic", "x-queue-mode": "lazy", "x-max-priority": 5, "x-message-ttl": month.Milliseconds(), "x-expires": 3_600_000,
				"x-max-length": 10, "x-max-length-bytes": int64(1 << 40), "x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": "orders",
				"x-dead-letter-routing-key": "dead", "x-single-active-consumer": true,
			},
		},
		{
			declare.Queue("quorum").Quorum().DeliveryLimit(5).DeadLetter(orders, "").DeadLetterAtLeastOnce().Overflow(declare.RejectPublish),
			amqp.Table{
				"x-queue-type": "quorum", "x-delivery-limit": 5, "x-dead-letter-exchange": "orders",
				"x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish",
			},
		},
	}
	if rig.Real() {
		settings = append(settings, setting{declare.Queue("stream").Stream().MaxAge(time.Minute), amqp.Table{"x-queue-type": "stream", "x-max-age": "60s"}})
	}
	for _, s := range settings {
		rig.Must(t, adm.Declare(t.Context(), s.spec))
		b.Do(func(ch *amqp.Channel) error { // the broker refuses other arguments than it has
			_, err := ch.QueueDeclare(s.spec.Name(), true, false, false, false, s.args)
			return err
		})
	}
}

func TestAConflictNamesTheObjectTheArgumentAndBothValues(t *testing.T) {
	t.Parallel()
	adm := rig.New(t).Open().Admin()
	rig.Must(t, adm.Declare(t.Context(), jobs.MaxLength(10)))
	rig.Fails(t, adm.Declare(t.Context(), jobs.MaxLength(20)), admin.ErrConflict, `queue "jobs"`, "x-max-length", "10", "20")
	rig.Fails(t, adm.Declare(t.Context(), declare.Fanout("orders")), admin.ErrConflict, `exchange "orders"`, "'fanout'", "'topic'")
	rig.Must(t, adm.Declare(t.Context(), declare.Existing("jobs").Bind(declare.Topic("orders").Existing(), "c")))
}

func TestAMissingThingIsErrNotFound(t *testing.T) {
	t.Parallel()
	b := rig.New(t)
	adm, ctx := b.Open().Admin(), t.Context()
	_, inspect := adm.QueueInfo(ctx, "missing")
	_, purge := adm.Purge(ctx, "missing")
	_, remove := adm.DeleteQueue(ctx, "missing")
	for _, err := range []error{
		inspect, purge, remove, adm.DeleteExchange(ctx, "missing"), adm.Declare(ctx, declare.Existing("missing")),
		adm.Bind(ctx, declare.Binding{Source: "amq.topic", Queue: "missing"}),
	} {
		rig.Fails(t, err, admin.ErrNotFound, "missing")
	}
	rig.Equal(t, strings.Contains(b.Log.String(), "disconnected"), false)
}

func TestBadInputNeverReachesTheBroker(t *testing.T) {
	t.Parallel()
	b := rig.New(t)
	adm, ctx := b.Open().Admin(), t.Context()
	_, err := adm.Purge(ctx, "") // which the broker would take for the queue last declared
	rig.Fails(t, err, nil, "no name")
	_, err = adm.QueueInfo(ctx, strings.Repeat("x", 256))
	rig.Fails(t, err, nil, "255")
	rig.Fails(t, adm.Declare(ctx, jobs, declare.Queue("q").Arg("x-odd", make(chan int))), nil, `queue "q"`, `"x-odd"`)
	rig.Fails(t, adm.DeleteExchange(ctx, "orders", admin.IfEmpty()), nil, "use IfUnused")
	_, declared := b.Inspect("jobs")
	rig.Equal(t, declared, false)
}

func TestPurgeAndConditionalDeletes(t *testing.T) {
	t.Parallel()
	for _, q := range []declare.QueueSpec{jobs.Classic(), jobs.Quorum()} {
		t.Run(q.Definition().Type(), func(t *testing.T) {
			t.Parallel()
			b := rig.New(t)
			client, ctx := b.Open(), t.Context()
			adm := client.Admin()
			rig.Must(t, client.Listen(ctx, listener.Handle(q, func(context.Context, int) error { return nil })))
			_, err := adm.DeleteQueue(ctx, "jobs", admin.IfUnused())
			rig.Fails(t, err, admin.ErrInUse)
			rig.Fails(t, adm.DeleteExchange(ctx, "orders", admin.IfUnused()), admin.ErrInUse)

			rig.Must(t, client.Listeners().Pause(ctx, "jobs"))
			b.AwaitConsumers("jobs", 0)
			rig.Must(t, template.SendAll(ctx, client.Template(), "orders", "a", []int{1, 2}).Err())
			info, err := adm.QueueInfo(ctx, "jobs")
			rig.Must(t, err)
			rig.Equal(t, info, admin.QueueInfo{Name: "jobs", Messages: 2})
			_, err = adm.DeleteQueue(ctx, "jobs", admin.IfEmpty())
			rig.Fails(t, err, admin.ErrInUse)

			purged, err := adm.Purge(ctx, "jobs")
			rig.Equal(t, fmt.Sprint(purged, err), "2 <nil>")
			_, err = adm.DeleteQueue(ctx, "jobs", admin.IfEmpty(), admin.IfUnused())
			rig.Must(t, errors.Join(err, adm.DeleteExchange(ctx, "orders", admin.IfUnused())))
			rig.Equal(t, strings.Contains(b.Log.String(), "disconnected"), false)
		})
	}
}

func TestAStreamRefusesAPurgeWithoutCostingTheConnection(t *testing.T) {
	t.Parallel()
	rig.NeedsRabbitMQ(t)
	b := rig.New(t)
	adm := b.Open().Admin()
	rig.Must(t, adm.Declare(t.Context(), jobs.Stream()))
	_, err := adm.Purge(t.Context(), "jobs")
	rig.Fails(t, err, nil, "stream")
	rig.Must(t, adm.Declare(t.Context(), orders))
	rig.Equal(t, strings.Contains(b.Log.String(), "disconnected"), false)
}

func TestPurgesOfSomeoneElsesQueueOutliveTheirConnection(t *testing.T) {
	t.Parallel()
	b := rig.New(t)
	rig.Must(t, b.Open().Admin().Declare(t.Context(), jobs))
	adm := b.Open().Admin()
	for range 2 {
		for range 3 {
			b.Publish("jobs", amqp.Publishing{})
			b.AwaitCount("jobs", 1)
			purged, err := adm.Purge(t.Context(), "jobs")
			rig.Must(t, err)
			rig.Equal(t, purged, 1)
		}
		b.Cut()
	}
}

func TestPurgesShareAConnectionThatThenCloses(t *testing.T) {
	t.Parallel()
	b := rig.New(t)
	broker := b.Bundled()
	rig.Must(t, b.Open().Admin().Declare(t.Context(), jobs))
	adm, accepted := b.Open().Admin(), b.Accepted()
	const purges = 50
	for range purges {
		_, err := adm.Purge(t.Context(), "jobs")
		rig.Must(t, err)
	}
	rig.Equal(t, b.Accepted()-accepted < purges, true)
	broker.Wait(t, "only the clients' own connections", func() bool { return len(broker.Connections()) == 4 })
}

func TestInitializeCanBeTriedAgain(t *testing.T) {
	t.Parallel()
	b := rig.New(t)
	adm := b.Open().Admin()
	rig.Must(t, adm.Register(jobs))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	rig.Fails(t, adm.Initialize(ended), context.Canceled)
	rig.Must(t, adm.Initialize(t.Context()))
	b.AwaitCount("jobs", 0)
}

func TestAReconnectRestoresWhatWasDeclaredAndNotWhatWasRemoved(t *testing.T) {
	t.Parallel()
	b := rig.New(t)
	client, ctx := b.Open(), t.Context()
	adm, tmpl := client.Admin(), client.Template()
	rig.Must(t, adm.Declare(ctx, jobs.Bind(declare.Fanout("gone")), declare.Queue("deleted").Bind(orders, "c")))
	_, err := adm.DeleteQueue(ctx, "deleted")
	rig.Must(t, errors.Join(err, adm.DeleteExchange(ctx, "gone"), adm.Unbind(ctx, jobs.Bindings()[1])))

	b.Refuse()
	b.DeleteQueue("jobs")
	b.Do(func(ch *amqp.Channel) error { return ch.ExchangeDelete("orders", false, false) })
	b.Heal()

	b.AwaitCount("jobs", 0)
	rig.Eventually(t, func() error { return tmpl.ConvertAndSend(ctx, "orders", "a", 1) })
	rig.Fails(t, tmpl.ConvertAndSend(ctx, "orders", "b", 1), template.ErrUnroutable)
	rig.Fails(t, tmpl.ConvertAndSend(ctx, "orders", "c", 1), template.ErrUnroutable)
	rig.Fails(t, tmpl.ConvertAndSend(ctx, "gone", "", 1), admin.ErrNotFound)
	rig.Eventually(t, client.Health)

	declared, err := declare.Collect(adm.Declared()...)
	rig.Must(t, err)
	rig.Equal(t, declared.Bindings, jobs.Bindings()[:1])
}

func TestAnAnonymousQueueHasOneNameAConnection(t *testing.T) {
	t.Parallel()
	b := rig.New(t)
	adm, ctx := b.Open().Admin(), t.Context()
	mine := declare.Anonymous().Bind(orders, "a")
	name := func() string {
		rig.Must(t, adm.Declare(ctx, mine))
		info, err := adm.QueueInfo(ctx, mine.Name())
		rig.Must(t, err)
		return info.Name
	}
	first := name()
	rig.Contains(t, first, "amq.gen-")
	rig.Equal(t, name(), first)
	b.Cut()
	second := name()
	rig.Equal(t, second == first, false)

	_, err := adm.DeleteQueue(ctx, second, admin.IfEmpty())
	rig.Must(t, err)
	rig.Equal(t, len(adm.Declared()), 1)
}

func TestManyGoroutinesGetTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	client := rig.New(t).Open()
	adm, ctx := client.Admin(), t.Context()
	var callers sync.WaitGroup
	for n := range 40 {
		callers.Go(func() {
			name := fmt.Sprint("q", n)
			_, missing := adm.QueueInfo(ctx, name)
			declared := adm.Declare(ctx, declare.Queue(name).Bind(orders, name))
			sent := template.SendAll(ctx, client.Template(), "orders", name, make([]int, n)).Err()
			deleted, err := adm.DeleteQueue(ctx, name)
			if err = errors.Join(declared, sent, err); err != nil || deleted != n || !errors.Is(missing, admin.ErrNotFound) {
				t.Errorf("%s: deleted %d, %v, after %v", name, deleted, err, missing)
			}
		})
	}
	callers.Wait()
}
