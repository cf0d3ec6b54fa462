package tasks_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/springhare/springhare/internal/tasks"
)

var errGone = errors.New("the caller has gone")

func TestCallsAtOneTimeShareADeadlineThatLastsUntilTheLastOfThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ds, began := &tasks.Deadlines{Timeout: time.Minute}, time.Now()
		first, cancelFirst := ds.Bound(context.Background())
		second, cancelSecond := ds.Bound(t.Context())
		defer cancelSecond()
		time.Sleep(tasks.Sharing)
		later, cancelLater := ds.Bound(t.Context())
		defer cancelLater()
		if timer := tasks.EndOf(second).Expired; timer != tasks.EndOf(first).Expired || timer == tasks.EndOf(later).Expired {
			t.Fatal("want calls at one time to share a timer, and a later one to get its own")
		}

		cancelFirst()
		cancelFirst()
		if !errors.Is(first.Err(), context.Canceled) || second.Err() != nil {
			t.Fatalf("after cancelling the first, the errors are %v and %v: want only that one ended", first.Err(), second.Err())
		}
		if err := tasks.Await(second, nil); time.Since(began) != time.Minute || !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Await ended after %v with %v, want the timeout", time.Since(began), err)
		}
		if <-later.Done(); time.Since(began) != time.Minute+tasks.Sharing || !errors.Is(later.Err(), context.DeadlineExceeded) {
			t.Fatalf("Done closed after %v with %v, want the timeout", time.Since(began), later.Err())
		}
	})
}

func TestADeadlineThatHasPassedUnwatchedIsStillAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := (&tasks.Deadlines{Timeout: time.Minute}).Bound(t.Context())
		defer cancel()
		time.Sleep(time.Hour)
		if err := context.Cause(ctx); !errors.Is(err, context.DeadlineExceeded) || !tasks.IsClosed(ctx.Done()) {
			t.Fatalf("the cause is %v, want the timeout and Done closed", err)
		}
	})
}

func TestEachContextEndsWithItsOwnParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ds := &tasks.Deadlines{Timeout: time.Hour}
		request, end := context.WithCancelCause(t.Context())
		ended, cancelEnded := ds.Bound(request)
		defer cancelEnded()
		other, cancelOther := ds.Bound(t.Context())
		defer cancelOther()

		time.AfterFunc(time.Second, func() { end(errGone) })
		if err := tasks.Await(ended, nil); !errors.Is(err, errGone) || other.Err() != nil {
			t.Fatalf("the errors are %v and %v: want the parent's cause for the first alone", err, other.Err())
		}
	})
}

func TestALazyContextEndsItsChildrenWithItsCause(t *testing.T) {
	for name, watched := range map[string]bool{"watched before": true, "watched after": false} {
		t.Run(name, func(t *testing.T) {
			parent, end := context.WithCancel(t.Context())
			lazy := &tasks.Lazy{Parent: parent}
			if watched && tasks.IsClosed(lazy.Done()) {
				t.Fatal("it has ended by itself")
			}
			lazy.Cancel(errGone)
			end()
			child, cancel := context.WithCancel(lazy)
			defer cancel()
			if cause := context.Cause(child); !errors.Is(cause, errGone) {
				t.Fatalf("the cause is %v, want %v", cause, errGone)
			}
		})
	}
}
