package link

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Aside runs fn on a connection of its own to l's broker, for a call that the
// broker may answer by closing the connection. A call that follows within a second
// takes that connection over; if it turns out to be lost, fn runs again.
func Aside[T any](ctx context.Context, l *Link, fn func(*amqp.Channel, *Session) (T, error)) (value T, err error) {
	var ch *Channel
	kept := l.aside.Swap(nil)
	if kept != nil {
		ch = kept.Channel
	} else if ch, err = l.dialAside(ctx); err != nil {
		return value, err
	}
	value, err = Call(ctx, ch, func(raw *amqp.Channel) (T, error) { return fn(raw, ch.Session) })
	if err != nil || !l.keepAside(ch) {
		briefly(ctx, ch.Session.close)
	}
	if kept != nil && errors.Is(err, ErrLost) {
		return Aside(ctx, l, fn)
	}
	return value, err
}

func (l *Link) dialAside(ctx context.Context) (*Channel, error) {
	s, err := l.Session(ctx)
	if err != nil {
		return nil, err
	}
	if s, err = l.pair.target.dial(ctx, l.pair.ctx, s.address, "aside", false, &l.pair.tasks); err != nil {
		return nil, err
	}
	ch, err := s.Open(ctx, nil)
	if err != nil {
		briefly(ctx, s.close)
	}
	return ch, err
}

// resting is one spell of an aside channel's waiting for the next call.
type resting struct{ *Channel }

func (l *Link) keepAside(ch *Channel) bool {
	spell := &resting{ch}
	if !l.aside.CompareAndSwap(nil, spell) {
		return false
	}
	time.AfterFunc(restTime, func() {
		if l.aside.CompareAndSwap(spell, nil) {
			briefly(l.pair.ctx, ch.Session.close)
		}
	})
	return true
}
