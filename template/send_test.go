package template_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/admin"
	"github.com/springhare/springhare/brokertest"
	"github.com/springhare/springhare/connection"
	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func TestMain(m *testing.M) { rig.Main(m) }

type Order struct{ ID int }

var (
	orders = declare.Topic("orders")
	jobs   = declare.Queue("jobs").Bind(orders, "order.#")
)

type fixture struct {
	*rig.Broker
	client *springhare.Client
	tmpl   *template.Template
}

// setUp opens a client and declares jobs.
func setUp(t *testing.T, changes ...func(*springhare.Config)) fixture {
	t.Helper()
	return setUpOn(t, rig.New(t), changes...)
}

func setUpOn(t *testing.T, b *rig.Broker, changes ...func(*springhare.Config)) fixture {
	t.Helper()
	client := b.Open(changes...)
	rig.Must(t, client.Admin().Declare(t.Context(), jobs))
	return fixture{b, client, client.Template()}
}

// warm opens the publishing channel, for a test that then holds the broker's answers.
func (f fixture) warm(t *testing.T) {
	t.Helper()
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "orders", "order.warm", "warm"))
	f.Take("jobs")
}

func configured(cfg template.Config) func(*springhare.Config) {
	return func(c *springhare.Config) { c.Template = cfg }
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func numbers(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = strconv.Itoa(i)
	}
	return all
}

// firstArrivals returns the bodies without their repeats.
func firstArrivals(messages []message.Message) (bodies []string) {
	seen := map[string]bool{}
	for _, m := range messages {
		if body := string(m.Body); !seen[body] {
			bodies, seen[body] = append(bodies, body), true
		}
	}
	return bodies
}

func TestOptionsSetTheMessagesProperties(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	shared := message.Headers{"region": "eu"}
	route := f.tmpl.To("orders", "order.placed", template.Type("order"), template.Priority(1))

	rig.Must(t, route.Send(t.Context(), message.Message{Body: []byte("x"), Headers: shared},
		template.ID("id-1"), template.CorrelationID("c-1"), template.Header("tenant", "acme"), template.Priority(7),
		template.Expiration(time.Hour), template.Transient(), template.ReplyTo("answers"),
		template.PostProcess(func(m *message.Message) error {
			m.AppID = "shop/" + m.ID
			return nil
		})))

	rig.Equal(t, f.Take("jobs"), message.Message{
		Body: []byte("x"), ID: "id-1", CorrelationID: "c-1", ReplyTo: "answers", Type: "order", AppID: "shop/id-1",
		Headers: message.Headers{"region": "eu", "tenant": "acme"}, Priority: 7, Expiration: time.Hour, Transient: true,
		Origin: message.Origin{Exchange: "orders", Key: "order.placed", Queue: "jobs", Attempt: 1},
	})
	rig.Equal(t, shared, message.Headers{"region": "eu"})

	rig.Must(t, route.ConvertAndSend(t.Context(), "text", template.Converter(converter.JSON())))
	rig.Equal(t, string(f.Take("jobs").Body), `"text"`)
}

func TestHeadersArriveWithTheirValue(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	type colour string
	at, seven := time.Unix(1_700_000_000, 0), 7

	rig.Must(t, f.tmpl.Send(t.Context(), "", "jobs", message.Message{Headers: message.Headers{
		"strings": []string{"a", "b"}, "nested": map[string]any{"m": map[string]int{"n": 1}}, "uint64": uint64(math.MaxInt64),
		"duration": 1500 * time.Millisecond, "int": 1 << 40, "named": colour("red"), "pointer": &seven, "nil": (*int)(nil),
		"time": at, "bytes": []byte{0, 255}, "text": netip.MustParseAddr("::1"),
		"float": 2.5, "small": int8(-3), "bool": true,
	}}))

	rig.Equal(t, f.Take("jobs").Headers, message.Headers{
		"strings": []any{"a", "b"}, "nested": map[string]any{"m": map[string]any{"n": int64(1)}}, "uint64": int64(math.MaxInt64),
		"duration": "1.5s", "int": int64(1 << 40), "named": "red", "pointer": int64(7), "nil": nil,
		"time": at, "bytes": []byte{0, 255}, "text": "::1",
		"float": 2.5, "small": int8(-3), "bool": true,
	})
}

func TestABadSendIsNotSentAndNamesTheCause(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	long := strings.Repeat("x", 256)
	cyclic := map[string]any{}
	cyclic["self"] = cyclic

	for want, opt := range map[string]template.SendOption{
		`header "nan"`:             template.Header("nan", math.NaN()),
		`header "huge": 18446744`:  template.Header("huge", uint64(math.MaxUint64)),
		`header "chan"`:            template.Header("chan", []any{make(chan int)}),
		`header "loop": nested`:    template.Header("loop", cyclic),
		`header "many": 9000`:      template.Header("many", make([]bool, 9000)),
		`header "price"`:           template.Header("price", []any{message.Decimal{}}),
		"x-stream-filter-value":    template.Header("x-stream-filter-value", 1),
		`header "CC"`:              template.Header("CC", "one"),
		"the name has 256 bytes":   template.Header(long, 1),
		"the headers take":         template.Header("big", strings.Repeat("x", 70_000)),
		"the id has 256 bytes":     template.ID(long),
		"ID is empty":              template.ID(""),
		"Priority(256)":            template.Priority(256),
		"Expiration(-1s)":          template.Expiration(-time.Second),
		"up to ten years":          template.Expiration(11 * 365 * 24 * time.Hour),
		"only SendAndReceive":      template.ReplyTo("amq.rabbitmq.reply-to"),
		"366 days at most":         template.Delay(367 * 24 * time.Hour),
		"Converter(nil)":           template.Converter(nil),
		"the post-processor's say": template.PostProcess(func(*message.Message) error { return errors.New("the post-processor's say") }),
	} {
		rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", 1, opt), template.ErrNotSent, want)
	}
	rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "", long, 1), template.ErrNotSent, "the key has 256 bytes")
	rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "orders\n", "", 1), template.ErrNotSent, "line break")
	rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "", "\xff", 1, template.Delay(time.Second)), template.ErrNotSent, "UTF-8")
	rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "orders", "", 1, template.Delay(time.Second), template.Header("CC", []string{"a"})), template.ErrNotSent, "CC")
	_, err := f.tmpl.SendAndReceive(t.Context(), "", "jobs", message.Message{UserID: "mallory"})
	rig.Fails(t, err, template.ErrNotSent, "mallory")
	rig.Fails(t, f.tmpl.ConvertAndSend(within(t, 0), "", "jobs", 1), template.ErrNotSent, "deadline")

	f.warm(t)
	f.AwaitCount("jobs", 0)
	rig.Equal(t, f.Accepted(), 2)
}

func TestAllowUnroutableAcceptsAnEventWithNoSubscriber(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "orders", "nobody", 1, template.AllowUnroutable()))
	rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "missing", "", 1, template.AllowUnroutable()), admin.ErrNotFound)
}

func TestEachOfManySendsGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	picky := declare.Headers("picky")
	rig.Must(t, f.client.Admin().Declare(t.Context(), jobs.BindHeaders(picky, declare.All(map[string]any{"wanted": true}))))

	// Only a header tells these apart, and a returned message has no sequence number.
	twins := make([]message.Message, 60)
	for i := range twins {
		twins[i] = message.Message{ID: "same", Body: []byte("same"), Headers: message.Headers{"wanted": i%3 == 0}}
	}
	results := template.SendAll(t.Context(), f.tmpl, "picky", "", twins)

	for i, err := range results {
		if (i%3 == 0) != (err == nil) || err != nil && !errors.Is(err, template.ErrUnroutable) {
			t.Errorf("send %d = %v", i, err)
		}
	}
	rig.Fails(t, results.Err(), template.ErrUnroutable, "40 of 60", "index 1")
	f.AwaitCount("jobs", 20)
}

func TestSendsKeepTheirOrderAcrossLostConnections(t *testing.T) {
	t.Parallel()
	passOn := func(next template.Sender) template.Sender { return next }
	for name, cfg := range map[string]template.Config{"plain": {}, "with middleware": {Middleware: []template.Middleware{passOn}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, configured(cfg))
			var sent []*template.Confirmation
			for i, body := range numbers(1500) {
				if i%400 == 399 {
					f.Cut()
				}
				sent = append(sent, f.tmpl.SendAsync(t.Context(), "orders", "order.placed", body))
			}
			for _, c := range sent {
				rig.Must(t, c.Wait())
			}
			rig.Equal(t, firstArrivals(f.Drain("jobs")), numbers(1500))
		})
	}
}

func TestSendsWhoseConfirmsWereLostAreNeverNacked(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	rig.Must(t, f.client.Admin().Declare(t.Context(), declare.Queue("full").MaxLength(0).Overflow(declare.RejectPublish)))
	f.warm(t)

	f.HoldAnswers()
	impatient, giveUp := context.WithCancel(t.Context())
	unknown := f.tmpl.SendAsync(impatient, "", "jobs", "unknown")
	repeated := f.tmpl.SendAsync(t.Context(), "", "jobs", "repeated")
	f.AwaitCount("jobs", 2)
	giveUp()
	rig.Fails(t, unknown.Wait(), template.ErrUnconfirmed)
	rig.Fails(t, unknown.Wait(), context.Canceled)
	f.Cut()

	rig.Must(t, repeated.Wait())
	nacked, after := f.tmpl.SendAsync(t.Context(), "", "full", 1), f.tmpl.SendAsync(t.Context(), "", "jobs", "after")
	rig.Fails(t, nacked.Wait(), template.ErrNacked)
	rig.Must(t, after.Wait())
	f.AwaitCount("jobs", 4)
}

func TestASendDuringAnOutageIsNotSentAndSaysWhy(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.Refuse()
	rig.Unwell(t, f.client.Health, "publishing connection")
	rig.Fails(t, f.tmpl.ConvertAndSend(within(t, 50*time.Millisecond), "", "jobs", "late"), template.ErrNotSent, "not connected")

	patient := f.tmpl.SendAsync(t.Context(), "", "jobs", "patient")
	f.Heal()
	rig.Must(t, patient.Wait())
	rig.Equal(t, firstArrivals(f.Drain("jobs")), []string{"patient"})
}

func TestAnExchangeDeletedByAnotherFailsOnlyItsOwnSends(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.warm(t)
	f.Do(func(ch *amqp.Channel) error { return ch.ExchangeDelete("orders", false, false) })

	var good []*template.Confirmation
	var bad *template.Confirmation
	for i, body := range numbers(40) {
		if i == 20 {
			bad = f.tmpl.SendAsync(t.Context(), "orders", "order.placed", "bad")
		}
		good = append(good, f.tmpl.SendAsync(t.Context(), "", "jobs", body))
	}

	refusal, _ := errors.AsType[*connection.BrokerError](bad.Wait())
	if refusal == nil || refusal.Code != 404 || errors.Is(bad.Wait(), template.ErrUnconfirmed) {
		t.Fatalf("the send to the deleted exchange = %v, want the broker's 404", bad.Wait())
	}
	for _, c := range good {
		rig.Must(t, c.Wait())
	}
	rig.Equal(t, firstArrivals(f.Drain("jobs")), numbers(40))
}

func TestASendToAnExchangeThatTheAdminHasEndedNeverLeaves(t *testing.T) {
	t.Parallel()
	brief := declare.Fanout("brief").AutoDelete()
	last := declare.Queue("last").Bind(brief)
	for name, end := range map[string]func(context.Context, *admin.Admin) error{
		"deleted": func(ctx context.Context, a *admin.Admin) error { return a.DeleteExchange(ctx, "brief") },
		"unbound": func(ctx context.Context, a *admin.Admin) error { return a.Unbind(ctx, last.Bindings()...) },
		"its queue deleted": func(ctx context.Context, a *admin.Admin) error {
			_, err := a.DeleteQueue(ctx, "last")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t)
			rig.Must(t, f.client.Admin().Declare(t.Context(), last))
			rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "brief", "", 1))
			rig.Must(t, end(t.Context(), f.client.Admin()))

			f.HoldAnswers() // a send that had left would be unconfirmed
			rig.Fails(t, f.tmpl.ConvertAndSend(within(t, 50*time.Millisecond), "brief", "", 2), template.ErrNotSent)
			f.Heal()
			rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "brief", "", 3), admin.ErrNotFound)
		})
	}
}

func TestABodyOverTheBrokersOwnLimitFailsAlone(t *testing.T) {
	t.Parallel()
	b := rig.New(t, brokertest.MaxMessageSize(1000))
	b.Bundled()
	f := setUpOn(t, b)
	results := template.SendAll(t.Context(), f.tmpl, "", "jobs", []string{"a", strings.Repeat("x", 2000), "b", strings.Repeat("y", 3000), "c"})

	for i, err := range results {
		if i%2 == 0 {
			rig.Must(t, err)
		} else {
			rig.Fails(t, err, nil, "larger than configured max size")
			rig.Equal(t, errors.Is(err, template.ErrUnconfirmed), false)
		}
	}
	rig.Equal(t, firstArrivals(f.Drain("jobs")), []string{"a", "b", "c"})
}

func TestSendersWaitInBoundedMemoryUnderAnAlarm(t *testing.T) {
	f := setUp(t)
	f.warm(t)
	clearAlarm := f.Alarm()
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()

	// Each round offers 64 MiB, and gives up on it.
	for range 6 {
		var senders sync.WaitGroup
		for range 64 {
			senders.Go(func() {
				if err := f.tmpl.Send(within(t, 100*time.Millisecond), "", "jobs", message.Message{Body: make([]byte, 1<<20)}); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("Send() = %v, want the deadline", err)
				}
			})
		}
		senders.Wait()
	}
	rig.Unwell(t, f.client.Health, "blocked")
	if grown := heap() - before; grown > 32<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
	rig.Fails(t, f.tmpl.ConvertAndSend(within(t, 50*time.Millisecond), "", "jobs", 1), template.ErrNotSent, "blocked")

	other := f.Open()
	stuck := other.Template().SendAsync(t.Context(), "", "jobs", 1)
	rig.Unwell(t, other.Health, "blocked")
	rig.Fails(t, other.Close(within(t, 100*time.Millisecond)), context.DeadlineExceeded, "unconfirmed")
	rig.Fails(t, stuck.Wait(), template.ErrUnconfirmed)

	// Blocked, cut and unblocked, sending goes on with no restart.
	f.Cut()
	clearAlarm()
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", 1))
	rig.Eventually(t, f.client.Health)
}

func TestThousandsOfSendersShareFewChannels(t *testing.T) {
	t.Parallel()
	f := setUp(t, func(cfg *springhare.Config) { cfg.URL += "?channel_max=16" })
	errs := make(template.Results, 5000)
	var senders sync.WaitGroup
	for i := range errs {
		senders.Go(func() { errs[i] = f.tmpl.ConvertAndSend(t.Context(), "orders", "order.placed", i) })
	}
	senders.Wait()
	rig.Must(t, errs.Err())
	f.AwaitCount("jobs", len(errs))
}

func TestCloseWaitsForAsynchronousSendsAndRefusesNewOnes(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	for i := range 300 {
		f.tmpl.SendAsync(t.Context(), "", "jobs", i)
	}
	rig.Must(t, f.client.Close(t.Context()))
	rig.Equal(t, len(f.Drain("jobs")), 300)

	err := f.tmpl.ConvertAndSend(t.Context(), "", "jobs", 1)
	rig.Fails(t, err, template.ErrNotSent)
	rig.Fails(t, err, connection.ErrClosed)
}

func TestASendThatIsCancelledInLineNeverLeaves(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.HoldAnswers() // so the channel does not open yet
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := f.tmpl.SendAsync(ctx, "", "jobs", "cancelled")
	kept := f.tmpl.SendAsync(t.Context(), "", "jobs", "kept")
	cancel()
	f.Heal()
	rig.Must(t, kept.Wait())
	rig.Fails(t, cancelled.Wait(), template.ErrNotSent)
	rig.Equal(t, firstArrivals(f.Drain("jobs")), []string{"kept"})
}

func TestCancelledSendsThatNobodyWaitsForMakeRoomAmongSlowOnes(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.Refuse()
	rig.Unwell(t, f.tmpl.Health, "not connected")
	const half = 512 // of the window
	var kept []*template.Confirmation
	ctx, cancel := context.WithCancel(t.Context())
	for range half {
		f.tmpl.SendAsync(ctx, "", "jobs", "cancelled")
		kept = append(kept, f.tmpl.SendAsync(t.Context(), "", "jobs", "kept"))
	}
	cancel()
	for range half { // each waits until a cancelled send has left
		kept = append(kept, f.tmpl.SendAsync(t.Context(), "", "jobs", "kept"))
	}
	f.Heal()
	for _, c := range kept {
		rig.Must(t, c.Wait())
	}
	f.AwaitCount("jobs", len(kept))
}

func TestMiddlewareWrapsEverySendAndSeesItsOutcome(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 10)
	layer := func(name string) template.Middleware {
		return func(next template.Sender) template.Sender {
			return func(ctx context.Context, out template.Outgoing) error {
				path, _ := out.Message.Headers.String("path")
				out.Message.Headers["path"] = path + name
				err := next(ctx, out)
				seen <- fmt.Sprint(name, out.Message.ID != "", errors.Is(err, template.ErrUnroutable))
				return err
			}
		}
	}
	f := setUp(t, configured(template.Config{Middleware: []template.Middleware{layer("a"), layer("b")}}))

	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", 1))
	rig.Fails(t, f.tmpl.SendAsync(t.Context(), "", "nowhere", 1).Wait(), template.ErrUnroutable, "declare a queue of that name")
	rig.Must(t, f.tmpl.Send(t.Context(), "", "jobs", message.Message{}, template.Verbatim()))

	rig.Equal(t, rig.Several(t, seen, 4), []string{"btrue false", "atrue false", "btrue true", "atrue true"})
	rig.Equal(t, f.Take("jobs").Headers, message.Headers{"path": "ab"})
	verbatim := f.Take("jobs")
	rig.Equal(t, fmt.Sprint(verbatim.ID, len(verbatim.Headers), len(seen)), "0 0")
}

func TestDivertHandsOverACheckedMessageAndSendsNothing(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	var stored []template.Outgoing
	divert := template.Divert(func(_ context.Context, out template.Outgoing) error {
		stored = append(stored, out)
		return nil
	})
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", Order{7}, divert, template.Delay(time.Hour)))
	rig.Fails(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", 1, divert, template.Header("nan", math.NaN())), template.ErrNotSent)

	rig.Equal(t, len(stored), 1)
	rig.Equal(t, fmt.Sprint(string(stored[0].Message.Body), stored[0].Delay, len(stored[0].Message.ID)), `{"ID":7}1h0m0s 36`)
	f.AwaitCount("jobs", 0)
}

func TestLargeBodiesAreCompressed(t *testing.T) {
	t.Parallel()
	f := setUp(t, configured(template.Config{Compression: converter.Gzip}))
	large := strings.Repeat("order ", 1000)
	rig.Must(t, template.SendAll(t.Context(), f.tmpl, "", "jobs", []string{"small", large, large}).Err())

	rig.Equal(t, f.Take("jobs").ContentEncoding, "UTF-8")
	rig.Equal(t, f.Take("jobs").ContentEncoding, "gzip, UTF-8")
	got, err := template.ReceiveAndConvert[string](t.Context(), f.tmpl, jobs)
	rig.Must(t, err)
	rig.Equal(t, got, large)
}

func TestBatchesKeepTheOrderAndLeaveOutSendsWithTheirOwnProperties(t *testing.T) {
	t.Parallel()
	f := setUp(t, configured(template.Config{BatchSize: 10}))
	f.warm(t) // alone, so plain

	f.HoldAnswers()
	var sent []*template.Confirmation
	for i, body := range numbers(45) {
		var opts []template.SendOption
		if i == 25 {
			opts = append(opts, template.ID("own"))
		}
		sent = append(sent, f.tmpl.SendAsync(t.Context(), "orders", "order.placed", body, opts...))
	}
	f.Heal()
	for _, c := range sent {
		rig.Must(t, c.Wait())
	}

	var parts []message.Message
	var ids []string
	for _, m := range f.Drain("jobs") {
		split, err := converter.Split(m)
		rig.Must(t, err)
		if len(split) > 10 || m.ID == "own" && converter.IsBatch(m) || slices.Contains(ids, m.ID) {
			t.Errorf("message %q has %d parts, after %q", m.ID, len(split), ids)
		}
		parts, ids = append(parts, split...), append(ids, m.ID)
	}
	rig.Equal(t, firstArrivals(parts), numbers(45))
	if len(parts) != 45 || len(ids) > 9 {
		t.Errorf("%d parts in %d messages, want 45 in few", len(parts), len(ids))
	}
	rig.Fails(t, template.SendAll(t.Context(), f.tmpl, "orders", "nobody", numbers(30)).Err(), template.ErrUnroutable, "30 of 30")
}

func TestAPartThatGivesUpBeforeItsBatchLeavesIsNotSent(t *testing.T) {
	t.Parallel()
	f := setUp(t, configured(template.Config{BatchSize: 10}))
	f.warm(t)
	f.HoldAnswers()
	first := f.tmpl.SendAsync(t.Context(), "", "jobs", "first")
	f.AwaitCount("jobs", 1)

	kept := f.tmpl.SendAsync(t.Context(), "", "jobs", "kept")
	rig.Fails(t, f.tmpl.ConvertAndSend(within(t, 20*time.Millisecond), "", "jobs", "withdrawn"), template.ErrNotSent)
	ctx, cancel := context.WithCancel(t.Context())
	one, other := f.tmpl.SendAsync(ctx, "", "jobs", "one of a run"), f.tmpl.SendAsync(ctx, "", "jobs", "another")
	last := f.tmpl.SendAsync(t.Context(), "", "jobs", "last")
	cancel()
	rig.Fails(t, one.Wait(), template.ErrNotSent)
	rig.Fails(t, other.Wait(), template.ErrNotSent)
	f.Heal()
	rig.Must(t, errors.Join(first.Wait(), kept.Wait(), last.Wait()))

	var bodies []string
	for _, m := range f.Drain("jobs") {
		parts, err := converter.Split(m)
		rig.Must(t, err)
		for _, part := range parts {
			bodies = append(bodies, string(part.Body))
		}
	}
	rig.Equal(t, bodies, []string{"first", "kept", "last"})
}

func TestABatchedSendWaitsOutAnOutageForAsLongAsItsContextLasts(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	ctx, cfg := within(t, time.Minute), f.Config(configured(template.Config{BatchSize: 8}))
	cfg.Connection.Timeout = 100 * time.Millisecond
	client, err := springhare.Open(ctx, cfg)
	rig.Must(t, err)
	defer func() { rig.Must(t, client.Close(ctx)) }()

	f.Refuse()
	rig.Unwell(t, client.Template().Health, "not connected")
	time.AfterFunc(3*cfg.Connection.Timeout, f.Heal)
	rig.Must(t, client.Template().ConvertAndSend(ctx, "orders", "order.placed", 1))
}

func TestWhatMiddlewareSendsWithItsContextEndsWithThatContext(t *testing.T) {
	t.Parallel()
	var f fixture
	var audit *template.Confirmation
	f = setUp(t, configured(template.Config{Middleware: []template.Middleware{func(template.Sender) template.Sender {
		return func(ctx context.Context, _ template.Outgoing) error {
			audit = f.tmpl.SendAsync(ctx, "", "jobs", "audit", template.Verbatim())
			audit.Done()
			time.Sleep(20 * time.Millisecond) // so that the wait for it has begun
			return nil
		}
	}}}), func(cfg *springhare.Config) { cfg.Connection.Timeout = time.Hour })
	f.Silence()
	defer f.Heal()
	rig.Must(t, f.tmpl.ConvertAndSend(context.Background(), "", "jobs", 1))
	rig.Next(t, audit.Done())
	rig.Fails(t, audit.Wait(), context.Canceled)
}

func TestASendInATransactionHasADeadlineAndNeedsAnOpenClient(t *testing.T) {
	t.Parallel()
	f := setUp(t, configured(template.Config{Middleware: []template.Middleware{func(next template.Sender) template.Sender {
		return func(ctx context.Context, out template.Outgoing) error {
			_, bounded := ctx.Deadline()
			rig.Equal(t, bounded, true)
			return next(ctx, out)
		}
	}}}))
	rig.Fails(t, f.tmpl.Transact(t.Context(), func(tx *template.Tx) error {
		rig.Must(t, tx.ConvertAndSend(t.Context(), "", "jobs", 1))
		rig.Must(t, f.client.Close(t.Context()))
		rig.Fails(t, tx.ConvertAndSend(t.Context(), "", "jobs", 2), connection.ErrClosed)
		return nil
	}), template.ErrNotSent)
}

func TestATransactionCommitsOrRollsBackTogether(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	sendBoth := func(key string, then error) error {
		return f.tmpl.Transact(t.Context(), func(tx *template.Tx) error {
			rig.Must(t, tx.ConvertAndSend(t.Context(), "orders", "order.placed", "a"))
			rig.Fails(t, tx.ConvertAndSend(t.Context(), "missing", "", "never"), admin.ErrNotFound)
			rig.Must(t, tx.Send(t.Context(), "orders", key, message.Message{Body: []byte("b")}))
			f.AwaitCount("jobs", 0)
			return then
		})
	}

	errChanged := errors.New("changed my mind")
	rig.Fails(t, sendBoth("order.paid", errChanged), errChanged)
	rig.Must(t, sendBoth("order.paid", nil))
	rig.Equal(t, firstArrivals(f.Drain("jobs")), []string{"a", "b"})
	rig.Fails(t, sendBoth("nobody", nil), template.ErrUnroutable, "the rest is committed", `"nobody"`)
	rig.Equal(t, firstArrivals(f.Drain("jobs")), []string{"a"})

	rig.Fails(t, f.tmpl.Transact(t.Context(), func(tx *template.Tx) error {
		return errors.Join(tx.ConvertAndSend(t.Context(), "", "jobs", "c"), tx.Send(t.Context(), "", "jobs", message.Message{UserID: "mallory"}))
	}), nil, "user_id")
	f.Cut()
	rig.Must(t, sendBoth("order.paid", nil))
	rig.Equal(t, firstArrivals(f.Drain("jobs")), []string{"a", "b"})
}

func TestABadConfigIsRefused(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]template.Config{
		"negative":   {BatchSize: -1},
		"brotli":     {Compression: "brotli"},
		"Middleware": {Middleware: []template.Middleware{nil}},
	} {
		_, err := springhare.Open(t.Context(), springhare.Config{Template: cfg})
		rig.Fails(t, err, nil, want)
	}
}
