package transit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/publish"
	"github.com/springhare/springhare/message"
)

// Error texts are cut so that a copy's headers stay within a frame.
const (
	maxReason      = 2 << 10
	maxRetryReason = 256
	maxStack       = 4 << 10
)

var failureHeaders = []string{
	message.HeaderReason, message.HeaderStack, message.HeaderExchange, message.HeaderRoutingKey,
	message.HeaderQueue, message.HeaderTries, message.HeaderFailedAt,
}

// Reason cuts an error's text to the size that a header may have.
func Reason(err error) string { return shorten(err.Error(), maxReason) }

// DeliveryLimit returns the limit that the broker applies to q if it is a quorum
// queue, or -1 if it has none.
func DeliveryLimit(q declare.QueueDefinition) int {
	if limit, ok := q.DeliveryLimit(); ok {
		return limit
	}
	if q.Type() == "classic" || q.Existing && strings.HasSuffix(q.Name, ".parked") {
		return -1
	}
	return DefaultDeliveryLimit
}

// CheckLimit refuses a queue that would drop a message the first time it came back.
func CheckLimit(q declare.QueueDefinition, limit int) error {
	if _, _, deadLetters := q.DeadLetter(); limit == 0 && !deadLetters {
		return fmt.Errorf("with a delivery limit of 0, queue %q drops whatever a consumer gives back: raise it, or add DeadLetter", q.Name)
	}
	return nil
}

// Carrier stores copies of received messages.
type Carrier struct {
	// Send publishes a message as it is, and waits for its confirm.
	Send func(ctx context.Context, exchange, key string, m message.Message) error
	// Restore declares a queue that has turned out to be missing.
	Restore func(context.Context, declare.QueueSpec) error
}

// Enqueue stores m in q.
func (c Carrier) Enqueue(ctx context.Context, q declare.QueueSpec, m message.Message) error {
	err := c.Send(ctx, "", q.Name(), m)
	if errors.Is(err, publish.ErrUnroutable) {
		if err = c.Restore(ctx, q); err == nil {
			err = c.Send(ctx, "", q.Name(), m)
		}
	}
	return err
}

// Park stores a copy of m, which failed in q, with the reason and the stack of a
// panic, if any. It goes to q's dead-letter exchange if that takes it and has not
// had it before, and otherwise to q's parking queue.
func (c Carrier) Park(ctx context.Context, q declare.QueueSpec, m message.Message, reason error, stack string) (deadLettered bool, err error) {
	failed := Copy(m)
	h := failed.Headers
	// The wire keeps whole seconds. Any finer, and copies with one id and body would
	// seem to differ, and go one at a time.
	h[message.HeaderReason], h[message.HeaderFailedAt] = Reason(reason), time.Now().Truncate(time.Second)
	h[message.HeaderQueue], h[message.HeaderTries] = m.Origin.Queue, int64(m.Origin.Attempt)
	h[message.HeaderExchange], h[message.HeaderRoutingKey] = m.Origin.Exchange, m.Origin.Key
	if delete(h, message.HeaderStack); stack != "" {
		h[message.HeaderStack] = shorten(stack, maxStack)
	}

	earlier, _ := h[headerDeadLettered].([]any)
	sentBack := slices.ContainsFunc(earlier, func(queue any) bool { return queue == any(m.Origin.Queue) })
	if exchange, key, ok := q.Definition().DeadLetter(); ok && !sentBack {
		dead := failed
		dead.Headers = h.With(headerDeadLettered, append(slices.Clip(earlier), m.Origin.Queue))
		err := c.Send(ctx, exchange, cmp.Or(key, m.Origin.Key), dead)
		if !errors.Is(err, publish.ErrUnroutable) && !errors.Is(err, publish.ErrNacked) && !link.ClosesChannelOnly(err) {
			return true, err
		}
	}
	return false, c.Enqueue(ctx, q.Parked(), failed)
}
