package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/connection"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/idempotency"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

// roleVariable makes the test binary an application, in a process of its own.
const roleVariable = "LEDGER_ROLE"

func TestMain(m *testing.M) {
	logging.Disable()
	encoded := os.Getenv(roleVariable)
	if encoded == "" {
		os.Exit(m.Run())
	}
	log.SetOutput(quietLog{})
	var r role
	must(json.Unmarshal([]byte(encoded), &r))
	l, _, err := mapLedger(r.Ledger)
	must(err)
	a := &app{role: r, ledger: l, progress: &l.apps[r.Serial]}
	if r.Unsafe {
		a.startUnsafely()
	} else {
		a.start()
	}
	a.obey()
}

var errOnPurpose = errors.New("failing on purpose")

// quietLog leaves out the failures that would crowd out those of interest.
type quietLog struct{}

func (quietLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), errOnPurpose.Error()) {
		return len(line), nil
	}
	return os.Stderr.Write(line)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// role says what an application does. It sets no option that is not named here.
type role struct {
	Ledger    string
	Serial    int32
	Addresses []string
	// Queue is also the name of its exchange, and the routing key.
	Queue  string
	Quorum bool

	// Senders is how many goroutines send, each Copies times over and then pausing.
	Senders, Copies int
	Pause           time.Duration
	// MaxBacklog, if set, is how far the senders may get ahead of the handlers.
	MaxBacklog int64

	// Handlers is the concurrency, or 0 not to listen.
	Handlers int
	// Work is how long a handler takes after its side effect.
	Work time.Duration
	// Failing makes some messages need a retry through the broker, and some poison.
	Failing bool
	// Redis, if set, turns idempotency on.
	Redis string

	// Unsafe uses amqp091-go as a first tutorial does.
	Unsafe bool
}

func isPoison(n int64) bool { return n%1000 == 500 }
func isFlaky(n int64) bool  { return n%100 == 50 }

// body is 256 bytes that depend on n.
func body(n int64) []byte { return []byte(strings.Repeat(fmt.Sprintf("%15d ", n), 16)) }

type app struct {
	role
	ledger *ledger
	*progress
	client *springhare.Client

	closing   atomic.Bool
	consuming atomic.Value // the address of that connection
}

func (r role) queue() declare.QueueSpec {
	q := declare.Queue(r.Queue).Bind(declare.Topic(r.Queue), r.Queue)
	if r.Quorum {
		return q.Quorum()
	}
	return q
}

func (a *app) start() {
	ctx := context.Background()
	var err error
	a.client, err = springhare.Open(ctx, springhare.Config{Connection: connection.Config{Addresses: a.Addresses, Hooks: []func(connection.Event){a.follow}}})
	must(err)
	must(a.client.Admin().Declare(ctx, a.queue()))

	if a.Handlers > 0 {
		opts := []listener.Option{listener.Concurrency(a.Handlers), listener.Observe(a.observe)}
		if a.Failing {
			opts = append(opts, listener.Retry(100*time.Millisecond))
		}
		if a.Redis != "" {
			opts = append(opts, idempotency.With(redis.NewClient(&redis.Options{Addr: a.Redis})))
		}
		must(a.client.Listen(ctx, listener.Handle(a.queue(), a.handle, opts...)))
	}
	a.startSenders(func(n int64) error {
		return a.client.Template().Send(ctx, a.Queue, a.Queue, message.Message{ID: strconv.FormatInt(n, 10), Body: body(n)})
	})
}

func (a *app) follow(e connection.Event) {
	switch {
	case e.Kind == connection.Disconnected:
		a.lost.Add(1)
	case e.Kind == connection.Connected && e.Connection == "consuming":
		a.consuming.Store(e.Address)
	}
}

func (a *app) startSenders(send func(n int64) error) {
	for range a.Senders {
		go func() {
			for !a.closing.Load() {
				time.Sleep(a.sendOne(send))
			}
		}()
	}
}

// sendOne returns how long to pause afterwards.
func (a *app) sendOne(send func(n int64) error) time.Duration {
	const idle = 20 * time.Millisecond
	if a.MaxBacklog > 0 && a.ledger.issued.Load()-a.ledger.furthest.Load() > a.MaxBacklog {
		return idle
	}
	a.sending.Add(1)
	defer a.sending.Add(-1)
	n, ok := a.ledger.take()
	if !ok {
		return idle
	}
	for range max(a.Copies, 1) {
		if err := send(n); err != nil {
			a.ledger.entries[n].failed.Store(true)
			log.Printf("message %d: %v", n, err)
			return max(idle, a.Pause)
		}
		a.ledger.entries[n].confirmed.Store(true)
	}
	raise(&a.confirmed, n)
	return a.Pause
}

// number returns which message this is, and ends the application if it is damaged.
func number(id string, received []byte) int64 {
	n, err := strconv.ParseInt(id, 10, 64)
	if err != nil || string(received) != string(body(n)) {
		log.Fatalf("message %q has the body %q", id, received)
	}
	return n
}

func (a *app) handle(_ context.Context, m message.Message) error {
	n := number(m.ID, m.Body)
	if a.Failing && (isPoison(n) || isFlaky(n) && m.Origin.Attempt == 1) {
		return errOnPurpose
	}
	a.ledger.entries[n].holder.Store(a.Serial)
	a.ledger.entries[n].handled.Add(1)
	raise(&a.handled, n)
	raise(&a.ledger.furthest, n)
	time.Sleep(a.Work)
	return nil
}

func (a *app) observe(_ context.Context, e listener.Event) {
	switch e.Outcome {
	case listener.Handled:
		n, _ := strconv.Atoi(e.Message.ID) // the handler has checked it
		a.ledger.entries[n].holder.CompareAndSwap(a.Serial, 0)
	case listener.Duplicate:
		a.skipped.Add(1)
	}
}

// command is something that a test asks of an application.
type command string

const (
	report  command = "report"
	weigh   command = "weigh"
	pause   command = "pause"
	resume  command = "resume"
	hurry   command = "hurry"
	flood   command = "flood"
	closeUp command = "close"
)

const (
	// deadline is given to the calls of hurry, and to Close.
	deadline = 2 * time.Second
	// A flood offers a gibibyte.
	floodMessages, floodSize = 16 << 10, 64 << 10
)

// answer has the fields that its command fills in.
type answer struct {
	Health, Address string
	// Goroutines leaves out the listener's idle workers, of which it keeps a fixed number at most.
	Goroutines, IdleWorkers int
	Heap                    uint64
	// Accepted counts the sends of a flood that did not have to wait.
	Accepted int64
	// Succeeded names the calls that did, and Took is the longest that any call took.
	Succeeded []string
	Took      time.Duration
}

// obey says that the application is ready, then answers commands until its input ends.
func (a *app) obey() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	must(out.Encode(answer{}))
	for c := command(""); in.Decode(&c) == nil; {
		must(out.Encode(a.do(c)))
	}
}

func (a *app) do(c command) (r answer) {
	switch ctx := context.Background(); c {
	case report:
		r.Address, _ = a.consuming.Load().(string)
		if err := a.client.Health(); err != nil {
			r.Health = err.Error()
		}
	case weigh:
		runtime.GC()
		runtime.GC() // pools are emptied by the second
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		stacks := make([]byte, 16<<20)
		stacks = stacks[:runtime.Stack(stacks, true)]
		r.IdleWorkers = bytes.Count(stacks, []byte("listener.(*schedule).next("))
		r.Goroutines, r.Heap = runtime.NumGoroutine()-r.IdleWorkers, stats.HeapAlloc
	case pause:
		must(a.client.Listeners().Pause(ctx, a.Queue))
	case resume:
		must(a.client.Listeners().Resume(ctx, a.Queue))
	case hurry:
		return timed(a.calls())
	case flood:
		accepted := a.flood()
		r = a.do(weigh)
		r.Accepted = accepted
	case closeUp:
		a.closing.Store(true)
		return timed(map[string]func(context.Context) error{"Close": a.client.Close})
	}
	return r
}

// calls are one of each kind that needs the broker.
func (a *app) calls() map[string]func(context.Context) error {
	tmpl, adm, other := a.client.Template(), a.client.Admin(), declare.Queue(a.Queue+".other")
	return map[string]func(context.Context) error{
		"Send": func(ctx context.Context) error {
			return tmpl.ConvertAndSend(ctx, a.Queue, "nowhere", 1, template.AllowUnroutable())
		},
		"SendAndReceive": func(ctx context.Context) error {
			_, err := tmpl.SendAndReceive(ctx, "", other.Name(), message.Message{})
			return err
		},
		"Receive": func(ctx context.Context) error {
			_, err := tmpl.Receive(ctx, other)
			return err
		},
		"Declare": func(ctx context.Context) error { return adm.Declare(ctx, other) },
		"QueueInfo": func(ctx context.Context) error {
			_, err := adm.QueueInfo(ctx, a.Queue)
			return err
		},
	}
}

// timed makes the calls at once, each with the deadline.
func timed(calls map[string]func(context.Context) error) (r answer) {
	var mu sync.Mutex
	var all sync.WaitGroup
	for name, call := range calls {
		all.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), deadline)
			defer cancel()
			began := time.Now()
			err := call(ctx)
			mu.Lock()
			defer mu.Unlock()
			if r.Took = max(r.Took, time.Since(began)); err == nil {
				r.Succeeded = append(r.Succeeded, name)
			}
		})
	}
	all.Wait()
	return r
}

// flood sends without waiting for confirms, and returns once that has stalled or ended.
func (a *app) flood() int64 {
	var accepted atomic.Int64
	go func() {
		for range floodMessages {
			if a.closing.Load() {
				return
			}
			a.client.Template().SendAsync(context.Background(), a.Queue, "nowhere", make([]byte, floodSize), template.AllowUnroutable())
			accepted.Add(1)
		}
	}()
	for before := int64(-1); accepted.Load() != before; time.Sleep(300 * time.Millisecond) {
		before = accepted.Load()
	}
	return accepted.Load()
}
