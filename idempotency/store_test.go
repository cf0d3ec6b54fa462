package idempotency_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/springhare/springhare/idempotency"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

type storeFunc func(context.Context, []idempotency.Write) []idempotency.Result

func (f storeFunc) Apply(ctx context.Context, writes []idempotency.Write) []idempotency.Result {
	return f(ctx, writes)
}

func TestWritesGatherWhileABatchIsInFlight(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const messages = 40
	var memory memoryStore
	var arrived, calls atomic.Int32
	allArrived := make(chan struct{})
	count := func(next listener.Handler) listener.Handler {
		return func(ctx context.Context, m message.Message) error {
			if arrived.Add(1) == messages {
				close(allArrived)
			}
			return next(ctx, m)
		}
	}
	slow := storeFunc(func(ctx context.Context, writes []idempotency.Write) []idempotency.Result {
		calls.Add(1)
		select {
		case <-allArrived:
		case <-ctx.Done():
		}
		return memory.Apply(ctx, writes)
	})
	f.listen(listener.Handle(billing, succeed, listener.Use(count), f.observed(idempotency.WithStore(slow)), listener.Concurrency(messages)))
	ids := make([]string, messages)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	f.send(ids...)
	rig.Equal(t, f.tally(messages), map[listener.Outcome]int{listener.Handled: messages})
	if n := calls.Load(); n > messages*3/2 {
		t.Fatalf("%d writes took %d calls, want far fewer", 2*messages, n)
	}
}

func TestTheAckWaitsForTheMark(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var memory memoryStore
	bothClaimed, handled, marking := make(chan struct{}), make(chan struct{}, 2), make(chan struct{})
	var claims atomic.Int32
	slow := storeFunc(func(ctx context.Context, writes []idempotency.Write) []idempotency.Result {
		for _, w := range writes {
			if w.Value == "done" {
				<-marking
			} else if claims.Add(1) == 2 {
				close(bothClaimed)
			}
		}
		return memory.Apply(ctx, writes)
	})
	var acked atomic.Int32
	f.listen(listener.Handle(billing, func(context.Context, message.Message) error {
		<-bothClaimed
		handled <- struct{}{}
		return nil
	}, f.observed(idempotency.WithStore(slow)), listener.Concurrency(2), listener.Observe(func(context.Context, listener.Event) { acked.Add(1) })))
	f.send("a", "b")
	rig.Several(t, handled, 2)
	f.AwaitCount("billing", 0)
	rig.Equal(t, acked.Load(), 0)
	close(marking)
	rig.Equal(t, f.tally(2), map[listener.Outcome]int{listener.Handled: 2})
}

func TestABrokenStoreIsAnOutage(t *testing.T) {
	t.Parallel()
	for want, store := range map[string]storeFunc{
		"panicked: no disk": func(context.Context, []idempotency.Write) []idempotency.Result { panic("no disk") },
		"want one each":     func(context.Context, []idempotency.Write) []idempotency.Result { return nil },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.listen(listener.Handle(billing, succeed, f.observed(idempotency.WithStore(store))))
			f.send("a")
			rig.Fails(t, f.postponed(2).Err, nil, want)
		})
	}
}

// It flushes the scripts of a Redis that other tests may share, so it runs alone.
func TestAShardedClientRecoversFromAMissingScriptAndAnOutage(t *testing.T) {
	f := newFixture(t)
	known := f.direct.Options()
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"only": f.link.Addr()}, Username: known.Username, Password: known.Password, DB: known.DB})
	t.Cleanup(func() { ring.Close() })
	f.listen(listener.Handle(billing, succeed, f.observed(idempotency.With(ring, f.options()...)), listener.Concurrency(8)))
	f.send("a", "b", "a")
	rig.Equal(t, f.tally(3), map[listener.Outcome]int{listener.Handled: 2, listener.Duplicate: 1})

	f.link.Refuse()
	f.send("b", "c")
	rig.Eventually(t, func() error {
		if reason := f.postponed(1).Err; errors.Is(reason, listener.ErrBusy) {
			return reason
		}
		return nil
	})
	rig.Must(t, f.direct.ScriptFlush(t.Context()).Err())
	f.link.Heal()
	rig.Equal(t, f.tally(2), map[listener.Outcome]int{listener.Handled: 1, listener.Duplicate: 1})
}
