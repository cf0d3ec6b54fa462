package idempotency_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/springhare/springhare/idempotency"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

func TestALeaseIsRenewedWhileTheHandlerRuns(t *testing.T) {
	t.Parallel()
	f, p := newFixture(t), newPuppet()
	const lease = 2 * time.Second
	f.listen(listener.Handle(billing, p.handler(t), f.with(idempotency.Lease(lease))))
	f.send("a")
	running := rig.Next(t, p)
	token, began := f.value("a"), time.Now()
	rig.Contains(t, token, "claim:")

	rig.Eventually(t, func() error {
		rig.Equal(t, f.value("a"), token)
		if ttl := f.direct.PTTL(t.Context(), f.key("a")).Val(); ttl <= 0 || ttl > lease {
			t.Fatalf("the claim lasts %v, want up to %v", ttl, lease)
		}
		if time.Since(began) < lease*3/2 {
			return errors.New("one renewal would have been enough so far")
		}
		return nil
	})
	rig.Must(t, running.ctx.Err())
	running.result <- nil
	f.expect(listener.Handled)
}

func TestAHandlerThatLosesItsLeaseIsCancelledAndUsesNoTry(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*fixture){
		"Redis forgets it": func(f *fixture) { f.direct.Del(f.tb.Context(), f.key("a")) },
		"Redis is down":    func(f *fixture) { f.link.Refuse() },
		"Redis is silent":  func(f *fixture) { f.link.Silence() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, p := newFixture(t), newPuppet()
			f.listen(listener.Handle(billing, p.handler(t), f.with(idempotency.Lease(time.Second)), listener.Retry()))
			f.send("a")
			first := rig.Next(t, p)
			lose(f)
			rig.Next(t, first.ctx.Done())
			rig.Fails(t, context.Cause(first.ctx), idempotency.ErrLeaseLost)

			f.link.Heal()
			first.result <- listener.Permanent(first.ctx.Err())
			rig.Fails(t, f.postponed(1).Err, idempotency.ErrLeaseLost)
			rig.Next(t, p).result <- nil
			f.expect(listener.Handled)
		})
	}
}

func TestAFinallyFunctionThatEndsItsGoroutineLeavesNoClaim(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var exited atomic.Bool
	exit := listener.Use(func(next listener.Handler) listener.Handler {
		return func(ctx context.Context, m message.Message) error {
			listener.Finally(ctx, func(error) {
				if !exited.Swap(true) {
					runtime.Goexit()
				}
			})
			return next(ctx, m)
		}
	})
	f.listen(listener.Handle(billing, succeed, exit, f.with()))
	f.send("a")
	f.expect(listener.Parked)
	f.send("a", "b")
	rig.Equal(t, f.tally(2), map[listener.Outcome]int{listener.Handled: 1, listener.Duplicate: 1})
}

func TestOnlyTheOwnerMarksOrReleases(t *testing.T) {
	t.Parallel()
	for outcome, result := range map[listener.Outcome]error{listener.Handled: nil, listener.Parked: errDeclined} {
		t.Run(string(outcome), func(t *testing.T) {
			t.Parallel()
			f, p := newFixture(t), newPuppet()
			f.listen(listener.Handle(billing, p.handler(t), f.with(idempotency.Lease(time.Hour)), listener.Retry()))
			f.send("a")
			running := rig.Next(t, p)
			rig.Must(t, f.direct.Set(t.Context(), f.key("a"), "claim:other:1", time.Minute).Err())
			running.result <- result
			f.expect(outcome)
			rig.Equal(t, f.value("a"), "claim:other:1")
			if result == nil {
				rig.Contains(t, f.Log.String(), "lease had passed to a copy", f.key("a"))
			}
		})
	}
}

func TestASuccessIsMarkedEvenIfRedisForgotItsClaim(t *testing.T) {
	t.Parallel()
	f, p := newFixture(t), newPuppet()
	f.listen(listener.Handle(billing, p.handler(t), f.with()))
	f.send("a")
	running := rig.Next(t, p)
	rig.Equal(t, f.direct.Del(t.Context(), f.key("a")).Val(), 1)
	running.result <- nil
	f.expect(listener.Handled)
	rig.Equal(t, f.value("a"), "done")
}
