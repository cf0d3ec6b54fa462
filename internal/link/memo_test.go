package link_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/rig"
)

const ttl = 90 * time.Millisecond

// broker answers a memo's calls when the test says so.
type broker struct {
	*link.Memo[string]
	pair  *link.Pair
	calls chan call
}

type call struct{ answer chan<- error }

func withMemo(t *testing.T, test func(*testing.T, broker)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := broker{pair: link.NewPair(link.Target{}, time.Minute, slog.New(slog.DiscardHandler), nil), calls: make(chan call, 8)}
		b.Memo = link.NewMemo(b.pair.Consuming(), link.Exchanges, ttl, func(ctx context.Context, _ string) error {
			answer := make(chan error)
			b.calls <- call{answer}
			select {
			case err := <-answer:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		test(t, b)
		synctest.Wait()
		rig.Equal(t, len(b.calls), 0)
		rig.Must(t, b.pair.Close(t.Context()))
	})
}

// ensure returns once the caller has its outcome, or waits for one.
func (b broker) ensure(ctx context.Context, key string) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- b.Ensure(ctx, key) }()
	synctest.Wait()
	return outcome
}

func (b broker) learn(t *testing.T, key string) {
	t.Helper()
	outcome := b.ensure(t.Context(), key)
	(<-b.calls).answer <- nil
	rig.Must(t, <-outcome)
}

func TestCallersWithOneKeyShareACallAndOtherKeysDoNotWait(t *testing.T) {
	t.Parallel()
	withMemo(t, func(t *testing.T, b broker) {
		first, second := b.ensure(t.Context(), "a"), b.ensure(t.Context(), "a")
		slow := <-b.calls
		b.learn(t, "b")
		rig.Equal(t, len(first)+len(second), 0)

		time.Sleep(2 * ttl) // the answer is still news to those who waited for it
		b.pair.Revise()
		slow.answer <- nil
		rig.Must(t, errors.Join(<-first, <-second))
	})
}

func TestACallerWhoGivesUpFailsNoOther(t *testing.T) {
	t.Parallel()
	withMemo(t, func(t *testing.T, b broker) {
		ctx, cancel := context.WithCancel(t.Context())
		asking, waiting, patient := b.ensure(ctx, "a"), b.ensure(ctx, "a"), b.ensure(t.Context(), "a")
		<-b.calls
		cancel()
		rig.Fails(t, <-asking, context.Canceled)
		rig.Fails(t, <-waiting, context.Canceled)
		(<-b.calls).answer <- nil
		rig.Must(t, <-patient)
	})
}

func TestAKeyInUseIsRenewedWhileItsCallersGoOn(t *testing.T) {
	t.Parallel()
	withMemo(t, func(t *testing.T, b broker) {
		b.learn(t, "a")
		for range 3 {
			time.Sleep(ttl * 3 / 4)
			rig.Must(t, errors.Join(b.Ensure(t.Context(), "a"), b.Ensure(t.Context(), "a")))
			(<-b.calls).answer <- nil
		}
	})
}

func TestAKeyIsNotTrustedOnceItIsInDoubt(t *testing.T) {
	t.Parallel()
	gone := errors.New("gone")
	for name, doubt := range map[string]func(*testing.T, broker){
		"expired": func(*testing.T, broker) { time.Sleep(ttl) },
		"revised": func(_ *testing.T, b broker) { b.pair.Revise() },
		"its renewal failed": func(t *testing.T, b broker) {
			time.Sleep(ttl * 3 / 4)
			rig.Must(t, b.Ensure(t.Context(), "a"))
			(<-b.calls).answer <- gone
			synctest.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withMemo(t, func(t *testing.T, b broker) {
				b.learn(t, "a")
				doubt(t, b)
				outcome := b.ensure(t.Context(), "a")
				(<-b.calls).answer <- gone
				rig.Fails(t, <-outcome, gone)
			})
		})
	}
}
