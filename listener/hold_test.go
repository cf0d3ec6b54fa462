package listener_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/springhare/springhare/internal/hold"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

// holding holds the ack of each success until done closes, and tells as it lets go.
func holding(done <-chan struct{}, letGo chan<- struct{}) listener.Option {
	return listener.Use(func(next listener.Handler) listener.Handler {
		return func(ctx context.Context, m message.Message) error {
			listener.Finally(ctx, func(error) { hold.Ack(ctx, done, func() { letGo <- struct{}{} }) })
			return next(ctx, m)
		}
	})
}

func TestAHeldAckWaitsAndHoldsUpNoOtherHandler(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	handled, events := make(chan int, 5), make(chan listener.Outcome, 5)
	done, letGo := make(chan struct{}), make(chan struct{}, 5)
	f.listen(listener.Handle(jobs, into(handled, nil), holding(done, letGo), observed(events), listener.Prefetch(3)))
	f.send(0, 1, 2, 3, 4)

	rig.Equal(t, rig.Several(t, handled, 3), []int{0, 1, 2})
	f.AwaitCount("jobs", 2)
	rig.Equal(t, len(letGo)+len(events), 0)
	close(done)
	rig.Equal(t, rig.Several(t, handled, 2), []int{3, 4})
	rig.Several(t, letGo, 5)
	f.closeLeaving(0)
}

func TestAHeldAckIsLetGoWhenItsChannelIsLost(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	handled, done, letGo := make(chan int, 4), make(chan struct{}), make(chan struct{}, 4)
	defer close(done)
	f.listen(listener.Handle(jobs, into(handled, nil), holding(done, letGo)))
	f.send(1, 2)
	rig.Several(t, handled, 2)
	f.Cut()
	rig.Several(t, letGo, 2)
	rig.Equal(t, rig.Several(t, handled, 2), []int{1, 2})
}

func TestHoldingAfterAFailureKeepsTheOrder(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	tried, done, letGo := make(chan int, 3), make(chan struct{}), make(chan struct{}, 3)
	f.listen(listener.Handle(jobs, func(ctx context.Context, n int) error {
		tried <- n
		if m, _ := listener.MessageFrom(ctx); n == 0 && m.Origin.Attempt == 1 {
			time.AfterFunc(20*time.Millisecond, func() { close(done) })
			return errBoom
		}
		return nil
	}, holding(done, letGo)))
	f.send(0, 1)
	rig.Equal(t, rig.Several(t, tried, 3), []int{0, 0, 1})
	rig.Several(t, letGo, 3)
}

// It counts the goroutines of the whole process, so it runs alone.
func TestTheItemsOfABatchWaitWithoutAGoroutineEach(t *testing.T) {
	f := setUp(t)
	const size = 2000
	before, during := runtime.NumGoroutine(), make(chan int, 1)
	f.listen(listener.Batch(jobs, size, time.Minute, func(context.Context, []int) error {
		during <- runtime.NumGoroutine()
		return nil
	}))
	_, values := count(size)
	f.send(values...)
	if more := rig.Next(t, during) - before; more > size/2 {
		t.Fatalf("a batch of %d took %d goroutines", size, more)
	}
	f.closeLeaving(0)
}
