package listener

import (
	"slices"
	"sync"
	"time"
)

// headerOffset is both the consumer's argument and the header of each message.
const headerOffset = "x-stream-offset"

// FromFirst reads a stream from its oldest message. Without a From option, a
// listener reads what arrives after it has started. Within a process it goes on
// where it was after any interruption; across restarts, store each message's
// x-stream-offset header and use [FromOffset].
func FromFirst() Option { return always(func(s *settings) { s.offset = "first" }) }

// FromOffset reads a stream from the message at offset n.
func FromOffset(n int64) Option {
	return option(n >= 0, func(s *settings) { s.offset = n }, "FromOffset(%d): want 0 or more", n)
}

// FromTime reads a stream from about t: the broker may start a little earlier.
func FromTime(t time.Time) Option {
	return option(t.Unix() >= 0, func(s *settings) { s.offset = t }, "FromTime(%v): want a time after 1970", t)
}

// position is how far a stream has been read. The broker does not keep it.
type position struct {
	mu        sync.Mutex
	began     time.Time // when the first consumer started
	known     bool      // something has been delivered
	next      int64
	unsettled []int64
}

func (p *position) delivered(offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsettled, p.next, p.known = append(p.unsettled, offset), offset+1, true
}

func (p *position) settled(offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i, found := slices.BinarySearch(p.unsettled, offset); found {
		copy(p.unsettled[1:], p.unsettled[:i]) // few are before it, and a whole prefetch after
		p.unsettled = p.unsettled[1:]
	}
}

// resume returns where a new consumer must start so as to miss nothing.
func (p *position) resume(configured any) any {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(p.unsettled) > 0:
		p.unsettled, p.next = nil, p.unsettled[0]
		return p.next
	case p.known:
		return p.next
	case configured != nil:
		return configured
	case p.began.IsZero():
		p.began = time.Now()
		return "next"
	}
	return p.began
}
