package listener

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/message"
)

// Batch calls fn with up to size messages of q, as soon as there are that many or
// the first has waited for wait. [Concurrency] is how many batches run at once.
//
// An error fails every item, and [ItemErrors] only some. Each item has its own
// middleware calls, tries and parking, and comes back in a later batch.
//
// With [OrderBy] a batch holds one message of each key, and a message that has
// waited for its key does not wait for its batch to fill.
func Batch[T any](q declare.QueueSpec, size int, wait time.Duration, fn func(context.Context, []T) error, opts ...Option) Listener {
	l := newListener[T](q, fn == nil, opts, func(r *runner) Handler {
		g := &gatherer[T]{runner: r, wait: wait, fn: fn}
		return g.handle
	})
	l.kind.batchSize = size
	if size < 1 || size > math.MaxUint16 || wait <= 0 || wait > maxInPlace {
		l.kind.err = fmt.Errorf("Batch of %d within %v: want a size of 1 to 65535, and a wait above zero and up to %v", size, wait, maxInPlace)
	}
	return l
}

// ItemErrors is what a [Batch] handler returns to fail the items at these indexes.
// The others have succeeded.
type ItemErrors map[int]error //nolint:errname // it is several, as errname allows for slices

func (e ItemErrors) Error() string {
	if len(e) == 0 {
		return "no item failed"
	}
	first := slices.Min(slices.Collect(maps.Keys(e)))
	return fmt.Sprintf("%d items failed, the first at index %d: %v", len(e), first, e[first])
}

type itemsKey struct{}

// Items returns, inside a [Batch] handler, the context of each item as its
// middleware left it. Pass one to [MessageFrom] for that item's message.
func Items(ctx context.Context) []context.Context {
	items, _ := ctx.Value(itemsKey{}).([]context.Context)
	return items
}

// BatchMiddleware wraps each call of a [Batch] handler, where [Middleware] wraps
// each item. next returns nil if only single items failed; an error fails them all.
type BatchMiddleware func(ctx context.Context, next func(context.Context) error) error

// UseBatch wraps a [Batch] handler's calls, the first outermost. Other kinds of
// listener ignore it.
func UseBatch(mw ...BatchMiddleware) Option {
	valid := !slices.ContainsFunc(mw, func(mw BatchMiddleware) bool { return mw == nil })
	return option(valid, func(s *settings) { s.batchMiddleware = append(s.batchMiddleware, mw...) }, "UseBatch: a middleware is nil")
}

// regroupTime is how long a message that has waited for its key waits for the others
// that the same batch held up. With few keys, no batch would ever fill.
const regroupTime = 200 * time.Microsecond

// gatherer turns single tries into batches: each try waits for its batch's outcome.
type gatherer[T any] struct {
	*runner
	wait time.Duration
	fn   func(context.Context, []T) error

	mu       sync.Mutex
	filling  *batch[T]
	full     []*batch[T]
	running  int
	lastSize int // the best guess at the next batch's
}

type batch[T any] struct {
	items   []*item
	values  []T
	due     bool
	disarm  []func() // for its wait, and then for regroupTime
	done    chan struct{}
	company *company
}

// company counts the tries of one batch, and those that have been decided.
type company struct{ joined, decided atomic.Int32 }

// leave lets the acks of a batch go once the last of its tries has been decided.
func (a *attempt) leave() {
	if c := a.company.Load(); c != nil && c.decided.Add(1) == c.joined.Load() {
		a.job.sub.acks.EndOf(int(c.joined.Load()))
	}
}

type item struct {
	ctx     context.Context
	job     *job
	outcome error
}

func (g *gatherer[T]) handle(ctx context.Context, m message.Message) error {
	v, err := decode[T](ctx, g.runner, &m)
	if err != nil {
		return err
	}
	a := attemptFrom(ctx)
	if a == nil {
		return errForeignContext
	}
	it := &item{ctx: ctx, job: a.job, outcome: errExited}
	return a.await(g.runner, g.join(a, it, v), &it.outcome)
}

func (g *gatherer[T]) join(a *attempt, it *item, v T) (done <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	b := g.filling
	if b == nil {
		b = &batch[T]{items: make([]*item, 0, g.lastSize), values: make([]T, 0, g.lastSize), done: make(chan struct{}), company: new(company)}
		g.filling = b
		g.arm(b, it.job, g.wait)
	}
	if it.job.heldUp && len(b.disarm) == 1 {
		g.arm(b, it.job, regroupTime)
	}
	b.company.joined.Add(1)
	a.company.Store(b.company)
	if b.items, b.values = append(b.items, it), append(b.values, v); len(b.items) == g.batchSize {
		g.seal()
		g.dispatch()
	}
	return b.done
}

// arm makes b due after wait, or as soon as j's subscription has no more patience.
func (g *gatherer[T]) arm(b *batch[T], j *job, wait time.Duration) {
	timeout, cancel := context.WithTimeout(j.sub.patience, wait)
	stop := context.AfterFunc(timeout, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		b.due = true
		g.dispatch()
	})
	b.disarm = append(b.disarm, func() {
		stop()
		cancel()
	})
}

func (g *gatherer[T]) seal() {
	b := g.filling
	for _, disarm := range b.disarm {
		disarm()
	}
	g.filling, g.full, g.lastSize = nil, append(g.full, b), len(b.items)
}

// dispatch runs the batches that there is room for. One that is due fills on until then.
func (g *gatherer[T]) dispatch() {
	if g.filling != nil && g.filling.due && g.running+len(g.full) < g.concurrency {
		g.seal()
	}
	for ; g.running < g.concurrency && len(g.full) > 0; g.running++ {
		b := g.full[0]
		g.full[0], g.full = nil, g.full[1:]
		go func() {
			defer func() {
				close(b.done)
				g.mu.Lock()
				defer g.mu.Unlock()
				g.running--
				g.dispatch()
			}()
			g.run(b)
		}()
	}
}

func (g *gatherer[T]) run(b *batch[T]) {
	items, values := b.items[:0], b.values[:0]
	for i, it := range b.items {
		switch {
		case it.ctx.Err() != nil:
			it.outcome = context.Cause(it.ctx)
		case !it.job.sub.shift.mayStart(it.job):
			it.outcome = errStopping
		default:
			items, values = append(items, it), append(values, b.values[i])
		}
	}
	if len(items) == 0 {
		return
	}

	ctx, cancel := context.WithCancelCause(context.WithValue(context.Background(), shiftKey{}, items[0].job.sub.shift))
	defer cancel(nil)
	contexts := make([]context.Context, len(items))
	for i, it := range items {
		contexts[i] = it.ctx
		if i == 0 || it.ctx.Done() != contexts[i-1].Done() {
			defer context.AfterFunc(it.ctx, func() { cancel(context.Cause(it.ctx)) })()
		}
	}

	failed, err := g.call(context.WithValue(ctx, itemsKey{}, contexts), values)
	for i, it := range items {
		if it.outcome = err; err == nil {
			it.outcome = failed[i]
		}
		if it.outcome != nil && ctx.Err() != nil && it.ctx.Err() == nil {
			it.outcome = fmt.Errorf("another item cancelled its batch: %w", ErrBusy)
		}
	}
}

// call keeps the failures of single items from the middleware, which would roll
// back the items that have succeeded.
func (g *gatherer[T]) call(ctx context.Context, values []T) (failed ItemErrors, err error) {
	next := func(ctx context.Context) (err error) {
		defer catch(&err)
		ctx, cancel := g.limit(ctx)
		defer cancel()
		failed, err = itemErrors(sound(g.fn(ctx, values)), len(values))
		return err
	}
	for _, mw := range slices.Backward(g.batchMiddleware) {
		inner := next
		next = func(ctx context.Context) error { return safely(func() error { return mw(ctx, inner) }) }
	}
	err = next(ctx)
	return failed, err
}

// itemErrors looks through wrapping, but not into a join: what is joined to it
// concerns the whole batch.
func itemErrors(err error, size int) (ItemErrors, error) {
	for e := err; e != nil; e = errors.Unwrap(e) {
		failed, ok := e.(ItemErrors) //nolint:errorlint // errors.As would look into joins
		if !ok {
			continue
		}
		for i := range failed {
			if i < 0 || i >= size {
				return nil, fmt.Errorf("ItemErrors names index %d of a batch of %d: %w", i, size, err)
			}
		}
		return failed, nil
	}
	return nil, err
}
