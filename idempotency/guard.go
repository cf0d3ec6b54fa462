package idempotency

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

var errForeignContext = listener.Permanent(describe(errors.New(
	"middleware passed on an unrelated context: derive it from the one that it was given")))

// guard lets one try of a key run at a time, and none after one has succeeded.
type guard struct {
	courier courier
	// tokens begins each token of this guard, and of no other.
	tokens string

	watching atomic.Bool // see watchLeases

	mu     sync.Mutex
	issued uint64
	claims map[string]*claim // by key
}

func newGuard(store Store) *guard {
	return &guard{courier: courier{store: store}, tokens: claimPrefix + rand.Text()[:16] + ":", claims: map[string]*claim{}}
}

func (g *guard) middleware(s *settings, ahead *lookahead) listener.Middleware {
	return func(next listener.Handler) listener.Handler {
		return func(ctx context.Context, m message.Message) error {
			key, err := s.keyOf(&m)
			if err != nil {
				return listener.Permanent(describe(err))
			}
			if claimedAround(ctx, key) { // by the option in the defaults, say: it would wait for itself
				ahead.pause()
				return next(ctx, m)
			}
			c, err := g.acquire(ctx, s, key)
			if err != nil {
				return err
			}
			if c == nil {
				listener.MarkDuplicate(ctx)
				return nil
			}
			return c.run(ctx, next, m)
		}
	}
}

// acquire returns a claim, or nil if the key is done.
func (g *guard) acquire(ctx context.Context, s *settings, key string) (*claim, error) {
	c, own := g.enter(s, key)
	for ; !own; c, own = g.enter(s, key) {
		if done, err := c.await(ctx); done || err != nil {
			return nil, err
		}
	}

	if c.answer.batch == nil || time.Since(c.asked) > s.lease/3 { // the process may have been frozen
		c.ask()
	}
	r := c.answer.wait(ctx)
	if r.Found != c.token && strings.HasPrefix(r.Found, g.tokens) {
		// Ours, yet not in use: the store took it too late, or missed its release.
		stale := r.Found
		if r = c.write(stale, c.token, s.lease).wait(ctx); r.Found == stale {
			r.Found = ""
		}
	}
	if r.Err == nil && (r.Found == "" || r.Found == c.token) {
		c.expires = c.asked.Add(s.lease)
		return c, nil
	}

	defer c.leave()
	switch {
	case r.Err != nil && ctx.Err() != nil:
		c.write(c.token, "", s.lease) // the claim is still on its way
		return nil, r.Err
	case r.Err != nil:
		return nil, listener.Unavailable(describe(r.Err))
	case r.Found == valueDone:
		c.done = true
		return nil, nil
	case strings.HasPrefix(r.Found, claimPrefix):
		return nil, listener.ErrBusy
	}
	return nil, listener.Unavailable(describe(fmt.Errorf("key %q holds neither a claim nor a mark: delete it, or choose another Prefix", key)))
}

// watchLeases soon gives each running claim its timer, long before the shortest lease
// needs renewing. Most are over by then.
func (g *guard) watchLeases() {
	if g.watching.Load() || g.watching.Swap(true) {
		return
	}
	time.AfterFunc(minLease/10, func() {
		g.watching.Store(false)
		g.mu.Lock()
		claims := slices.Collect(maps.Values(g.claims))
		g.mu.Unlock()
		for _, c := range claims {
			c.keepRenewed()
		}
	})
}

// enter returns this process's claim on a key, and whether it is the caller's.
func (g *guard) enter(s *settings, key string) (c *claim, own bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch c := g.claims[key]; {
	case c == nil:
		return g.newClaim(s, key), true
	case c.ahead != nil && c.settings == s:
		c.ahead.handOver(c)
		return c, true
	default:
		return c, false
	}
}

// newClaim is called with the lock held.
func (g *guard) newClaim(s *settings, key string) *claim {
	g.issued++
	var token [64]byte
	c := &claim{guard: g, settings: s, key: key, token: string(strconv.AppendUint(append(token[:0], g.tokens...), g.issued, 36))}
	g.claims[key] = c
	return c
}
