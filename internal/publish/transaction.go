package publish

import (
	"context"
	"errors"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/wire"
)

// Transactions publishes envelopes that commit together. A channel has either
// transactions or confirms, so these cannot share a lane.
type Transactions struct {
	link *link.Link
	pool *link.Pool
}

// NewTransactions opens no channel until the first commit.
func NewTransactions(pair *link.Pair) *Transactions {
	l := pair.Publishing()
	return &Transactions{link: l, pool: l.NewPool(16, func(ch *link.Channel) error {
		ch.WatchReturns()
		return ch.Raw.Tx()
	}).Growing()}
}

// Commit publishes and commits. If the connection goes, all of it goes again.
func (t *Transactions) Commit(ctx context.Context, envelopes []*wire.Envelope) error {
	for inDoubt := false; ; {
		committing, err := t.attempt(ctx, envelopes)
		refused := errors.Is(err, ErrUnroutable) || link.ClosesChannelOnly(err)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, link.ErrLost):
			inDoubt = inDoubt || committing
		case refused && inDoubt:
			return fmt.Errorf("%w: a repeat then failed: %s", ErrUnconfirmed, err.Error())
		case refused:
			return err
		case committing || inDoubt:
			return Unconfirmed(t.link.Why(err))
		default:
			return NotSent(err)
		}
	}
}

// attempt reports whether it got as far as asking the broker to commit.
func (t *Transactions) attempt(ctx context.Context, envelopes []*wire.Envelope) (committing bool, err error) {
	ch, err := t.pool.Take(ctx)
	if err != nil {
		return false, err
	}
	var mu sync.Mutex
	var unroutable error
	collect := func() {
		mu.Lock()
		defer mu.Unlock()
		drainReturns(ch, func(r *amqp.Return) {
			if unroutable == nil {
				unroutable = fmt.Errorf("the rest is committed, but a send to %q with key %q was %w", r.Exchange, r.RoutingKey, ErrUnroutable)
			}
		})
	}
	defer ch.Session.Watch(collect)()

	if err = t.publish(ctx, ch, envelopes); err == nil {
		committing, err = true, ch.Do(ctx, (*amqp.Channel).TxCommit)
	}
	if errors.Is(err, link.ErrLost) && ch.Raw.IsClosed() {
		err = ch.Reason() // a call on a closed channel does not say why it closed
	}
	if err != nil {
		t.pool.Discard(ch) // which rolls back
		return committing, err
	}
	collect()
	t.pool.Return(ch)
	mu.Lock()
	defer mu.Unlock()
	return true, unroutable
}

func (t *Transactions) publish(ctx context.Context, ch *link.Channel, envelopes []*wire.Envelope) error {
	for _, e := range envelopes {
		if err := fits(e, ch.Session); err != nil {
			return err
		}
		if err := ch.Session.AwaitWritable(ctx); err != nil {
			return t.link.Why(err)
		}
		if err := ch.Raw.Publish(e.Exchange, e.Key, e.Mandatory, false, e.Publishing); err != nil {
			return link.Explain(err)
		}
	}
	return nil
}
