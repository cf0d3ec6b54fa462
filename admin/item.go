package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/topology"
	"github.com/springhare/springhare/internal/transit"
)

// item is one exchange, queue or binding: exactly one field is set.
type item struct {
	exchange *declare.ExchangeDefinition
	queue    *declare.QueueDefinition
	binding  *declare.Binding
}

func itemsOf(t declare.Topology) []item {
	var items []item
	for _, e := range t.Exchanges {
		items = append(items, item{exchange: &e})
	}
	for _, q := range t.Queues {
		items = append(items, item{queue: &q})
	}
	for _, b := range t.Bindings {
		items = append(items, item{binding: &b})
	}
	return items
}

func exchangeID(name string) string { return fmt.Sprintf("exchange %q", name) }
func queueID(name string) string    { return fmt.Sprintf("queue %q", name) }

// String identifies the item, in errors and in the admin's memory.
func (i item) String() string {
	switch {
	case i.exchange != nil:
		return exchangeID(i.exchange.Name)
	case i.queue != nil:
		return queueID(i.queue.Name)
	}
	return i.binding.String()
}

func (i item) declarable() declare.Declarable {
	switch {
	case i.exchange != nil:
		return *i.exchange
	case i.queue != nil:
		return *i.queue
	}
	return *i.binding
}

func (i item) isTargetOf(b *declare.Binding) bool {
	return i.queue != nil && b.Queue == i.queue.Name || i.exchange != nil && b.Exchange == i.exchange.Name
}

func (i item) existing() bool {
	return i.exchange != nil && i.exchange.Existing || i.queue != nil && i.queue.Existing
}

// apply declares items, several at once and bindings last. Declaring anew stops
// after a stage with a failure; restoring brings back all that it can.
func (a *Admin) apply(ctx context.Context, items []item, restoring bool) error {
	ctx, cancel := a.pair.Bound(ctx)
	defer cancel()

	errs := make([]error, len(items))
	for _, bindings := range []bool{false, true} {
		var stage []int
		for n, i := range items {
			if (i.binding != nil) == bindings {
				stage = append(stage, n)
			}
		}
		a.inParallel(stage, func(n int) { errs[n] = a.applyOne(ctx, items[n], restoring) })
		if err := cmp.Or(errs...); err != nil && (!restoring || ctx.Err() != nil) {
			return err
		}
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	return errors.Join(errs[:min(len(errs), 3)]...)
}

// inParallel uses the channels that are open, and opens another only for two items
// or more: that costs the broker as much as declaring two that exist.
func (a *Admin) inParallel(items []int, do func(int)) {
	var taken atomic.Int64
	work := func() {
		for n := int(taken.Add(1)); n <= len(items); n = int(taken.Add(1)) {
			do(items[n-1])
		}
	}
	channels := min(max(len(items)/2, a.pool.Idle()), len(items), parallel)
	var helpers sync.WaitGroup
	for n := 1; n < channels; n++ {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

func (a *Admin) applyOne(ctx context.Context, i item, restoring bool) error {
	if err := a.gate.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("declare %v: %w", i, a.pair.Consuming().Why(err))
	}
	defer a.gate.Release(1)
	if restoring && !i.existing() && !a.memory.has(i.String()) {
		return nil
	}

	_, err := link.Ask(ctx, a.pool, func(ch *amqp.Channel, s *link.Session) (struct{}, error) {
		return struct{}{}, a.tell(ch, s, i)
	})
	switch {
	case restoring && errors.Is(err, ErrNotFound) && i.binding != nil && transit.IsDelayExit(*i.binding):
		a.memory.forget(i) // its target was someone else's to delete
		return nil
	case err != nil && i.existing():
		return fmt.Errorf("check %v: %w", i, err)
	case err != nil:
		return fmt.Errorf("declare %v: %w", i, classify(err))
	}
	a.memory.remember(i)
	return nil
}

func (a *Admin) tell(ch *amqp.Channel, s *link.Session, i item) error {
	switch {
	case i.exchange != nil:
		return topology.Exchange(ch, *i.exchange)
	case i.queue != nil && i.queue.Anonymous:
		return a.names.declare(ch, s, *i.queue)
	case i.queue != nil:
		_, err := topology.Queue(ch, *i.queue)
		return err
	}
	b := *i.binding
	b.Queue = a.names.resolve(b.Queue)
	return topology.Bind(ch, b)
}
