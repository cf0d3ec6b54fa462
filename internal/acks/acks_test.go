package acks

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// broker fails the test at any settlement that RabbitMQ would refuse, or that
// would remove an unfinished delivery.
type broker struct {
	t        *rapid.T
	unacked  map[uint64]bool // whether each is finished
	requeued []uint64
}

func (b *broker) Ack(tag uint64, multiple bool) error {
	if _, known := b.unacked[tag]; !known {
		b.t.Errorf("acked the unknown tag %d", tag)
	}
	for other, finished := range b.unacked {
		if other == tag || multiple && other < tag {
			if delete(b.unacked, other); !finished {
				b.t.Errorf("acking %d removed the unfinished %d", tag, other)
			}
		}
	}
	return nil
}

func (b *broker) Reject(tag uint64, _ bool) error {
	delete(b.unacked, tag)
	b.requeued = append(b.requeued, tag)
	return nil
}

func TestOnlyFinishedDeliveriesAreAckedAndNoneWaitsLong(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			b := &broker{t: t, unacked: map[uint64]bool{}}
			c := New(b, rapid.IntRange(0, 8).Draw(t, "batch"))
			var last uint64
			anyTag := func(t *rapid.T) uint64 { return rapid.Uint64Range(0, last+1).Draw(t, "tag") }
			noneWaits := func() {
				synctest.Wait()
				if slices.Contains(slices.Collect(maps.Values(b.unacked)), true) {
					t.Fatalf("finished deliveries are still unacked: %v", b.unacked)
				}
			}

			t.Repeat(map[string]func(*rapid.T){
				"deliver": func(*rapid.T) {
					last++
					b.unacked[last] = false
					c.Track(last)
				},
				"ack": func(t *rapid.T) {
					tag := anyTag(t)
					if _, known := b.unacked[tag]; known {
						b.unacked[tag] = true
					}
					c.Ack(tag)
				},
				"requeue": func(t *rapid.T) {
					tag := anyTag(t)
					finished, known := b.unacked[tag]
					b.requeued = nil
					if c.Requeue(tag); (len(b.requeued) == 1) != (known && !finished) {
						t.Fatalf("Requeue(%d) requeued %v", tag, b.requeued)
					}
				},
				"end of a batch": func(*rapid.T) {
					c.EndOf(c.batch + 1)
					noneWaits()
				},
				"wait": func(*rapid.T) {
					time.Sleep(2 * linger)
					noneWaits()
					c.Ack(0) // for the lock, which orders the timer's writes before ours
				},
			})
			c.Close()
			noneWaits()
		})
	})
}

type counter struct{ acks int }

func (c *counter) Ack(uint64, bool) error    { c.acks++; return nil }
func (c *counter) Reject(uint64, bool) error { return nil }

func TestTheFirstAckGoesAtOnceAndARunSharesOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent counter
		c := New(&sent, 50)
		defer c.Close()
		for tag := uint64(1); tag <= 101; tag++ {
			c.Track(tag)
			c.Ack(tag)
			if want := 1 + int(tag-1)/50; sent.acks != want {
				t.Fatalf("%d acks after %d deliveries, want %d", sent.acks, tag, want)
			}
		}
	})
}

func TestAGapThatClosesSoonCostsNoSingleAcks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent counter
		c := New(&sent, 50)
		for tag := range uint64(80) {
			c.Track(tag + 1)
		}
		c.Ack(1)
		for tag := uint64(3); tag <= 80; tag++ {
			c.Ack(tag)
		}
		time.Sleep(linger)
		synctest.Wait()
		c.Ack(2)
		if c.Close(); sent.acks != 2 {
			t.Fatalf("%d acks, want one for the first delivery and one for the rest", sent.acks)
		}
	})
}
