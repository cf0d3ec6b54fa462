package template

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/springhare/springhare/internal/publish"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// A transaction is held in memory, here and in the broker, until it commits.
const (
	maxTxSends = 100_000
	maxTxBytes = 256 << 20
)

// Tx gathers the sends of one transaction. It is safe for concurrent use.
type Tx struct {
	tmpl *Template

	mu        sync.Mutex
	envelopes []*wire.Envelope
	size      int
	ended     bool
}

// Transact runs fn and, if it returns nil, commits its sends together. If fn
// fails or panics, none is sent. A transaction holds up to 100,000 sends and 256 MiB.
//
// RabbitMQ's commit is not atomic across queues. If a send is unroutable or a
// queue is full, the error says so, but the others stay committed; a broker
// crash during the commit can keep some too. A commit that is caught by a lost
// connection goes again whole, under the same ids.
func (t *Template) Transact(ctx context.Context, fn func(*Tx) error) error {
	tx := &Tx{tmpl: t}
	defer tx.end()
	if err := fn(tx); err != nil {
		return err
	}
	envelopes := tx.end()
	if len(envelopes) == 0 {
		return nil
	}
	if err := t.commit(ctx, envelopes); err != nil {
		return fmt.Errorf("template: commit %d sends: %w", len(envelopes), err)
	}
	return nil
}

func (t *Template) commit(ctx context.Context, envelopes []*wire.Envelope) error {
	sends, err := t.pair.BeginSend(false)
	if err != nil {
		return publish.NotSent(err)
	}
	defer sends.Done()
	ctx, cancel := t.pair.Bound(ctx)
	defer cancel()
	return t.transactions.Commit(ctx, envelopes)
}

// Send adds m to the transaction. It fails for a message that is invalid or whose
// exchange is missing, and the transaction can go on without it.
func (tx *Tx) Send(ctx context.Context, exchange, key string, m message.Message, opts ...SendOption) error {
	c := tx.tmpl.newCall(exchange, key, opts)
	defer tx.tmpl.recycle(c)
	c.tx, c.out.Message = tx, m
	return tx.tmpl.send(ctx, c, tx.tmpl.edit(c))
}

// ConvertAndSend converts v and adds it, as [Tx.Send] does.
func (tx *Tx) ConvertAndSend(ctx context.Context, exchange, key string, v any, opts ...SendOption) error {
	c := tx.tmpl.newCall(exchange, key, opts)
	defer tx.tmpl.recycle(c)
	c.tx = tx
	return tx.tmpl.send(ctx, c, tx.tmpl.convert(c, v))
}

// stage is [Template.finish] for a send in a transaction.
func (tx *Tx) stage(ctx context.Context, out *Outgoing) error {
	s, err := tx.tmpl.address(ctx, out)
	if err == nil {
		err = tx.tmpl.exchanges.Check(ctx, s.Exchange)
	}
	if err != nil {
		return err
	}
	s.Body = slices.Clone(s.Body) // the caller may reuse it as soon as we return

	tx.mu.Lock()
	defer tx.mu.Unlock()
	switch size := tx.size + len(s.Body) + s.HeaderSize; {
	case tx.ended:
		return publish.NotSent(errors.New("the transaction has ended"))
	case len(tx.envelopes) == maxTxSends || size > maxTxBytes:
		return publish.NotSent(fmt.Errorf("a transaction holds %d sends and %d bytes at most: split it", maxTxSends, maxTxBytes))
	default:
		tx.envelopes, tx.size = append(tx.envelopes, &s.Envelope), size
		return nil
	}
}

func (tx *Tx) end() []*wire.Envelope {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.ended = true
	return tx.envelopes
}
