package listener

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/internal/hold"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/message"
)

// attempt is one try of one message, and the context that its handler gets.
type attempt struct {
	context.Context
	job     *job
	number  int
	began   time.Time // if anyone observes
	outcome error
	company atomic.Pointer[company] // its batch, if it has joined one

	mu        sync.Mutex // middleware may call next on another goroutine
	finally   []func(error)
	concluded bool
	holdable  bool   // while the Finally functions of a success run
	steps     []step // what is left to do before it is settled
	duplicate bool
	// lingering closes when a manual handler returns, which may be after its try is over.
	lingering chan struct{}
}

// step is a part of a try that follows a wait.
type step struct {
	after signal
	do    func()
}

type attemptKey struct{}

func (a *attempt) Value(key any) any {
	if key == (attemptKey{}) || key == (hold.Key{}) {
		return a
	}
	return a.Context.Value(key)
}

func attemptFrom(ctx context.Context) *attempt {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return a
}

var errForeignContext = Permanent(errors.New("middleware gave the handler an unrelated context: derive it from the one that it was given"))

// MessageFrom returns the message that a handler was called for, as it was
// received. Its Origin has the attempt number and the original exchange and key.
func MessageFrom(ctx context.Context) (message.Message, bool) {
	a := attemptFrom(ctx)
	if a == nil {
		return message.Message{}, false
	}
	m := transit.Lend(a.job.received())
	m.Origin.Attempt = a.number
	return m, true
}

// Finally is for middleware. It has fn told the outcome of the try once all
// middleware has returned, and before the message is acked or tried again. After
// a success it runs outside [Concurrency], so it may wait for the network without
// holding up the next message. It reports false, and fn is never called, if ctx
// is no handler's or its try is over.
func Finally(ctx context.Context, fn func(outcome error)) bool {
	a := attemptFrom(ctx)
	if a == nil {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.concluded {
		a.finally = append(a.finally, fn)
	}
	return !a.concluded
}

// Hold implements [hold.Holder]. Messages that are held by one channel wait together.
func (a *attempt) Hold(done <-chan struct{}, then func()) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.holdable {
		a.steps = append(a.steps, step{signal{done, a.Done()}, then})
	}
	return a.holdable
}

// MarkDuplicate is for middleware that returns nil without calling the handler.
// It makes the outcome [Duplicate] rather than [Handled].
func MarkDuplicate(ctx context.Context) {
	if a := attemptFrom(ctx); a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.duplicate = true
	}
}

// errLater is what a handler returns for an outcome that a step will bring.
var errLater = errors.New("the outcome comes later")

// run calls the handler through its middleware.
func (a *attempt) run(r *runner) {
	outcome := errExited
	defer func() {
		if outcome != errLater { //nolint:errorlint // nothing stands between to wrap it
			a.conclude(r, outcome)
		}
	}()
	if len(r.observers) > 0 {
		a.began = time.Now()
	}

	m := a.job.received()
	if r.lends {
		m = transit.Lend(m)
	}
	m.Origin.Attempt = a.number
	outcome = r.handler(a, m)
}

// await is for a handler whose outcome is there once done closes. The try keeps
// its goroutine meanwhile only if middleware waits on it to be told.
func (a *attempt) await(r *runner, done <-chan struct{}, outcome *error) error {
	if len(r.middleware) == 0 {
		a.steps = append(a.steps, step{signal{done: done}, func() { a.conclude(r, *outcome) }})
		return errLater
	}
	a.yield()
	<-done
	return *outcome
}

func (a *attempt) conclude(r *runner, outcome error) {
	if a.outcome = outcome; len(r.observers) > 0 {
		a.job.elapsed = time.Since(a.began)
	}
	a.mu.Lock()
	finally, holdable := a.finally, outcome == nil && len(a.finally) > 0
	a.concluded, a.holdable = true, holdable
	a.mu.Unlock()
	if holdable {
		a.yield()
		defer func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.holdable = false
		}()
	}
	for _, fn := range slices.Backward(finally) {
		r.shield("a Finally function", func() { fn(outcome) })
	}
}

// catchUp takes the steps that are due, and returns what the next one waits for.
func (a *attempt) catchUp() (until signal, waits bool) {
	for len(a.steps) > 0 {
		next := a.steps[0]
		if !next.after.fired() {
			return next.after, true
		}
		a.steps = a.steps[1:]
		a.job.sub.shift.shield("the end of a try", next.do)
	}
	return signal{}, false
}

// yield lets the next message start while this try goes on.
func (a *attempt) yield() { a.job.sub.shift.schedule.yield(a.job) }

func (a *attempt) success() Outcome {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.duplicate {
		return Duplicate
	}
	return Handled
}

// wait returns once nothing of the try is still running.
func (a *attempt) wait() {
	a.mu.Lock()
	lingering := a.lingering
	a.mu.Unlock()
	if lingering != nil {
		<-lingering
	}
}

// guarded returns a panic of h as an error.
func guarded(h Handler) Handler {
	return func(ctx context.Context, m message.Message) (err error) {
		defer catch(&err)
		return sound(h(ctx, m))
	}
}
