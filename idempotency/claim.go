package idempotency

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/springhare/springhare/internal/hold"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

// brief is the longest wait for a single round trip where there is something
// better to do: for a copy whose original is being claimed or marked, and for a
// mark whose context has ended.
const brief = 250 * time.Millisecond

// ErrLeaseLost is the [context.Cause] of a handler that was cancelled because its
// claim has ended, so that a copy may be running. If the handler then fails, the
// try does not count.
var ErrLeaseLost = errors.New("idempotency: the lease on the message was lost")

// claim is one try's hold on a key, from before it is asked for until the store
// has been told the outcome.
type claim struct {
	tasks.Lazy // the handler's context

	guard *guard
	*settings
	key, token string
	ahead      *lookahead // until a try takes it up; guarded by the guard's lock
	asked      time.Time
	answer     receipt
	expires    time.Time // no later than in the store

	mu      sync.Mutex
	renewal *time.Timer
	running bool // the handler
	// overtaken is set if the try ended first, as middleware with a timeout can make it.
	overtaken bool
	ended     bool
	// done is final once left is set.
	done, left bool
	changed    chan struct{} // made by the first copy that waits
}

type claimKey struct{}

func (c *claim) Value(key any) any {
	if key == (claimKey{}) {
		return c
	}
	return c.Lazy.Value(key)
}

// claimedAround reports whether ctx is that of a handler that holds key.
func claimedAround(ctx context.Context, key string) bool {
	c, _ := ctx.Value(claimKey{}).(*claim)
	return c != nil && (c.key == key || claimedAround(c.Parent, key))
}

func (c *claim) write(owner, value string, ttl time.Duration) receipt {
	return c.guard.courier.post(Write{c.key, owner, value, ttl})
}

// ask asks the store for the key.
func (c *claim) ask() { c.asked, c.answer = time.Now(), c.write(c.token, c.token, c.lease) }

// run calls the handler. Its success counts only if that of the whole try follows:
// middleware further out may yet fail, say to commit.
func (c *claim) run(ctx context.Context, next listener.Handler, m message.Message) (err error) {
	c.mu.Lock()
	c.Parent, c.running = ctx, true
	c.wake()
	c.mu.Unlock()
	c.guard.watchLeases()

	succeeded := false
	defer func() { // also if the handler ends its goroutine
		c.mu.Lock()
		if c.running = false; succeeded && !c.overtaken {
			c.mu.Unlock()
			return
		}
		c.end(ctx, false)
	}()
	if !listener.Finally(ctx, func(outcome error) { c.conclude(ctx, outcome) }) {
		return errForeignContext
	}

	err = next(c, m)
	if err != nil && errors.Is(context.Cause(c), ErrLeaseLost) {
		// Only its text: whatever the handler made of being cancelled must not park the message.
		return fmt.Errorf("%w (%s), so perhaps %w", ErrLeaseLost, err.Error(), listener.ErrBusy)
	}
	succeeded = err == nil
	return err
}

// conclude is told the outcome of the try.
func (c *claim) conclude(ctx context.Context, outcome error) {
	c.mu.Lock()
	if c.overtaken = c.running; c.running || c.ended {
		c.mu.Unlock()
		return
	}
	c.end(ctx, outcome == nil)
}

// end marks the key done or releases it. It is called with the lock held, and
// unlocks it.
func (c *claim) end(ctx context.Context, done bool) {
	if c.ended, c.done = true, done; c.renewal != nil {
		c.renewal.Stop()
	}
	c.mu.Unlock()
	c.Cancel(nil)

	if !done {
		c.confirm(ctx, c.write(c.token, "", c.retention))
		return
	}
	mark := c.write(c.token, valueDone, c.retention)
	hold.Ack(ctx, mark.batch.done, func() { c.confirm(ctx, mark) })
}

// confirm waits for the last write, and gives up the key within this process.
func (c *claim) confirm(ctx context.Context, posted receipt) {
	defer c.leave()
	r := posted.wait(ctx)
	if r.Err != nil && ctx.Err() != nil { // the message is coming back, and Redis's client may be about to close
		grace, cancel := context.WithTimeout(context.Background(), brief)
		defer cancel()
		r = posted.wait(grace)
	}
	switch {
	case !c.done: // at worst the claim lasts out its lease
	case r.Err != nil:
		c.log.Warn("springhare: a handled message is not marked done yet; until it is, a copy may be handled too", "key", c.key, "error", r.Err)
	case r.Found != c.token && r.Found != "" && r.Found != valueDone:
		c.log.Warn("springhare: a message was handled after its lease had passed to a copy", "key", c.key)
	}
}

// keepRenewed sets the timer of a claim whose try is under way, if it has none.
func (c *claim) keepRenewed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Parent != nil && !c.ended && c.renewal == nil {
		c.renewal = time.AfterFunc(time.Until(c.expires)-2*c.lease/3, c.renew)
	}
}

// renew extends the lease, and cancels the handler if it cannot in time.
func (c *claim) renew() {
	ctx, cancel := context.WithDeadline(context.Background(), c.expires)
	defer cancel()
	for {
		c.mu.Lock()
		if c.ended {
			c.mu.Unlock()
			return
		}
		asked, posted := time.Now(), c.write(c.token, c.token, c.lease)
		c.mu.Unlock()

		r := posted.wait(ctx)
		if r.Err == nil && r.Found == c.token {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.expires = asked.Add(c.lease); !c.ended {
				c.renewal.Reset(time.Until(asked.Add(c.lease / 3)))
			}
			return
		}
		if r.Err == nil || tasks.Sleep(ctx, min(c.lease/20, brief)) != nil {
			c.Cancel(ErrLeaseLost)
			return
		}
	}
}

// leave gives up the key within this process.
func (c *claim) leave() {
	c.guard.mu.Lock()
	delete(c.guard.claims, c.key)
	c.guard.mu.Unlock()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.left = true
	c.wake()
}

func (c *claim) wake() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// await is for a copy in the same process. It waits if the claim is only a round
// trip from its end, and reports whether the key is then done.
func (c *claim) await(ctx context.Context) (done bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.left {
		if c.running || ctx.Err() != nil {
			return false, listener.ErrBusy
		}
		if c.changed == nil {
			c.changed = make(chan struct{})
		}
		changed := c.changed
		c.mu.Unlock()
		_ = tasks.Await(ctx, changed) // the loop sees why
		c.mu.Lock()
	}
	return c.done, nil
}
