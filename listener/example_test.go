package listener_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/fx"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/demo"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

type Order struct {
	ID       int
	Customer string
}

// play starts l, sends the values to jobs, and prints the first n lines that its
// handlers say.
func play(l listener.Listener, said <-chan string, n int, values ...any) {
	ctx, client, stop := demo.Open()
	defer stop()
	demo.Check(client.Listen(ctx, l))
	demo.Check(template.SendAll(ctx, client.Template(), "orders", "order.placed", values).Err())
	for range n {
		fmt.Println(<-said)
	}
}

func ExampleHandle() {
	said := make(chan string, 1)
	l := listener.Handle(jobs, func(ctx context.Context, o Order) error {
		m, _ := listener.MessageFrom(ctx)
		said <- fmt.Sprint("order ", o.ID, " with key ", m.Origin.Key)
		return nil
	}, listener.Concurrency(16), listener.Timeout(time.Minute))

	play(l, said, 1, Order{ID: 7})
	// Output: order 7 with key order.placed
}

func ExampleRetry() {
	said := make(chan string, 4)
	l := listener.Handle(jobs, func(ctx context.Context, _ Order) error {
		m, _ := listener.MessageFrom(ctx)
		said <- fmt.Sprint("try ", m.Origin.Attempt)
		return errors.New("card declined")
	},
		listener.Retry(10*time.Millisecond, 50*time.Millisecond),
		listener.OnParked(func(_ context.Context, _ message.Message, reason error) { said <- "parked: " + reason.Error() }),
	)

	play(l, said, 4, Order{ID: 7})
	// Output:
	// try 1
	// try 2
	// try 3
	// parked: card declined
}

func ExampleRetryAfter() {
	said := make(chan string, 1)
	l := listener.Handle(jobs, func(context.Context, Order) error {
		return listener.RetryAfter(errors.New("rate limited"), 45*time.Second) // it waits in jobs.retry.1m
	}, listener.Backoff(5, time.Second, time.Minute),
		listener.Observe(func(_ context.Context, e listener.Event) { said <- fmt.Sprint(e.Outcome, ": ", e.Err) }))

	play(l, said, 1, Order{ID: 7})
	// Output: retried: rate limited
}

func ExampleValidate() {
	said := make(chan string, 1)
	l := listener.Handle(jobs, func(context.Context, Order) error { return nil },
		listener.Validate(func(o Order) error {
			if o.Customer == "" {
				return errors.New("no customer")
			}
			return nil
		}),
		listener.OnParked(func(_ context.Context, _ message.Message, reason error) { said <- reason.Error() }))

	play(l, said, 1, Order{ID: 7})
	// Output: invalid message: no customer
}

func ExampleManual() {
	said := make(chan string, 1)
	l := listener.Manual(jobs, func(_ context.Context, o Order, d *listener.Delivery) error {
		go func() { // the next message need not wait for this one
			said <- fmt.Sprint("acked ", o.ID, ": ", d.Ack())
		}()
		return nil
	})

	play(l, said, 1, Order{ID: 7})
	// Output: acked 7: <nil>
}

func ExampleBatch() {
	said := make(chan string, 2)
	l := listener.Batch(jobs, 3, time.Minute, func(_ context.Context, orders []Order) error {
		said <- fmt.Sprint(len(orders), " orders")
		return listener.ItemErrors{1: listener.Permanent(errors.New("no such customer"))}
	}, listener.OnParked(func(_ context.Context, m message.Message, _ error) { said <- "parked " + string(m.Body) }))

	play(l, said, 2, Order{ID: 1}, Order{ID: 2}, Order{ID: 3})
	// Output:
	// 3 orders
	// parked {"ID":2,"Customer":""}
}

func ExampleDispatch() {
	said := make(chan string, 2)
	l := listener.Dispatch(jobs, []listener.Case{
		listener.On("order", func(_ context.Context, o Order) error {
			said <- fmt.Sprint("order ", o.ID)
			return nil
		}),
		listener.Otherwise(func(_ context.Context, m message.Message) error {
			said <- "something else: " + m.Type
			return nil
		}),
	})

	play(l, said, 2, message.Message{Type: "order", Body: []byte(`{"ID":7}`)}, message.Message{Type: "refund"})
	// Output:
	// order 7
	// something else: refund
}

func ExampleOrderBy() {
	said := make(chan string, 3)
	l := listener.Handle(jobs.SingleActiveConsumer(), func(_ context.Context, o Order) error {
		said <- fmt.Sprint(o.Customer, " ", o.ID)
		return nil
	}, listener.Concurrency(16), listener.OrderBy(func(o Order) string { return o.Customer }))

	play(l, said, 3, Order{1, "ada"}, Order{2, "ada"}, Order{3, "ada"})
	// Output:
	// ada 1
	// ada 2
	// ada 3
}

func ExampleAlsoFrom() {
	said := make(chan string, 2)
	l := listener.Handle(jobs, func(_ context.Context, m message.Message) error {
		said <- m.Origin.Queue
		return nil
	}, listener.AlsoFrom(declare.Queue("audit").Bind(orders, "#")))

	play(l, said, 2, Order{ID: 7})
	// Unordered output:
	// jobs
	// audit
}

func ExampleUse() {
	said := make(chan string, 1)
	logging := func(next listener.Handler) listener.Handler {
		return func(ctx context.Context, m message.Message) error {
			err := next(ctx, m)
			said <- fmt.Sprint(m.Origin.Queue, ": ", err)
			return err
		}
	}
	l := listener.Handle(jobs, func(context.Context, Order) error { return nil }, listener.Use(logging))

	play(l, said, 1, Order{ID: 7})
	// Output: jobs: <nil>
}

func ExampleSendTo() {
	ctx, client, stop := demo.Open()
	defer stop()
	invoices := declare.Queue("invoices")
	demo.Check(client.Admin().Declare(ctx, invoices))

	l := listener.Reply(jobs, func(_ context.Context, o Order) (string, error) {
		return fmt.Sprint("invoice for ", o.ID), nil
	}, listener.SendTo("", "invoices"))
	demo.Check(client.Listen(ctx, l))

	demo.Check(client.Template().ConvertAndSend(ctx, "", "jobs", Order{ID: 7}))
	fmt.Println(template.ReceiveAndConvert[string](ctx, client.Template(), invoices, template.Wait(time.Minute)))
	// Output: invoice for 7 <nil>
}

// A parking queue, like a dead-letter queue, is listened to as any other.
func Example_parkedMessages() {
	ctx, client, stop := demo.Open()
	defer stop()

	failures := make(chan message.Failure, 1)
	demo.Check(client.Listen(ctx,
		listener.Handle(jobs, func(context.Context, Order) error { return listener.Permanent(errors.New("no such card")) }),
		listener.Handle(jobs.Parked(), func(_ context.Context, m message.Message) error {
			failure, _ := m.Failure()
			failures <- failure
			return nil
		}),
	))

	demo.Check(client.Template().ConvertAndSend(ctx, "orders", "order.placed", Order{ID: 7}))
	f := <-failures
	fmt.Println(f.Reason, "in", f.Queue, "after", f.Tries)
	// Output: no such card in jobs after 1
}

func ExampleContainer_Pause() {
	ctx, client, stop := demo.Open()
	defer stop()
	consumers := func() int {
		info, err := client.Admin().QueueInfo(ctx, "jobs")
		demo.Check(err)
		return info.Consumers
	}
	demo.Check(client.Listen(ctx, listener.Handle(jobs, ignore, listener.Name("billing"), listener.Priority(5), listener.Exclusive())))

	demo.Check(client.Listeners().Pause(ctx, "billing"))
	fmt.Println(consumers())
	demo.Check(client.Listeners().Resume(ctx, "billing"))
	fmt.Println(consumers())
	// Output:
	// 0
	// 1
}

func ExampleListener_Topology() {
	l := listener.Handle(declare.Existing("billing"), ignore, listener.Retry(time.Second, time.Minute))
	_, _, beside, err := l.Topology()
	demo.Check(err)
	for _, q := range beside { // an account that may declare creates these
		fmt.Println(q.Name())
	}
	// Output:
	// billing.parked
	// billing.retry.1s
	// billing.retry.1m
}

// The bundled broker has no streams, so this one is only described.
func ExampleFromOffset() {
	events := declare.Queue("events").Stream().MaxAge(7 * 24 * time.Hour)
	l := listener.Handle(events, func(_ context.Context, m message.Message) error {
		offset, _ := m.Headers.Int("x-stream-offset") // store it, to go on from there after a restart
		fmt.Println(offset)
		return nil
	}, listener.FromOffset(1000))

	_, _, beside, err := l.Topology()
	fmt.Println(beside[0].Name(), err)
	// Output: springhare.parked <nil>
}

type Settings struct{ Queue string }

type Shipping struct{}

func (*Shipping) OnOrders(context.Context, []Order) error { return nil }

func ExampleProvide() {
	broker, cfg := demo.Broker()
	defer broker.Close()

	type needs struct {
		fx.In
		Settings Settings
		Shipping *Shipping
	}
	cfg.Listener.Defaults = []listener.Option{listener.Retry(time.Second), listener.Timeout(time.Minute)}
	app := fx.New(springhare.Module, fx.Supply(cfg, Settings{Queue: "shipping"}, new(Shipping)), fx.NopLogger,
		listener.Provide(func(n needs) listener.Listener {
			return listener.Batch(declare.Queue(n.Settings.Queue), 100, time.Second, n.Shipping.OnOrders)
		}),
	)
	demo.Check(app.Start(context.Background()))
	for _, q := range broker.Queues() {
		fmt.Println(q.Name)
	}
	demo.Check(app.Stop(context.Background()))
	// Output:
	// shipping
	// shipping.parked
	// shipping.retry.1s
}
