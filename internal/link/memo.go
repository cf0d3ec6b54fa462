package link

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/springhare/springhare/internal/tasks"
)

const memoSize = 1 << 16

// Topic is what a [Memo] is about.
type Topic int

// The topics.
const (
	Exchanges Topic = iota
	DelayExits
	DelayLevels
)

var allTopics = [...]Topic{Exchanges, DelayExits, DelayLevels}

// Memo checks or declares something on the broker for each key, and remembers
// that until its topic is revised.
type Memo[K comparable] struct {
	link     *Link
	revision *atomic.Uint64
	ttl      time.Duration
	do       func(context.Context, K) error

	mu      sync.RWMutex
	entries map[K]memoEntry
	busy    map[K]chan struct{} // closed when do returns
}

type memoEntry struct {
	revision uint64
	at       time.Time // when do began
}

// NewMemo returns a memo for a function that asks the broker on l. It also forgets
// after ttl, unless that is zero.
func NewMemo[K comparable](l *Link, topic Topic, ttl time.Duration, do func(context.Context, K) error) *Memo[K] {
	return &Memo[K]{link: l, revision: &l.pair.revisions[topic], ttl: ttl, do: do, entries: map[K]memoEntry{}, busy: map[K]chan struct{}{}}
}

// Has reports whether key is remembered, and not due for renewal.
func (m *Memo[K]) Has(key K) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	e, ok := m.since(key, m.revision.Load())
	return ok && (m.ttl == 0 || time.Since(e.at) < m.ttl*2/3)
}

func (m *Memo[K]) since(key K, revision uint64) (memoEntry, bool) {
	e, ok := m.entries[key]
	return e, ok && e.revision >= revision
}

// Ensure runs the memo's function unless key is remembered. Of the callers with one
// key, one runs it and the others wait. A key that is about to be forgotten is
// renewed in the background, so a steady flow of callers never waits.
func (m *Memo[K]) Ensure(ctx context.Context, key K) error {
	if m.Has(key) {
		return nil
	}
	// An answer counts if it was good when we came, however long it took.
	for asked, revision := time.Now(), m.revision.Load(); ; {
		m.mu.Lock()
		e, known := m.since(key, revision)
		age, other := asked.Sub(e.at), m.busy[key]
		if known && (m.ttl == 0 || age < m.ttl) {
			if other == nil && m.ttl > 0 && age >= m.ttl*2/3 {
				m.busy[key] = make(chan struct{})
				m.link.pair.Go(func() { m.renew(key) })
			}
			m.mu.Unlock()
			return nil
		}
		if other == nil {
			m.busy[key] = make(chan struct{})
			m.mu.Unlock()
			return m.run(ctx, key)
		}
		m.mu.Unlock()
		if err := tasks.Await(ctx, other); err != nil {
			return m.link.Why(err)
		}
	}
}

func (m *Memo[K]) renew(key K) {
	ctx, cancel := m.link.pair.Bound(m.link.pair.ctx)
	defer cancel()
	_ = m.run(ctx, key) // the next caller meets the failure again
}

// run is for the caller who has marked key as busy.
func (m *Memo[K]) run(ctx context.Context, key K) error {
	entry := memoEntry{m.revision.Load(), time.Now()}
	err := m.do(ctx, key)

	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.busy[key])
	delete(m.busy, key)
	delete(m.entries, key)
	if err == nil {
		if len(m.entries) >= memoSize {
			clear(m.entries)
		}
		m.entries[key] = entry
	}
	return err
}
