package admin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/connection"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/health"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/topology"
)

var (
	// ErrNotFound matches the error for a queue or exchange that does not exist.
	ErrNotFound = link.ErrNotFound
	// ErrConflict matches the error for something that exists with other
	// settings. Its text names the setting and both values.
	ErrConflict = errors.New("it exists with other settings: match them, or use Existing")
	// ErrInUse matches the error of a delete that [IfUnused] or [IfEmpty] stopped.
	ErrInUse = errors.New("it is in use or not empty")
)

// parallel is how many calls one declaration has under way at once.
const parallel = 8

// Admin manages a client's topology. It is safe for concurrent use. It works on
// the consuming connection, so an alarm does not stop it, and the exclusive
// queues that it declares can be listened to.
type Admin struct {
	pair   *link.Pair
	pool   *link.Pool
	memory memory
	names  names
	health health.Indicator
	// gate is shared while declaring and held whole while removing, so that a
	// restore under way cannot bring back what has just been removed.
	gate tasks.Semaphore

	mu         sync.Mutex
	registered []declare.Declarable
}

// New returns an admin that uses conn.
func New(conn *connection.Connection) *Admin {
	pair := (*link.Pair)(conn)
	a := &Admin{pair: pair, pool: pair.Consuming().NewPool(parallel, nil).Growing(), gate: tasks.NewSemaphore(math.MaxInt64)}
	a.health.Set(nil)
	pair.OnReconnect(a.restoreAll)
	return a
}

// Declare declares ds and everything they refer to, exchanges first. Nothing
// reaches the broker unless all of them are valid.
func (a *Admin) Declare(ctx context.Context, ds ...declare.Declarable) error {
	t, err := topology.Collect(ds...)
	if err == nil {
		err = a.apply(ctx, itemsOf(t), false)
	}
	return prefix(err)
}

// Register checks ds now, and leaves declaring them to [Admin.Initialize]. It is
// for code that runs before there is a connection; under fx, see [Topology].
func (a *Admin) Register(ds ...declare.Declarable) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := slices.Concat(a.registered, ds)
	if _, err := topology.Collect(all...); err != nil {
		return prefix(err)
	}
	a.registered = all
	return nil
}

// Initialize declares what has been registered. [Module] calls it at start.
func (a *Admin) Initialize(ctx context.Context) error {
	a.mu.Lock()
	ds := a.registered
	a.mu.Unlock()
	if err := a.Declare(ctx, ds...); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.registered = a.registered[min(len(ds), len(a.registered)):]
	return nil
}

// Declared returns what has been registered or declared, and not removed since.
func (a *Admin) Declared() []declare.Declarable {
	a.mu.Lock()
	ds := slices.Clone(a.registered)
	a.mu.Unlock()
	for _, i := range a.memory.all() {
		ds = append(ds, i.declarable())
	}
	return ds
}

// QueueInfo is the state of a queue.
type QueueInfo struct {
	// Name is the broker's name for the queue, which an anonymous queue gets anew
	// on each connection.
	Name string
	// Messages counts those that wait, not those that a consumer holds unacked.
	Messages  int
	Consumers int
}

// QueueInfo describes a queue, or fails with [ErrNotFound].
func (a *Admin) QueueInfo(ctx context.Context, name string) (QueueInfo, error) {
	return onQueue(ctx, a, "inspect", name, false, func(ch *amqp.Channel, name string) (QueueInfo, error) {
		q, err := topology.Queue(ch, declare.QueueDefinition{Name: name, Existing: true})
		return QueueInfo(q), err
	})
}

// Purge removes the messages that wait in a queue, and returns how many. A stream
// cannot be purged.
func (a *Admin) Purge(ctx context.Context, name string) (int, error) {
	q := a.memory.queue(a.names.standIn(name))
	mayBeStream := q == nil || q.Existing || q.Type() == "stream"
	return onQueue(ctx, a, "purge", name, mayBeStream, func(ch *amqp.Channel, name string) (int, error) {
		return ch.QueuePurge(name, false)
	})
}

// Statuses reports whether the topology came back after the last reconnect.
func (a *Admin) Statuses() []health.Status { return []health.Status{a.health.Status("topology")} }

// onQueue calls fn with the broker's name for a queue. The broker refuses some calls
// on some types of queue by closing the connection, so a risky call gets its own.
func onQueue[T any](ctx context.Context, a *Admin, verb, name string, risky bool, fn func(*amqp.Channel, string) (T, error)) (T, error) {
	ctx, cancel := a.pair.Bound(ctx)
	defer cancel()

	var value T
	call := func(ch *amqp.Channel, _ *link.Session) (T, error) { return fn(ch, a.names.resolve(name)) }
	_, err := declare.Collect(declare.Existing(name))
	switch {
	case err != nil:
	case risky:
		value, err = link.Aside(ctx, a.pair.Consuming(), call)
	default:
		value, err = link.Ask(ctx, a.pool, call)
	}
	if err != nil {
		return value, fmt.Errorf("admin: %s queue %q: %w", verb, name, classify(err))
	}
	return value, nil
}

// classify adds the sentinel that a refusal stands for.
func classify(err error) error {
	if link.Code(err) != amqp.PreconditionFailed {
		return err
	}
	switch text := err.Error(); {
	case strings.Contains(text, "inequivalent arg"):
		return fmt.Errorf("%w: %w", ErrConflict, err)
	case strings.HasSuffix(text, " in use"), strings.HasSuffix(text, " not empty"):
		return fmt.Errorf("%w: %w", ErrInUse, err)
	}
	return err
}

func prefix(err error) error {
	if err != nil {
		return fmt.Errorf("admin: %w", err)
	}
	return nil
}
