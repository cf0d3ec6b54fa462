package template

import (
	"context"
	"errors"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/transit"
)

const (
	// maxReceivers is how many receives may be under way; more wait their turn.
	maxReceivers = 256
	forever      = 100 * 365 * 24 * time.Hour
	pollInterval = 20 * time.Millisecond
)

var errStream = errors.New("a stream can only be listened to")

// fetch returns an unacked delivery, the pooled channel that holds it, and the
// broker's name for the queue.
func (r *reception) fetch(ctx context.Context) (*link.Channel, *amqp.Delivery, string, error) {
	def := r.queue.Definition()
	if _, err := declare.Collect(def); err != nil {
		return nil, nil, "", err
	}
	if _, found := r.tmpl.streams.Load(def.Name); found || def.Type() == "stream" {
		return nil, nil, "", errStream
	}
	if err := transit.CheckLimit(def, transit.DeliveryLimit(def)); err != nil {
		return nil, nil, "", err
	}
	until := time.Now().Add(r.wait)
	ctx, cancel := r.bound(ctx)
	defer cancel()

	for name, pause := def.Name, time.Millisecond; ; pause = min(2*pause, pollInterval) {
		if def.Anonymous {
			info, err := r.tmpl.admin.QueueInfo(ctx, def.Name)
			if err != nil {
				return nil, nil, "", err
			}
			name = info.Name
		}
		ch, err := r.tmpl.receivers.Take(ctx)
		if err != nil {
			return nil, nil, "", err
		}
		d, err := link.Call(ctx, ch, func(raw *amqp.Channel) (*amqp.Delivery, error) {
			// An auto-delete queue would go with our consumer, so it is polled.
			if time.Now().Before(until) && !def.AutoDelete {
				return consumeOne(ctx, raw, name, until)
			}
			return getOne(raw, name)
		})
		if d != nil {
			return ch, d, name, nil
		}
		r.tmpl.receivers.Return(ch)
		switch {
		case errors.Is(err, link.ErrLost):
		case link.Code(err) == amqp.NotImplemented && strings.Contains(err.Error(), "stream queue") && strings.Contains(err.Error(), name):
			r.tmpl.streams.Store(name, true) // finding that out has cost the connection
			return nil, nil, "", errStream
		case err != nil:
			return nil, nil, "", err
		case !time.Now().Before(until):
			return nil, nil, "", ErrEmpty
		default:
			_ = tasks.Sleep(ctx, min(pause, time.Until(until))) // Take reports the end of ctx
		}
	}
}

// bound adds the wait to the default timeout.
func (r *reception) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.wait <= 0 {
		return r.tmpl.pair.Bound(ctx)
	}
	return tasks.WithDefaultTimeout(ctx, min(r.wait, forever)+r.tmpl.pair.Timeout())
}

func getOne(ch *amqp.Channel, queue string) (*amqp.Delivery, error) {
	d, ok, err := ch.Get(queue, false)
	if !ok {
		return nil, err
	}
	return &d, nil
}

// consumeOne waits for a delivery, and returns nil if there is none in time.
func consumeOne(ctx context.Context, ch *amqp.Channel, queue string, until time.Time) (*amqp.Delivery, error) {
	if d, err := getOne(ch, queue); d != nil || err != nil {
		return d, err
	}
	const tag = "receive"
	if err := ch.Qos(1, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := ch.Consume(queue, tag, false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()

	var got *amqp.Delivery
	select {
	case d, ok := <-deliveries:
		if ok {
			got = &d
		}
	case <-timer.C:
	case <-ctx.Done():
	}
	if err := ch.Cancel(tag, false); err != nil {
		return nil, err
	}
	for d := range deliveries { // one may have been on its way
		got = &d
	}
	return got, nil
}
