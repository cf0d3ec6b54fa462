package bench

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"go.uber.org/fx"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/converter/protobuf"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/idempotency"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

var errFirstTry = errors.New("the first try fails")

func (r *run) redis() *redis.Client {
	options, err := redis.ParseURL(os.Getenv("TEST_REDIS_URL"))
	r.must(err)
	options.PoolSize = r.workers
	client := redis.NewClient(options)
	r.b.Cleanup(func() { client.Close() })
	return client
}

// openSpringhare sets no option but those that the workload is about.
func openSpringhare(r *run) client {
	ctx, cfg := context.Background(), springhare.Config{URL: r.url, Logger: slog.New(slog.DiscardHandler)}
	switch cfg.Connection.TLS = r.tls; r.feature {
	case batchedSends:
		cfg.Template.BatchSize = batchSize
	case compressed:
		cfg.Template.Compression = converter.Gzip
	case typedXML:
		cfg.Template.Converter = converter.XML()
	case typedProtobuf:
		cfg.Template.Converter = protobuf.New()
	case wrapped:
		cfg.Template.Middleware = []template.Middleware{func(next template.Sender) template.Sender { return next }}
	}
	var c *springhare.Client
	var stop func(context.Context) error
	if r.feature == underFx {
		app := fx.New(fx.NopLogger, springhare.Module, fx.Supply(cfg), fx.Populate(&c),
			listener.Provide(func(*template.Template) listener.Listener { return r.listener(r.queue) }))
		r.must(app.Start(ctx))
		stop = app.Stop
	} else {
		var err error
		c, err = springhare.Open(ctx, cfg)
		r.must(err)
		stop = c.Close
	}

	tmpl, queue, m := c.Template(), r.queue.Name(), message.Message{Body: r.body, Headers: r.table}
	var opts []template.SendOption
	if r.feature == delayed {
		opts = append(opts, template.Delay(shortWait-time.Millisecond))
	}
	var boxed any = m
	return client{
		send: func() error {
			switch r.feature {
			case typedJSON, typedXML:
				return tmpl.ConvertAndSend(ctx, "", queue, r.order)
			case typedProtobuf:
				return tmpl.ConvertAndSend(ctx, "", queue, r.proto)
			case ownID:
				return tmpl.Send(ctx, "", queue, m, template.ID(uuid.NewString()))
			case ownContext:
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				return tmpl.Send(ctx, "", queue, m)
			}
			return tmpl.Send(ctx, r.exchange(), queue, m, opts...)
		},
		sendAsync: func() func() error {
			if r.feature != ownContext {
				return tmpl.SendAsync(ctx, "", queue, boxed).Wait
			}
			ctx, cancel := context.WithCancel(ctx)
			confirmation := tmpl.SendAsync(ctx, "", queue, boxed)
			return func() error {
				defer cancel()
				return confirmation.Wait()
			}
		},
		call: func() error {
			_, err := tmpl.SendAndReceive(ctx, "", queue, m)
			return err
		},
		commit: func() error {
			return tmpl.Transact(ctx, func(tx *template.Tx) (err error) {
				for range txSize {
					err = errors.Join(err, tx.Send(ctx, "", queue, m))
				}
				return err
			})
		},
		receive: func() error {
			_, err := tmpl.Receive(ctx, r.queue)
			return err
		},
		declare: func(name string) error {
			return c.Admin().Declare(ctx, declare.Queue(name).Bind(declare.Topic("t"), name))
		},
		inspect: func() error {
			_, err := c.Admin().QueueInfo(ctx, queue)
			return err
		},
		purge: func() error {
			_, err := c.Admin().Purge(ctx, queue)
			return err
		},
		remove: func(name string) error {
			_, err := c.Admin().DeleteQueue(ctx, name)
			return err
		},
		connect: func() error {
			another, err := springhare.Open(ctx, cfg)
			if err != nil {
				return err
			}
			return another.Close(ctx)
		},
		listen: func(queues ...string) func() {
			if r.work == starting || r.work == recovering {
				var ls []listener.Listener
				for _, name := range queues {
					ls = append(ls, listener.Handle(declare.Queue(name).Bind(declare.Fanout("all")), handler[message.Message](r)))
				}
				return func() { r.must(c.Listen(ctx, ls...)) }
			}
			for _, name := range queues[1:] {
				r.must(c.Listen(ctx, r.listener(declare.Queue(name))))
			}
			if r.feature != underFx {
				r.must(c.Listen(ctx, r.listener(r.queue)))
			}
			return func() {
				for _, name := range queues {
					r.must(c.Listeners().Resume(ctx, name))
				}
			}
		},
		close: func() { r.must(stop(ctx)) },
	}
}

func handler[T any](r *run) func(context.Context, T) error {
	return func(context.Context, T) error {
		r.handle()
		return nil
	}
}

func (r *run) listener(q declare.QueueSpec) listener.Listener {
	opts, raw := listener.Options(listener.Paused(), listener.Concurrency(r.workers)), handler[message.Message](r)
	if r.prefetch > 0 {
		opts = listener.Options(opts, listener.Prefetch(r.prefetch))
	}
	if r.work == calling {
		return listener.Reply(q, func(_ context.Context, m message.Message) (message.Message, error) {
			r.handle()
			return message.Message{Body: m.Body}, nil
		}, opts)
	}
	switch r.feature {
	case ownKey:
		return listener.Handle(q, raw, opts, idempotency.With(r.redis(), idempotency.Key(func(m message.Message) (string, error) { return m.ID, nil })))
	case wrapped:
		return listener.Handle(q, raw, opts, listener.Use(func(next listener.Handler) listener.Handler { return next }))
	case deduplicated, halfCopies:
		return listener.Handle(q, raw, opts, idempotency.With(r.redis()))
	case typedJSON:
		return listener.Handle(q, handler[order](r), opts)
	case typedXML:
		return listener.Handle(q, handler[order](r), opts, listener.Converter(converter.XML()))
	case typedProtobuf:
		return listener.Handle(q, handler[*wrapperspb.StringValue](r), opts, listener.Converter(protobuf.New()))
	case orderedByKey:
		return listener.Handle(q, raw, opts, listener.OrderBy(func(m message.Message) string { return m.ID[:2] }))
	case orderedJSON:
		return listener.Handle(q, handler[order](r), opts, listener.OrderBy(func(o order) string { return o.Customer }))
	case manualAcks:
		return listener.Manual(q, func(_ context.Context, _ message.Message, d *listener.Delivery) error {
			defer r.handle()
			return d.Ack()
		}, opts)
	case batchHandler:
		return listener.Batch(q, batchSize, time.Second, func(_ context.Context, ms []message.Message) error {
			for range ms {
				r.handle()
			}
			return nil
		}, opts)
	case retried:
		return listener.Handle(q, func(ctx context.Context, m message.Message) error {
			if m.Origin.Attempt == 1 && fails(m.ID) {
				return errFirstTry
			}
			return raw(ctx, m)
		}, opts, listener.Retry(shortWait))
	case parked:
		return listener.Handle(q, func(context.Context, message.Message) error { return listener.Permanent(errFirstTry) }, opts,
			listener.OnParked(func(context.Context, message.Message, error) { r.handle() }))
	}
	return listener.Handle(q, raw, opts)
}

// fails picks a quarter of the messages. Were it all, Springhare would slow down on purpose.
func fails(id string) bool { return id[0] < '4' }
