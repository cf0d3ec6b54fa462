package template

import (
	"context"
	"fmt"
	"sync"

	"github.com/springhare/springhare/internal/publish"
)

// Confirmation is the outcome, to come, of an asynchronous send.
type Confirmation struct {
	label   label
	pending pending
	signal  sync.Once
	done    chan struct{}
}

// Wait returns what [Template.Send] would have, by the send's deadline at the latest.
func (c *Confirmation) Wait() error { return c.label.describe(c.pending.Wait()) }

// Done closes when the outcome is known.
func (c *Confirmation) Done() <-chan struct{} {
	c.signal.Do(func() {
		c.done = make(chan struct{})
		go func() {
			defer close(c.done)
			_ = c.pending.Wait() // for [Confirmation.Wait] to tell
		}()
	})
	return c.done
}

// outcome is a [pending] whose result is there once running is done.
type outcome struct {
	running sync.WaitGroup
	err     error
}

func (o *outcome) Wait() error {
	o.running.Wait()
	return o.err
}

// gate opens once, however often it is told to.
type gate struct {
	shut sync.WaitGroup
	once sync.Once
}

func (g *gate) open() { g.once.Do(g.shut.Done) }

// SendAsync converts v, or takes a [message.Message] as it is, and returns as
// soon as it has its place in line. Sends made in sequence to one exchange and
// key first arrive in that order, also across a lost connection.
//
// ctx bounds the whole send, so it must outlive the call. A message's Body must
// not change until the outcome is known. With 1,024 sends or 64 MiB unconfirmed,
// SendAsync waits for room. Only the Confirmation tells of a failure.
func (t *Template) SendAsync(ctx context.Context, exchange, key string, v any, opts ...SendOption) *Confirmation {
	return t.sendAsync(ctx, t.newCall(exchange, key, opts), v)
}

func (t *Template) sendAsync(ctx context.Context, c *call, v any) *Confirmation {
	defer t.recycle(c)
	var p pending
	err := t.convert(c, v)
	switch {
	case err != nil:
	case c.divert != nil:
		err = t.run(ctx, c)
	case t.chain == nil || c.verbatim:
		p, err = t.startInScope(ctx, c)
	default:
		p, err = t.startThroughMiddleware(ctx, c)
	}
	if p == nil {
		p = &outcome{err: err}
	}
	return &Confirmation{label: c.label, pending: p}
}

func (t *Template) startInScope(ctx context.Context, c *call) (pending, error) {
	scope, err := t.scopes.join(ctx)
	if err != nil {
		return nil, publish.NotSent(err)
	}
	p, err := t.start(scope.ctx, &c.out)
	t.scopes.add(scope, p)
	return p, err
}

// startThroughMiddleware needs a goroutine: middleware returns only with the outcome.
func (t *Template) startThroughMiddleware(ctx context.Context, c *call) (pending, error) {
	sends, err := t.pair.BeginSend(true)
	if err != nil {
		return nil, publish.NotSent(err)
	}
	result := new(outcome)
	result.running.Add(1)
	c.placed = new(gate)
	c.placed.shut.Add(1)
	t.pair.Go(func() {
		defer sends.Done()
		ctx, cancel := t.pair.Bound(ctx)
		defer cancel()
		result.err = t.run(ctx, c)
		result.running.Done()
		c.placed.open()
	})
	c.placed.shut.Wait()
	return result, nil
}

// Results holds the outcome of each send of [SendAll], in order.
type Results []error

// Err returns nil if every send succeeded, and otherwise counts the failures and
// wraps the first.
func (r Results) Err() error {
	first, failed := -1, 0
	for i, err := range r {
		if err != nil {
			if failed++; first < 0 {
				first = i
			}
		}
	}
	if failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d sends failed, the first at index %d: %w", failed, len(r), first, r[first])
}

// SendAll sends values in order, with many in flight at once, and waits for all
// under one deadline. Each succeeds or fails by itself. opts apply to every one:
// to give each its own id or headers, send values of type [message.Message].
func SendAll[T any](ctx context.Context, t *Template, exchange, key string, values []T, opts ...SendOption) Results {
	ctx, cancel := t.pair.Bound(ctx)
	defer cancel()
	confirmations := make([]*Confirmation, len(values))
	for i, v := range values {
		confirmations[i] = t.SendAsync(ctx, exchange, key, v, opts...)
	}
	results := make(Results, len(values))
	for i, c := range confirmations {
		results[i] = c.Wait()
	}
	return results
}
