package admin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/topology"
	"github.com/springhare/springhare/internal/transit"
)

// Condition restricts a delete.
type Condition struct{ unused, empty bool }

// IfUnused spares a queue that has consumers, or an exchange that has bindings.
func IfUnused() Condition { return Condition{unused: true} }

// IfEmpty spares a queue that holds messages.
func IfEmpty() Condition { return Condition{empty: true} }

func combine(conditions []Condition) (all Condition) {
	for _, c := range conditions {
		all = Condition{all.unused || c.unused, all.empty || c.empty}
	}
	return all
}

// DeleteQueue deletes a queue and returns how many messages went with it. A
// missing queue is [ErrNotFound], and is forgotten all the same. A listener that
// is still running brings its queue back: pause it first.
//
// RabbitMQ takes conditions for classic queues only. For other types they are
// checked just before the delete, not atomically with it.
func (a *Admin) DeleteQueue(ctx context.Context, name string, conditions ...Condition) (deleted int, err error) {
	name, c := a.names.standIn(name), combine(conditions)
	err = a.remove(ctx, item{queue: &declare.QueueDefinition{Name: name}}, func(ctx context.Context) error {
		// The broker would call deleting a missing queue a success.
		info, err := a.QueueInfo(ctx, name)
		if err != nil {
			return err
		}
		if c.unused && info.Consumers > 0 || c.empty && info.Messages > 0 {
			return fmt.Errorf("admin: delete queue %q: %w: %d consumers, %d messages", name, ErrInUse, info.Consumers, info.Messages)
		}
		q := a.memory.queue(name)
		if q != nil && !q.Existing && (q.Type() == "quorum" || q.Type() == "stream") {
			c = Condition{}
		}
		mayBeReplicated := q == nil || !q.Exclusive
		deleted, err = onQueue(ctx, a, "delete", name, mayBeReplicated && c != Condition{}, c.deleteQueue)
		if link.Code(err) == amqp.NotImplemented {
			deleted, err = onQueue(ctx, a, "delete", name, false, Condition{}.deleteQueue)
		}
		if err == nil {
			a.names.given.Delete(name)
		}
		return err
	})
	return deleted, err
}

func (c Condition) deleteQueue(ch *amqp.Channel, name string) (int, error) {
	return ch.QueueDelete(name, c.unused, c.empty, false)
}

// DeleteExchange deletes an exchange with its bindings. A missing exchange is
// [ErrNotFound], and is forgotten all the same.
func (a *Admin) DeleteExchange(ctx context.Context, name string, conditions ...Condition) error {
	c := combine(conditions)
	if c.empty {
		return fmt.Errorf("admin: delete exchange %q: IfEmpty is for queues: use IfUnused", name)
	}
	t, err := declare.Collect(declare.Direct(name).Existing())
	if err != nil {
		return prefix(err)
	}
	return a.remove(ctx, item{exchange: &t.Exchanges[0]}, func(ctx context.Context) error {
		err := a.pool.Do(ctx, func(ch *amqp.Channel) error {
			if err := topology.Exchange(ch, t.Exchanges[0]); err != nil {
				return err
			}
			return ch.ExchangeDelete(name, c.unused, false)
		})
		if err != nil {
			return fmt.Errorf("admin: delete exchange %q: %w", name, classify(err))
		}
		return nil
	})
}

// Bind declares bindings between things that exist, or fails with [ErrNotFound].
func (a *Admin) Bind(ctx context.Context, bindings ...declare.Binding) error {
	return a.Declare(ctx, a.declarables(bindings)...)
}

// Unbind removes bindings. One that does not exist is no error: the broker does
// not say.
func (a *Admin) Unbind(ctx context.Context, bindings ...declare.Binding) error {
	t, err := topology.Collect(a.declarables(bindings)...)
	if err != nil {
		return prefix(err)
	}
	for _, b := range t.Bindings {
		id := item{binding: new(b)}
		b.Queue = a.names.resolve(b.Queue)
		err := a.remove(ctx, id, func(ctx context.Context) error {
			return a.pool.Do(ctx, func(ch *amqp.Channel) error { return topology.Unbind(ch, b) })
		})
		if err != nil {
			return fmt.Errorf("admin: remove %v: %w", id, err)
		}
	}
	return nil
}

func (a *Admin) declarables(bindings []declare.Binding) []declare.Declarable {
	ds := make([]declare.Declarable, len(bindings))
	for i, b := range bindings {
		b.Queue = a.names.standIn(b.Queue)
		ds[i] = b
	}
	return ds
}

// remove runs do while nothing is being declared, and forgets id if it is gone.
func (a *Admin) remove(ctx context.Context, id item, do func(context.Context) error) error {
	ctx, cancel := a.pair.Bound(ctx)
	defer cancel()
	if err := a.gate.Acquire(ctx, math.MaxInt64); err != nil {
		return fmt.Errorf("admin: remove %v: %w", id, a.pair.Consuming().Why(context.Cause(ctx)))
	}
	defer a.gate.Release(math.MaxInt64)
	defer a.pair.Revise(a.affected(id)...)

	err := do(ctx)
	if err == nil || errors.Is(err, ErrNotFound) {
		a.memory.forget(id)
	}
	return err
}

// affected lists what sends must check again once an item has been removed.
func (a *Admin) affected(gone item) []link.Topic {
	topics := []link.Topic{link.DelayExits}
	if a.memory.mayEndExchange(gone) {
		topics = append(topics, link.Exchanges)
	}
	if strings.Contains(gone.String(), transit.DelayPrefix) {
		topics = append(topics, link.DelayLevels)
	}
	return topics
}
