// Package acks turns a channel's finished deliveries into as few acks as it can.
package acks

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// linger is how long an ack may wait for company, and then again for an earlier
// delivery that is still unfinished. The first after a quiet spell never waits.
const linger = time.Millisecond

// A quorum queue's channel holds acks back while 32 are not yet in the queue's log,
// and forgets them if it closes meanwhile. Nothing tells a client when they are in.
const (
	crowd      = 32
	commitTime = 200 * time.Millisecond
)

// Channel is the part of an AMQP channel that settles deliveries. Its errors are
// of no use here: they mean that it has closed, and the broker has requeued.
type Channel interface {
	Ack(tag uint64, multiple bool) error
	Reject(tag uint64, requeue bool) error
}

type delivery struct {
	tag      uint64
	finished bool
	overdue  bool // it has been finished for a tick
}

// Coalescer settles the deliveries of one channel, and is never used for another.
type Coalescer struct {
	ch    Channel
	batch int

	mu       sync.Mutex
	open     []delivery // those that the broker has not been told about, by tag
	finished int
	timer    *time.Timer
	armed    bool
	closed   bool
	told     [crowd]time.Time // when the latest frames were sent, as a ring
	frames   int
}

// New returns a coalescer that acks a run of batch deliveries at once, and lets no
// more than twice that many acks gather.
func New(ch Channel, batch int) *Coalescer { return &Coalescer{ch: ch, batch: batch} }

// Track registers a delivery. Every tag must be tracked, in order.
func (c *Coalescer) Track(tag uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = append(c.open, delivery{tag: tag})
}

func (c *Coalescer) unfinished(tag uint64) (int, bool) {
	i, found := slices.BinarySearchFunc(c.open, tag, func(d delivery, tag uint64) int { return cmp.Compare(d.tag, tag) })
	return i, found && !c.open[i].finished && !c.closed
}

// Ack acks a delivery within two milliseconds, whatever the others do.
func (c *Coalescer) Ack(tag uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i, ok := c.unfinished(tag)
	if !ok {
		return
	}
	c.open[i].finished = true
	if c.finished++; !c.armed || c.finished >= 2*c.batch {
		c.flush(true)
	} else if c.finished >= c.batch {
		c.ackRun()
	}
	if !c.armed && c.batch > 1 {
		c.arm()
	}
}

// EndOf is told that the last of n deliveries that were handled together has been
// acked. If they outnumber a run, the rest go now: the broker may be waiting for them.
func (c *Coalescer) EndOf(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n > c.batch {
		c.flush(true)
	}
}

// Requeue gives a delivery back to the broker.
func (c *Coalescer) Requeue(tag uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i, ok := c.unfinished(tag); ok {
		c.open = slices.Delete(c.open, i, i+1)
		_ = c.ch.Reject(tag, true)
		c.count()
	}
}

// Close sends the acks that have gathered, and ignores all later calls. It returns
// how long the channel must stay open for them to count.
func (c *Coalescer) Close() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flush(true)
	if c.closed = true; c.timer != nil {
		c.timer.Stop()
	}
	if time.Since(c.told[c.frames%crowd]) > 2*commitTime {
		return 0
	}
	return commitTime - time.Since(c.told[(c.frames-1)%crowd])
}

func (c *Coalescer) count() {
	c.told[c.frames%crowd] = time.Now()
	c.frames++
}

func (c *Coalescer) arm() {
	if c.armed = true; c.timer == nil {
		c.timer = time.AfterFunc(linger, c.tick)
	} else {
		c.timer.Reset(linger)
	}
}

func (c *Coalescer) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.armed = false; c.finished > 0 {
		c.flush(false)
		c.arm()
	}
}

// ackRun covers the leading run of finished deliveries with one ack.
func (c *Coalescer) ackRun() {
	run := 0
	for run < len(c.open) && c.open[run].finished {
		run++
	}
	if run > 0 {
		_ = c.ch.Ack(c.open[run-1].tag, run > 1)
		c.count()
	}
	c.open, c.finished = c.open[run:], c.finished-run
}

// flush also acks, singly, those behind an unfinished delivery: all, or only the
// overdue. Most such gaps close at once, and single acks cost the broker more.
func (c *Coalescer) flush(all bool) {
	if c.ackRun(); c.finished == 0 {
		return
	}
	kept := c.open[:0]
	for _, d := range c.open {
		if d.finished && (all || d.overdue) {
			_ = c.ch.Ack(d.tag, false)
			c.count()
			c.finished--
		} else {
			d.overdue = d.finished
			kept = append(kept, d)
		}
	}
	c.open = kept
}
