package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

func openDirect(b *testing.B) *springhare.Client {
	rig.NeedsRabbitMQ(b)
	broker := rig.New(b)
	return broker.Open(func(cfg *springhare.Config) { cfg.URL = broker.DirectURL() })
}

// peakHeap returns the most that was live, in MiB, at any look while work ran.
func peakHeap(work func()) float64 {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	var stats runtime.MemStats
	var peak uint64
	for {
		select {
		case <-done:
			return float64(peak) / (1 << 20)
		case <-time.After(50 * time.Millisecond):
			runtime.GC()
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapAlloc)
		}
	}
}

// BenchmarkMemory builds a backlog, as fast as SendAsync takes it, and drains it.
func BenchmarkMemory(b *testing.B) {
	for _, count := range []int64{30_000, 300_000, 3_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			client, ctx, queue := openDirect(b), b.Context(), declare.Queue("backlog")
			rig.Must(b, client.Admin().Declare(ctx, queue))
			body := make([]byte, 256)
			b.ReportMetric(peakHeap(func() {
				for range count {
					client.Template().SendAsync(ctx, "", queue.Name(), body)
				}
			}), "MiB-sending")

			var handled atomic.Int64
			drained := make(chan struct{})
			rig.Must(b, client.Listen(ctx, listener.Handle(queue, func(context.Context, message.Message) error {
				if handled.Add(1) == count {
					close(drained)
				}
				return nil
			}, listener.Concurrency(16))))
			b.ReportMetric(peakHeap(func() { <-drained }), "MiB-consuming")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkIdle is a client with 100 listeners and nothing to do.
func BenchmarkIdle(b *testing.B) {
	client, ls := openDirect(b), make([]listener.Listener, 100)
	for i := range ls {
		ls[i] = listener.Handle(declare.Queue(fmt.Sprint("idle", i)), func(context.Context, string) error { return nil })
	}
	rig.Must(b, client.Listen(b.Context(), ls...))
	rig.Must(b, client.Template().ConvertAndSend(b.Context(), "", "idle0", "x"))
	time.Sleep(time.Second)

	const spell = 10 * time.Second
	before := ownTime()
	time.Sleep(spell)
	b.ReportMetric(100*(ownTime()-before).Seconds()/spell.Seconds(), "%-of-a-core")
	b.ReportMetric(0, "ns/op")
}
