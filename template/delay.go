package template

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/admin"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/publish"
	"github.com/springhare/springhare/internal/topology"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/message"
)

// enter returns a message as it enters the delay queues, and where.
func (d *delays) enter(out *Outgoing) (m *message.Message, entry string, level int, err error) {
	_, cc := out.Message.Headers["CC"]
	_, bcc := out.Message.Headers["BCC"]
	switch {
	case out.Delay > transit.MaxDelay:
		err = fmt.Errorf("Delay(%v): want 366 days at most", out.Delay)
	case out.Message.Expiration != 0:
		err = errors.New("an expiration would cut the delay short: put a MessageTTL on the queue instead")
	case cc || bcc: // the broker would repeat them in x-death at every level
		err = errors.New("a delayed message cannot have CC or BCC: send it once for each key")
	case out.Exchange == "" && out.Key == "":
		err = errors.New("a delayed send to the default exchange needs a queue's name as its key")
	case !d.exits.Has(target(out)):
		_, err = declare.Collect(transit.DelayExit(out.Exchange, out.Key))
	}
	if err != nil {
		return nil, "", 0, err
	}
	delayed, entry, level := transit.Delay(out.Message, out.Exchange, out.Key, out.Delay)
	return &delayed, entry, level, nil
}

// DelayTopology returns what [Delay] declares for delays up to longest through the
// given exchanges, to draw it or to review it.
func DelayTopology(longest time.Duration, exchanges ...string) []declare.Declarable {
	_, _, top := transit.Delay(message.Message{}, "", "", min(max(longest, 1), transit.MaxDelay))
	var ds []declare.Declarable
	for level := -1; level <= top; level++ {
		ds = append(ds, transit.DelayLevel(level))
	}
	for _, exchange := range exchanges {
		ds = append(ds, transit.DelayExit(exchange, ""))
	}
	return ds
}

// delays declares the delay queues as sends come to need them. They are durable,
// so the admin is told only of the exits, which go whenever their targets do.
type delays struct {
	pool   *link.Pool
	levels *link.Memo[int]
	exits  *link.Memo[destination]
}

func newDelays(pair *link.Pair, adm *admin.Admin) *delays {
	d := &delays{pool: pair.Consuming().NewPool(1, nil)}
	d.levels = link.NewMemo(pair.Consuming(), link.DelayLevels, time.Minute, d.declareLevel)
	// Someone else may delete a target and declare it again, which drops our
	// binding without a word.
	d.exits = link.NewMemo(pair.Consuming(), link.DelayExits, 100*time.Millisecond, func(ctx context.Context, to destination) error {
		return adm.Bind(ctx, transit.DelayExit(to.exchange, to.key))
	})
	return d
}

// target is what an exit is bound to: an exchange, or for the default one a queue.
func target(out *Outgoing) destination {
	if out.Exchange == "" {
		return destination{key: out.Key}
	}
	return destination{exchange: out.Exchange}
}

func (d *delays) prepare(ctx context.Context, out *Outgoing, top int) error {
	if err := d.levels.Ensure(ctx, top); err != nil {
		return publish.NotSent(fmt.Errorf("declare the delay queues: %w", err))
	}
	to := target(out)
	err := d.exits.Ensure(ctx, to)
	switch missing := errors.Is(err, link.ErrNotFound); {
	case err == nil, missing && to.exchange == "" && out.AllowUnroutable:
		return nil
	case missing && to.exchange == "":
		return ErrUnroutable
	case missing:
		return err
	}
	return publish.NotSent(fmt.Errorf("bind the delay queues to their target: %w", err))
}

// declareLevel declares a level, after those below it.
func (d *delays) declareLevel(ctx context.Context, i int) error {
	level, err := topology.Collect(transit.DelayLevel(i))
	if err == nil && i >= 0 {
		err = d.levels.Ensure(ctx, i-1)
	}
	if err != nil {
		return err
	}
	return d.pool.Do(ctx, func(ch *amqp.Channel) error { return topology.Apply(ch, level) })
}
