package listener_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func TestMain(m *testing.M) { rig.Main(m) }

var (
	orders  = declare.Topic("orders")
	jobs    = declare.Queue("jobs").Bind(orders, "order.#")
	errBoom = errors.New("boom")
)

type fixture struct {
	*rig.Broker
	t      *testing.T
	client *springhare.Client
}

func setUp(t *testing.T, changes ...func(*springhare.Config)) fixture {
	t.Helper()
	b := rig.New(t)
	return fixture{b, t, b.Open(changes...)}
}

// another is a second instance of the application.
func (f fixture) another() fixture { return fixture{f.Broker, f.t, f.Open()} }

func (f fixture) listen(ls ...listener.Listener) {
	f.t.Helper()
	rig.Must(f.t, f.client.Listen(f.t.Context(), ls...))
}

func (f fixture) declare(ds ...declare.Declarable) {
	f.t.Helper()
	rig.Must(f.t, f.client.Admin().Declare(f.t.Context(), ds...))
}

// send publishes to orders, with the key order.placed.
func (f fixture) send(values ...any) {
	f.t.Helper()
	rig.Must(f.t, template.SendAll(f.t.Context(), f.client.Template(), "orders", "order.placed", values).Err())
}

// closeLeaving stops the client, and checks what is left in jobs.
func (f fixture) closeLeaving(n int) {
	f.t.Helper()
	rig.Must(f.t, f.client.Close(f.t.Context()))
	f.AwaitCount("jobs", n)
}

// parked takes the next parked message, with its failure.
func (f fixture) parked(queue string) (message.Message, message.Failure) {
	f.t.Helper()
	m := f.Take(queue)
	failure, ok := m.Failure()
	rig.Equal(f.t, ok, true)
	return m, failure
}

// into returns a handler that passes on each value and then returns outcome.
func into[T any](values chan<- T, outcome error) func(context.Context, T) error {
	return func(_ context.Context, v T) error {
		values <- v
		return outcome
	}
}

func ignore(context.Context, int) error { return nil }

func count(n int) (ints []int, values []any) {
	for i := range n {
		ints, values = append(ints, i), append(values, i)
	}
	return ints, values
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// outcomes is middleware that reports what it sees.
func outcomes(seen chan<- error) listener.Option {
	return listener.Use(func(next listener.Handler) listener.Handler {
		return func(ctx context.Context, m message.Message) error {
			err := next(ctx, m)
			seen <- err
			return err
		}
	})
}

func TestMessagesAreHandledOnceAndInOrderByDefault(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	want, values := count(1000)
	got := make(chan int, len(want))
	f.listen(listener.Handle(jobs, into(got, nil)))
	f.send(values...)

	rig.Equal(t, rig.Several(t, got, len(want)), want)
	f.closeLeaving(0)
	rig.Equal(t, len(got), 0)
}

func TestConcurrencyAndPrefetchBoundWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	started, release := make(chan int, 20), make(chan struct{})
	f.listen(listener.Handle(jobs, func(_ context.Context, n int) error {
		started <- n
		<-release
		return nil
	}, listener.Concurrency(3), listener.Prefetch(5)))
	_, values := count(20)
	f.send(values...)

	rig.Several(t, started, 3)
	f.AwaitCount("jobs", 15)
	rig.Equal(t, len(started), 0)
	close(release)
	rig.Several(t, started, 17)
}

func TestASlowHandlerHoldsBackNoOtherAck(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	handled, release := make(chan int, 100), make(chan struct{})
	defer close(release)
	f.listen(listener.Handle(jobs, func(_ context.Context, n int) error {
		if n == 0 {
			<-release
		}
		handled <- n
		return nil
	}, listener.Concurrency(2), listener.Prefetch(20)))
	_, values := count(100)
	f.send(values...)
	rig.Several(t, handled, 99)
}

func TestMiddlewareRunsOutsideInWithTheDefaultsOutermost(t *testing.T) {
	t.Parallel()
	layer := func(name string) listener.Middleware {
		return func(next listener.Handler) listener.Handler {
			return func(ctx context.Context, m message.Message) error {
				m.Body = append(m.Body, name...)
				return next(ctx, m)
			}
		}
	}
	f := setUp(t, func(cfg *springhare.Config) {
		cfg.Listener.Defaults = []listener.Option{listener.Use(layer("a")), listener.Paused(), listener.Name("default")}
	})
	got := make(chan string, 1)
	f.listen(listener.Handle(jobs, func(ctx context.Context, s string) error {
		m, _ := listener.MessageFrom(ctx)
		got <- s + " from " + string(m.Body)
		return nil
	}, listener.Use(layer("b"), layer("c")), listener.Name("own")))
	rig.Must(t, f.client.Listeners().Resume(t.Context(), "own"))
	f.send("x")
	rig.Equal(t, rig.Next(t, got), "xabc from x")
}

func TestFinallyHearsOfAFailureInOuterMiddleware(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	final, events := make(chan error, 2), make(chan listener.Outcome, 2)
	var commits atomic.Int32
	f.listen(listener.Handle(jobs, ignore,
		listener.Use(func(next listener.Handler) listener.Handler {
			return func(ctx context.Context, m message.Message) error {
				if err := next(ctx, m); err != nil || commits.Add(1) > 1 {
					return err
				}
				return listener.ErrBusy
			}
		}, func(listener.Handler) listener.Handler {
			return func(ctx context.Context, _ message.Message) error {
				listener.Finally(ctx, func(outcome error) { final <- outcome })
				listener.MarkDuplicate(ctx)
				return nil
			}
		}),
		listener.Observe(func(_ context.Context, e listener.Event) { events <- e.Outcome }),
	))
	f.send(1)
	rig.Fails(t, rig.Next(t, final), listener.ErrBusy)
	rig.Must(t, rig.Next(t, final))
	rig.Equal(t, rig.Several(t, events, 2), []listener.Outcome{listener.Postponed, listener.Duplicate})
}

func TestDispatchChoosesTheHandlerByType(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	numbers, texts, others := make(chan int, 1), make(chan string, 1), make(chan message.Message, 1)
	cases := []listener.Case{listener.On("number", into(numbers, nil)), listener.On("com.shop.Text", into(texts, nil))}
	f.listen(
		listener.Dispatch(jobs, cases),
		listener.Dispatch(declare.Queue("lenient"), append(cases, listener.Otherwise(into(others, nil)))),
	)

	f.Publish("jobs",
		amqp.Publishing{Type: "mystery", Body: []byte("?")},
		amqp.Publishing{Type: "number", Body: []byte("7")},
		amqp.Publishing{Headers: amqp.Table{"__TypeId__": "com.shop.Text"}, Body: []byte("hi")})
	f.Publish("lenient", amqp.Publishing{Type: "mystery"})

	rig.Equal(t, rig.Next(t, numbers), 7)
	rig.Equal(t, rig.Next(t, texts), "hi")
	rig.Equal(t, rig.Next(t, others).Type, "mystery")
	_, failure := f.parked("jobs.parked")
	rig.Contains(t, failure.Reason, `"mystery"`, `"number"`)
}

func TestOneHandlerServesSeveralQueuesOneMessageAtATime(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	perQueue, done := map[string]int{}, make(chan struct{}, 200) // the race detector would see an overlap
	f.listen(listener.Handle(jobs, func(_ context.Context, m message.Message) error {
		perQueue[m.Origin.Queue]++
		runtime.Gosched()
		done <- struct{}{}
		return nil
	}, listener.AlsoFrom(declare.Queue("audit").Bind(orders, "#"))))
	_, values := count(100)
	f.send(values...)
	rig.Several(t, done, 200)
	rig.Equal(t, perQueue, map[string]int{"jobs": 100, "audit": 100})
}

func TestAnonymousQueuesEachGetABroadcastAndShareOneParkingQueue(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	mine := declare.Anonymous().Bind(orders, "#")
	got := make(chan int, 4)
	f.listen(listener.Handle(mine, into(got, nil)))
	f.another().listen(listener.Handle(mine, into(got, errBoom), listener.Retry(time.Millisecond)))
	f.send(7)

	rig.Equal(t, rig.Several(t, got, 3), []int{7, 7, 7})
	_, failure := f.parked("springhare.parked")
	rig.Equal(t, strings.HasPrefix(failure.Queue, "amq.gen-"), true)
}

func TestSendToTakesResultsThatHaveNoReplyTo(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.declare(declare.Queue("results"))
	double := func(_ context.Context, n int) (int, error) { return 2 * n, nil }
	f.listen(listener.Reply(jobs, double, listener.SendTo("", "results")))
	f.Publish("jobs", amqp.Publishing{MessageId: "m1", Body: []byte("21")})
	result := f.Take("results")
	rig.Equal(t, result.CorrelationID+" "+string(result.Body), "m1 42")

	// A request whose reply is refused is not acked as handled.
	f.listen(listener.Reply(declare.Queue("lost"), double, listener.SendTo("", "nowhere"), listener.Retry()))
	f.Publish("lost", amqp.Publishing{Body: []byte("1")})
	_, failure := f.parked("lost.parked")
	rig.Contains(t, failure.Reason, "cannot reply", "no queue is bound")
}

func TestManualHandlersSettleFromAnyGoroutineAndMiddlewareSeesIt(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	deliveries, seen := make(chan *listener.Delivery, 5), make(chan error, 5)
	f.listen(listener.Manual(jobs, func(_ context.Context, _ int, d *listener.Delivery) error {
		deliveries <- d
		return nil
	}, outcomes(seen)))
	f.send(0, 1, 2)
	held := rig.Several(t, deliveries, 3)
	rig.Equal(t, len(seen), 0)

	rig.Must(t, held[2].Ack())
	rig.Must(t, rig.Next(t, seen))
	rig.Fails(t, held[2].Reject(), listener.ErrSettled)

	rig.Must(t, held[1].Reject())
	rig.Fails(t, rig.Next(t, seen), listener.ErrRejected)
	m, _ := f.parked("jobs.parked")
	rig.Equal(t, string(m.Body), "1")

	rig.Must(t, held[0].Requeue())
	rig.Fails(t, rig.Next(t, seen), listener.ErrRequeued)
	again := rig.Next(t, deliveries)

	// Stopping waits for what is unsettled.
	closed := make(chan error)
	go func() { closed <- f.client.Close(t.Context()) }()
	f.AwaitConsumers("jobs", 0)
	rig.Must(t, again.Ack())
	rig.Must(t, rig.Next(t, closed))
	f.AwaitCount("jobs", 0)
}

func TestAnEarlyAckGoesOutWhileItsHandlerRunsOn(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	started, release := make(chan int, 2), make(chan struct{})
	f.listen(listener.Manual(jobs, func(ctx context.Context, n int, d *listener.Delivery) error {
		err := d.Ack()
		started <- n
		<-release
		return errors.Join(err, ctx.Err())
	}, listener.Prefetch(1), listener.Timeout(time.Hour)))
	f.send(0, 1)

	rig.Next(t, started)
	f.AwaitCount("jobs", 0) // the ack made room for the second
	rig.Equal(t, len(started), 0)
	close(release)
	rig.Next(t, started)
	f.closeLeaving(0)
	rig.Equal(t, strings.Contains(f.Log.String(), "failed"), false)
}

func TestAManualDeliveryThatTimesOutIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	forgotten := make(chan *listener.Delivery, 2)
	f.listen(listener.Manual(jobs, func(_ context.Context, _ int, d *listener.Delivery) error {
		forgotten <- d
		return nil
	}, listener.Timeout(100*time.Millisecond), listener.Retry(time.Millisecond)))
	f.send(1)

	_, failure := f.parked("jobs.parked")
	rig.Equal(t, failure.Tries, 2)
	rig.Fails(t, rig.Next(t, forgotten).Ack(), listener.ErrStale)
	f.Log.Await(t, "left unsettled")
}

func TestBatchesFillBySizeOrByWaitAndItemsFailAlone(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	f.declare(jobs)
	_, values := count(10)
	f.send(values...)

	batches, seen := make(chan []int, 5), make(chan error, 10)
	f.listen(listener.Batch(jobs, 5, time.Minute, func(ctx context.Context, ns []int) error {
		batches <- ns
		if m, _ := listener.MessageFrom(listener.Items(ctx)[1]); string(m.Body) == "6" {
			return listener.ItemErrors{1: listener.Permanent(errBoom)}
		}
		return nil
	}, outcomes(seen)))
	rig.Equal(t, rig.Several(t, batches, 2), [][]int{{0, 1, 2, 3, 4}, {5, 6, 7, 8, 9}})
	m, _ := f.parked("jobs.parked")
	rig.Equal(t, string(m.Body), "6")
	rig.Equal(t, len(slices.DeleteFunc(rig.Several(t, seen, 10), func(err error) bool { return err == nil })), 1)

	f.listen(listener.Batch(declare.Queue("few"), 100, 10*time.Millisecond, into(batches, errBoom), listener.Retry()))
	f.Publish("few", amqp.Publishing{Body: []byte("1")})
	rig.Equal(t, rig.Next(t, batches), []int{1})
	f.Take("few.parked")

	// A batch that has not started goes back.
	f.send(10, 11)
	f.AwaitCount("jobs", 0)
	f.closeLeaving(2)
}

func TestABatchThatIsDueFillsOnUntilItCanRun(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	batches, entered, release := make(chan []int, 5), make(chan struct{}, 5), make(chan struct{})
	f.listen(listener.Batch(jobs, 3, time.Nanosecond, func(_ context.Context, ns []int) error {
		batches <- ns
		<-release
		return nil
	}, listener.Use(func(next listener.Handler) listener.Handler {
		return func(ctx context.Context, m message.Message) error {
			entered <- struct{}{}
			return next(ctx, m)
		}
	})))
	f.send(0)
	rig.Equal(t, rig.Next(t, batches), []int{0})
	rig.Next(t, entered)
	for n := range 4 {
		f.send(n + 1)
		rig.Next(t, entered)
	}
	close(release)
	rig.Equal(t, rig.Several(t, batches, 2), [][]int{{1, 2, 3}, {4}})
}

type keyed struct {
	Key string
	N   int
}

func TestOrderByKeepsEachKeyInOrderWhileOthersGoOn(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	var mu sync.Mutex
	got := map[string][]int{}
	handled, giveUp := make(chan keyed, 300), make(chan struct{})
	f.listen(listener.Handle(jobs, func(_ context.Context, k keyed) error {
		if k == (keyed{"stuck", 0}) {
			select {
			case <-giveUp:
				return listener.Permanent(errBoom)
			default:
				return errBoom
			}
		}
		mu.Lock()
		defer mu.Unlock()
		got[k.Key] = append(got[k.Key], k.N)
		handled <- k
		return nil
	}, listener.OrderBy(func(k keyed) string { return k.Key }), listener.Concurrency(4), listener.Backoff(10_000, time.Millisecond, 20*time.Millisecond)))

	want, _ := count(50)
	for _, n := range want {
		f.send(keyed{"stuck", n}, keyed{"a", n}, keyed{"b", n})
	}
	for _, k := range rig.Several(t, handled, 100) {
		rig.Equal(t, k.Key == "stuck", false)
	}
	close(giveUp)
	rig.Several(t, handled, 49)
	rig.Equal(t, got, map[string][]int{"a": want, "b": want, "stuck": want[1:]})
	_, exists := f.Inspect("jobs.retry.1ms")
	rig.Equal(t, exists, false)
}

func TestAFailedPartOfASpringBatchIsRetriedAlone(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	got := make(chan string, 10)
	f.listen(listener.Handle(jobs, func(_ context.Context, m message.Message) error {
		got <- fmt.Sprint(m.ID, " ", string(m.Body), " part ", m.Origin.Part, " try ", m.Origin.Attempt)
		if string(m.Body) == "b" {
			return errBoom
		}
		return nil
	}, listener.Retry(time.Millisecond)))
	batch, err := converter.Compress(converter.Join([]message.Message{{ID: "id", Body: []byte("a")}, {Body: []byte("b")}, {Body: []byte("c")}}), converter.Gzip)
	rig.Must(t, err)
	f.send(batch)

	rig.Equal(t, rig.Several(t, got, 4), []string{"id a part 1 try 1", "id b part 2 try 1", "id c part 3 try 1", "id b part 2 try 2"})
	m, _ := f.parked("jobs.parked")
	rig.Equal(t, string(m.Body), "b")
	f.closeLeaving(0)
}

func TestAStreamIsReadFromAnOffsetAndGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	rig.NeedsRabbitMQ(t)
	f := setUp(t)
	log := declare.Queue("log").Stream().MaxAge(time.Hour).Bind(orders, "#")
	f.declare(log)
	f.send(0, 1, 2, 3)

	got := make(chan int, 10)
	f.listen(listener.Handle(log, func(_ context.Context, n int) error {
		if got <- n; n == 3 {
			return errBoom
		}
		return nil
	}, listener.FromOffset(2), listener.Retry(time.Millisecond)))
	rig.Equal(t, rig.Several(t, got, 3), []int{2, 3, 3})
	f.Take("springhare.parked")

	rig.Must(t, f.client.Listeners().Pause(t.Context(), "log"))
	f.send(4)
	rig.Must(t, f.client.Listeners().Resume(t.Context(), "log"))
	rig.Equal(t, rig.Next(t, got), 4)

	first, next := make(chan int, 10), make(chan int, 10)
	f.listen(listener.Handle(log, into(first, nil), listener.FromFirst()), listener.Handle(log, into(next, nil)))
	f.send(5)
	rig.Equal(t, rig.Several(t, first, 6), []int{0, 1, 2, 3, 4, 5})
	rig.Equal(t, rig.Next(t, next), 5)
}

func TestPriorityAndExclusiveConsumers(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	low, high := make(chan int, 5), make(chan int, 5)
	f.listen(listener.Handle(jobs, into(low, nil)), listener.Handle(jobs, into(high, nil), listener.Priority(5)))
	f.send(1, 2, 3)
	rig.Equal(t, rig.Several(t, high, 3), []int{1, 2, 3})

	sole := listener.Handle(declare.Queue("sole"), ignore, listener.Exclusive())
	f.listen(sole)
	rig.Fails(t, f.another().client.Listen(t.Context(), sole), nil, "sole", "exclusive use")
}

func TestABadListenerIsRefusedBeforeAnythingIsDeclared(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	with := func(opts ...listener.Option) listener.Listener { return listener.Handle(jobs, ignore, opts...) }
	batch := func(context.Context, []int) error { return nil }
	byText := listener.OrderBy(func(s string) string { return s })
	for want, l := range map[string]listener.Listener{
		"Concurrency(0)":      with(listener.Concurrency(0)),
		"Prefetch(70000)":     with(listener.Prefetch(70_000)),
		"Retry([-1s])":        with(listener.Retry(-time.Second)),
		"Backoff(0":           with(listener.Backoff(0, time.Second, time.Minute)),
		"see Backoff":         with(listener.Retry(3)),
		"Timeout(30ns)":       with(listener.Timeout(30)),
		"Timeout(0s)":         with(listener.Timeout(0)),
		"middleware is nil":   with(listener.Use(nil)),
		"an option is nil":    with(nil),
		"wait in place":       with(byText, listener.Retry(time.Hour)),
		"only a stream":       with(listener.FromFirst()),
		"use Reply":           with(listener.SendTo("", "x")),
		"would never run":     with(listener.Validate(func(string) error { return nil })),
		"given twice":         with(listener.AlsoFrom(jobs)),
		"not started by fx":   with(listener.Inject(func(*testing.T) listener.Option { return listener.Options() })),
		`the name "good"`:     with(listener.Name("good")),
		"the handler is nil":  listener.Handle[int](jobs, nil),
		"can never fill":      listener.Batch(jobs, 10, time.Second, batch, listener.Prefetch(5)),
		"Batch of 0":          listener.Batch(jobs, 0, time.Second, batch),
		"two cases":           listener.Dispatch(jobs, []listener.Case{listener.On("a", ignore), listener.On("a", ignore)}),
		"ignores Exclusive":   listener.Handle(jobs.Quorum(), ignore, listener.Exclusive()),
		"delivery limit of 0": listener.Handle(jobs.Quorum().DeliveryLimit(0), ignore),
		"MaxPriority":         listener.Handle(jobs.Quorum().MaxPriority(5), ignore),
		"a zero Listener":     {},
	} {
		rig.Fails(t, f.client.Listen(t.Context(), listener.Handle(declare.Queue("good"), ignore), l), nil, want)
	}
	_, declared := f.Inspect("good")
	rig.Equal(t, declared, false)
	rig.Must(t, f.client.Health())
}
