package outbox

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/springhare/springhare/internal/identity"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/outbox/internal/store"
)

const defaultRetention = 7 * 24 * time.Hour

// inbox is one listener's middleware.
type inbox struct {
	box       *Outbox
	key       func(message.Message) (string, error)
	retention time.Duration
	isolation sql.IsolationLevel
	mishaps   mishaps
}

// Inbox runs a listener's handler in a transaction, which [TxFrom] returns, and
// records the message there. If the handler returns nil, its writes, its outbox
// sends and the record commit together; otherwise none does. A message that is
// recorded already is acked and skipped, and one that is being handled elsewhere
// waits for the outcome.
//
// A deadlock or a database outage uses up no try. A message with no id is parked,
// unless there is a [Key]. Reply, Manual and Batch listeners are refused.
func (o *Outbox) Inbox(opts ...InboxOption) listener.Option {
	return listener.Configure(func(info listener.Info) (listener.Option, error) {
		in, err := newInbox(o, info, opts)
		if err != nil {
			return nil, fmt.Errorf("outbox: Inbox: %w", err)
		}
		return listener.Use(func(next listener.Handler) listener.Handler {
			return func(ctx context.Context, m message.Message) error { return in.handle(ctx, m, next) }
		}), nil
	})
}

func newInbox(box *Outbox, info listener.Info, opts []InboxOption) (*inbox, error) {
	switch {
	case box == nil:
		return nil, errors.New("the *Outbox is nil")
	case info.Replies:
		return nil, errors.New("a Reply listener would answer before its commit, and never answer a duplicate: use Handle, and send the answer through the outbox")
	case info.Manual:
		return nil, errors.New("a Manual listener may ack before its writes are done: use Handle")
	case info.Batches:
		return nil, errors.New("a Batch listener would need a transaction for each item: use Handle with Concurrency")
	}
	in := &inbox{box: box, retention: defaultRetention}
	for _, opt := range opts {
		if opt == nil {
			return nil, errors.New("an option is nil")
		}
		if err := opt.apply(in); err != nil {
			return nil, err
		}
	}
	return in, nil
}

type txKey struct{}

// TxFrom returns the transaction of a handler that has an inbox, and otherwise
// nil. The handler must not commit it, roll it back or use it after returning.
func TxFrom(ctx context.Context) *sql.Tx {
	tx, _ := ctx.Value(txKey{}).(*sql.Tx)
	return tx
}

var (
	errTwice      = errors.New("outbox: the listener has two inboxes: remove one, perhaps from listener.Config.Defaults")
	errRolledBack = errors.New("the database rolled the transaction back, and the handler ignored the error")
	errEnded      = errors.New("outbox: the handler ended the inbox's transaction: return nil to commit, or an error to roll back")
)

func (in *inbox) handle(ctx context.Context, m message.Message, next listener.Handler) error {
	key, err := identity.Key("", &m, in.key, "outbox.Key")
	if err != nil {
		return listener.Permanent(named(err))
	}
	s, err := in.box.started()
	if err != nil {
		return listener.Unavailable(named(err))
	}
	if TxFrom(ctx) != nil { // the second would wait for the first for ever
		return listener.Unavailable(errTwice)
	}
	digest := store.Digest(sha256.Sum256([]byte(key)))
	failed, err := in.transact(ctx, s, digest, func(ctx context.Context) error { return next(ctx, m) })
	return in.judge(ctx, digest, failed, err)
}

// transact also returns where it failed, if it did.
func (in *inbox) transact(ctx context.Context, s *store.Store, digest store.Digest, handler func(context.Context) error) (stage, error) {
	// A transaction lives as long as the context that began it, so the limit on our
	// own steps is a timer that rests while the handler runs.
	life, end := context.WithCancel(ctx)
	defer end()
	watchdog := time.AfterFunc(timeout, end)
	defer watchdog.Stop()

	tx, err := in.box.db.BeginTx(life, &sql.TxOptions{Isolation: in.isolation})
	if err != nil {
		return opening, fmt.Errorf("outbox: begin a transaction: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // the outcome is decided by then
	isNew, err := s.Record(life, tx, digest, in.retention)
	if err != nil {
		return opening, fmt.Errorf("outbox: record the message: %w", err)
	}
	if !isNew {
		listener.MarkDuplicate(ctx)
		return opening, nil
	}

	watchdog.Stop()
	err = handler(context.WithValue(ctx, txKey{}, tx))
	watchdog.Reset(timeout)
	if err != nil {
		if lost := tx.Rollback(); lost != nil && !errors.Is(lost, sql.ErrTxDone) {
			return disconnected, err
		}
		return handling, err
	}

	intact, err := s.Intact(life, tx, digest)
	if err == nil && !intact {
		err = errRolledBack
	} else if err == nil {
		err = tx.Commit()
	}
	switch {
	case err == nil:
		in.box.nudge() // the handler's sends can be seen now
		return committing, nil
	case errors.Is(err, sql.ErrTxDone) && life.Err() == nil:
		return handling, listener.Permanent(errEnded)
	}
	return committing, fmt.Errorf("outbox: commit: %w", err)
}
