// Package publish is the one way out: it publishes envelopes in order on a
// shared channel, gives each its own answer, and repeats those that a lost
// channel left in doubt.
package publish

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math/bits"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/wire"
)

// The ways in which a send fails, beside a refusal in the broker's own words.
var (
	ErrNotSent     = errors.New("not sent")
	ErrUnroutable  = errors.New("refused: no queue is bound to take it")
	ErrNacked      = errors.New("refused: a queue is full or could not store it")
	ErrUnconfirmed = errors.New("unconfirmed: the broker may or may not have it")
)

// NotSent marks cause as having stopped a message before the broker saw it.
func NotSent(cause error) error { return fmt.Errorf("%w: %w", ErrNotSent, cause) }

// Unconfirmed marks cause as having ended the wait for the broker's answer.
func Unconfirmed(cause error) error { return fmt.Errorf("%w: %w", ErrUnconfirmed, cause) }

// Send is one envelope on its way. Fill the exported fields and pass it to
// [Lane.Start]; the lane's lock guards the rest.
type Send struct {
	wire.Envelope
	// UniqueID promises that no other message has this one's id.
	UniqueID bool
	// Expire has the message expire at the deadline of its context, unless it
	// has an expiration already.
	Expire bool

	lane    *Lane
	ctx     context.Context
	print   fingerprint
	weight  int64
	flight  *flight // where it was last published; nil while it waits
	confirm *amqp.DeferredConfirmation
	// answered is set once confirm has been seen to be done.
	answered, returned bool
	// doubts counts earlier attempts that the broker may have stored.
	doubts int
	// suspect is set if it may be why the broker closed its channel.
	suspect *closure

	finished bool
	err      error
	done     chan struct{}
}

// Done closes when the send has its answer.
func (s *Send) Done() <-chan struct{} { return s.done }

// Err returns the answer, after Done.
func (s *Send) Err() error { return s.err }

// Channel returns a context that ends with the channel that confirmed the send.
func (s *Send) Channel() context.Context { return s.flight.ctx }

// Wait returns the answer, and gives up on it when the send's context ends.
func (s *Send) Wait() error {
	if cause := tasks.Await(s.ctx, s.done); cause != nil {
		s.Abandon(s.lane.link.Why(cause))
	}
	return s.err
}

// Abandon ends the send, if it has no answer yet. The lane never touches the
// body again.
func (s *Send) Abandon(cause error) {
	s.lane.mu.Lock()
	defer s.lane.mu.Unlock()
	if !s.finished {
		s.lane.abandon(s, cause)
	}
}

// Delivered ends a send that is known to have arrived, whether or not its confirm has.
func (s *Send) Delivered() {
	s.lane.mu.Lock()
	defer s.lane.mu.Unlock()
	if !s.finished {
		s.finish(nil)
		s.lane.pump()
	}
}

// fail ends a send that its last attempt certainly did not store.
func (s *Send) fail(err error) {
	if s.doubts > 0 {
		// As text: errors.Is must not find a second verdict inside this one.
		err = fmt.Errorf("%w: a repeat was then %s", ErrUnconfirmed, err.Error())
	}
	s.finish(err)
}

// interrupt ends a send for a reason that is no answer of the broker's.
func (s *Send) interrupt(cause error) {
	if s.flight != nil || s.doubts > 0 {
		s.finish(Unconfirmed(cause))
	} else {
		s.finish(NotSent(cause))
	}
}

func (s *Send) finish(err error) {
	s.finished, s.err, s.Body = true, err, nil
	if s.flight != nil {
		s.flight.live--
	}
	s.lane.window.Release(s.weight)
	close(s.done)
}

// fingerprint tells which send a returned message was: a return carries no
// sequence number, and ids may repeat or be missing.
type fingerprint struct {
	id, correlationID, exchange, key string
	body                             uint64
}

var seed = maphash.MakeSeed()

func (s *Send) takeFingerprint() {
	s.print = fingerprint{id: s.MessageId, correlationID: s.CorrelationId, exchange: s.Exchange, key: s.Key}
	if !s.UniqueID {
		s.print.body = maphash.Bytes(seed, s.Body)
	}
}

func (s *Send) matches(r *amqp.Return) bool {
	p := fingerprint{r.MessageId, r.CorrelationId, r.Exchange, r.RoutingKey, s.print.body}
	return s.Mandatory && !s.returned && p == s.print && (s.UniqueID || maphash.Bytes(seed, r.Body) == p.body)
}

// shape is what the broker looks at when it refuses a message by closing the channel.
type shape struct {
	exchange, user string
	magnitude      int
}

func (s *Send) shape() shape { return shape{s.Exchange, s.UserId, bits.Len(uint(len(s.Body)))} }
