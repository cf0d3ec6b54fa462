package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/internal/rig"
)

var (
	rounds   = flag.Int("rounds", 9, "runs of each contender at each workload")
	scale    = flag.Float64("scale", 1, "multiplies the number of messages")
	only     = flag.String("contenders", "springhare,plain,watermill,spring,bare", "who runs")
	profiles = flag.String("profiles", "", "a folder for a CPU profile of each run")
)

// contender does a run's work, and reports false if it cannot.
type contender struct {
	name string
	do   func(*run) bool
}

func inProcess(open func(*run) client) func(*run) bool {
	return func(r *run) bool { return r.drive(open(r)) }
}

var contenders = []contender{
	{"springhare", inProcess(openSpringhare)},
	{"plain", inProcess(openPlain)},
	{"watermill", inProcess(openWatermill)},
	{"spring", runSpring},
	{"bare", inProcess(openBare)},
}

var report strings.Builder

func TestMain(m *testing.M) {
	code := m.Run()
	stopSpring()
	fmt.Print(&report)
	os.Exit(code)
}

func BenchmarkHeadline(b *testing.B) { compareAll(b, headline, contenders) }
func BenchmarkWide(b *testing.B)     { compareAll(b, wide, contenders[:2]) }

func compareAll(b *testing.B, workloads []workload, all []contender) {
	rig.NeedsRabbitMQ(b)
	all = slices.DeleteFunc(slices.Clone(all), func(c contender) bool { return !slices.Contains(strings.Split(*only, ","), c.name) })
	fmt.Fprint(&report, "\n| Workload | Contender | Rate /s | Spread | CPU µs | Allocations | p50 µs | p99 µs | Broker CPU µs | Our rate | Our CPU |\n",
		"|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, w := range workloads {
		w.count = max(int(float64(w.count)**scale), 1)
		if w.work == committing || w.feature == batchHandler || w.feature == unbatching {
			w.count = (w.count/(txSize*batchSize) + 1) * txSize * batchSize
		}
		b.Run(w.name, func(b *testing.B) { compare(b, w, all) })
	}
}

// compare lets the contenders take turns, each round beginning with another.
func compare(b *testing.B, w workload, all []contender) {
	broker := rig.New(b)
	stage := broker.Open(func(cfg *springhare.Config) { cfg.URL, cfg.Connection.Timeout = broker.DirectURL(), 5*time.Minute })
	shared := run{workload: w, b: b, broker: broker, stage: stage}
	shared.route()

	results := make([][]result, len(all))
	for round := range *rounds {
		for turn := range all {
			i := (round + turn) % len(all)
			if round > 0 && results[i] == nil {
				continue
			}
			r := &run{workload: w, b: b, broker: broker, stage: stage, url: shared.url, tls: shared.tls}
			r.prepare()
			if all[i].do(r) {
				r.check()
				results[i] = append(results[i], r.result)
			} else {
				_, err := stage.Admin().Purge(b.Context(), r.queue.Name())
				r.must(err)
			}
		}
	}
	tabulate(b, w, all, results)
}

// summary is a contender's medians, for one message.
type summary struct {
	name                                                string
	rate, spread, cpu, allocations, p50, p99, brokerCPU float64
}

func summarise(name string, count int, results []result) summary {
	sorted := func(of func(result) float64) []float64 {
		var values []float64
		for _, r := range results {
			values = append(values, of(r))
		}
		slices.Sort(values)
		return values
	}
	median := func(of func(result) float64) float64 { return sorted(of)[len(results)/2] }
	micros, n := func(d time.Duration) float64 { return d.Seconds() * 1e6 }, float64(count)

	rates := sorted(func(r result) float64 { return n / r.wall.Seconds() })
	rate := rates[len(rates)/2]
	return summary{
		name: name, rate: rate, spread: (rates[len(rates)-1] - rates[0]) / 2 / rate,
		cpu:         median(func(r result) float64 { return micros(r.cpu) / n }),
		brokerCPU:   median(func(r result) float64 { return micros(r.brokerCPU) / n }),
		allocations: median(func(r result) float64 { return float64(r.allocations) / n }),
		p50:         median(func(r result) float64 { return micros(r.p50) }),
		p99:         median(func(r result) float64 { return micros(r.p99) }),
	}
}

// ratio is the median, over the rounds, of ours to theirs. Runs of one round are
// close in time, so this cancels most of a shared machine's drift.
func ratio(ours, theirs []result, of func(result) time.Duration) float64 {
	ratios := make([]float64, len(ours))
	for round := range ours {
		ratios[round] = of(ours[round]).Seconds() / of(theirs[round]).Seconds()
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2]
}

// tabulate gives each peer's row Springhare's ratios to that peer.
func tabulate(b *testing.B, w workload, all []contender, results [][]result) {
	blankIfZero := func(v float64) string { return strings.TrimPrefix(fmt.Sprintf("%.0f", v), "0") }
	for i, c := range all {
		if results[i] == nil {
			continue
		}
		s, ratios := summarise(c.name, w.count, results[i]), " |"
		if ours := results[0]; i > 0 && all[0].name == "springhare" {
			rate := 1 / ratio(ours, results[i], func(r result) time.Duration { return r.wall })
			cpu := ratio(ours, results[i], func(r result) time.Duration { return r.cpu })
			ratios = fmt.Sprintf("%.2f | %.2f", rate, cpu)
			b.ReportMetric(rate, "x-rate-"+c.name)
			b.ReportMetric(cpu, "x-cpu-"+c.name)
		}
		fmt.Fprintf(&report, "| %s | %s | %.0f | ±%.0f%% | %.1f | %s | %s | %s | %.1f | %s |\n", w.name, s.name, s.rate, 100*s.spread,
			s.cpu, blankIfZero(s.allocations), blankIfZero(s.p50), blankIfZero(s.p99), s.brokerCPU, ratios)
	}
	b.ReportMetric(0, "ns/op")
}
