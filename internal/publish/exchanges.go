package publish

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/link"
)

// Exchanges checks that an exchange exists before its first use. Publishing to
// a missing one would close the channel that other sends share.
type Exchanges struct{ known *link.Memo[string] }

// NewExchanges returns a checker that has seen no exchange yet.
func NewExchanges(pair *link.Pair) *Exchanges {
	pool := pair.Publishing().NewPool(2, nil).Growing()
	return &Exchanges{link.NewMemo(pair.Publishing(), link.Exchanges, 0, func(ctx context.Context, name string) error {
		err := pool.Do(ctx, func(ch *amqp.Channel) error {
			return ch.ExchangeDeclarePassive(name, "", false, false, false, false, nil)
		})
		if link.Code(err) == amqp.AccessRefused {
			return nil // an account may be allowed to send to what it may not look at
		}
		return err
	})}
}

// Check returns the broker's refusal if the exchange is missing.
func (e *Exchanges) Check(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	err := e.known.Ensure(ctx, name)
	if err == nil || errors.Is(err, link.ErrNotFound) {
		return err
	}
	return NotSent(err)
}
