package tasks_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/springhare/springhare/internal/tasks"
)

func TestAPoolRunsAllAtOnceAndKeepsNoGoroutineForLong(t *testing.T) {
	synctest.Test(t, func(*testing.T) { // it fails if a goroutine is left
		var pool tasks.Pool
		for range 3 {
			meeting := make(chan struct{})
			pool.Go(func() { meeting <- struct{}{} })
			pool.Go(func() { meeting <- struct{}{} })
			<-meeting
			<-meeting
			synctest.Wait()
		}
		time.Sleep(2 * time.Second)
	})
}

func TestClosingAPoolWaitsForItsTasksButNotForTheIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool tasks.Pool
		began := time.Now()
		pool.Go(func() { time.Sleep(200 * time.Millisecond) })
		pool.Go(func() {})
		hurried, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := pool.Close(hurried); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Close() = %v while a task runs, want its context's error", err)
		}
		if err := pool.Close(t.Context()); err != nil || time.Since(began) != 200*time.Millisecond {
			t.Fatalf("Close() = %v after %v, want nil as the task ends", err, time.Since(began))
		}
	})
}
