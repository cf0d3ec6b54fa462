package bench

import (
	"bytes"
	"cmp"
	"crypto/sha512"
	"crypto/tls"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

// run is one contender's turn at one workload.
type run struct {
	workload
	b      *testing.B
	broker *rig.Broker
	stage  *springhare.Client // prepares and checks; idle while the clock runs
	queue  declare.QueueSpec
	url    string
	tls    *tls.Config

	order   order
	proto   *wrapperspb.StringValue
	body    []byte
	table   map[string]any
	targets []string // the exchanges
	sent    atomic.Int64
	handled atomic.Int64
	done    chan struct{} // gets a signal as each ping, or else the last message, is handled
	result
}

// order is the typed body. Its text pads it to about the workload's size.
type order struct {
	ID       int64   `json:"id" xml:"id"`
	Customer string  `json:"customer" xml:"customer"`
	Total    float64 `json:"total" xml:"total"`
	Lines    []int   `json:"lines" xml:"line"`
	Note     string  `json:"note" xml:"note"`
}

// client is a contender's way to do each kind of work. What it cannot do is nil.
type client struct {
	send      func() error
	sendAsync func() (wait func() error)
	call      func() error
	commit    func() error
	receive   func() error
	inspect   func() error
	purge     func() error
	connect   func() error // and disconnect
	declare   func(queue string) error
	remove    func(queue string) error
	// listen prepares to consume the queues, and start begins to.
	listen func(queues ...string) (start func())
	close  func()
}

func (r *run) must(err error) {
	if err != nil {
		r.b.Error(err)
		panic(err) // also from goroutines that may not call Fatal
	}
}

// handle is the handler of every contender.
func (r *run) handle() {
	n := r.handled.Add(1)
	switch {
	case r.feature == uneven && n%100 == 0:
		time.Sleep(shortWait)
	case r.feature == waiting:
		time.Sleep(time.Millisecond)
	case r.feature == computing:
		sha512.Sum512(make([]byte, 64<<10))
	}
	if r.work == pinging || n == int64(r.count) {
		r.done <- struct{}{}
	}
}

// exchange returns the one for the next send.
func (r *run) exchange() string {
	if r.exchanges == 0 {
		return ""
	}
	return r.targets[r.sent.Add(1)%int64(r.exchanges)]
}

func (r *run) prepare() {
	r.order = order{ID: 1 << 40, Customer: "Ada Lovelace", Total: 99.95, Lines: []int{1, 2, 3, 4, 5}, Note: strings.Repeat("n", max(r.size-100, 0))}
	r.body, r.done = bytes.Repeat([]byte("0123456789abcdef"), r.size/16), make(chan struct{}, 1)
	r.proto = wrapperspb.String(string(r.body))
	if r.headers > 0 {
		r.table = map[string]any{}
		for i := range r.headers {
			r.table[fmt.Sprint("header-", i)] = fmt.Sprint("value-", i)
		}
	}
	if r.queue = declare.Queue("work"); r.quorum {
		r.queue = r.queue.Quorum()
	}
	for i := range r.exchanges {
		r.targets = append(r.targets, fmt.Sprint("exchange", i))
		r.queue = r.queue.Bind(declare.Fanout(r.targets[i]))
	}
	r.must(r.stage.Admin().Declare(r.b.Context(), r.queue, r.queue.Parked(), r.queue.Wait(shortWait)))
	if r.work == consuming || r.work == receiving {
		r.fill()
	}
}

func (r *run) fill() {
	m := message.Message{Body: r.body, Headers: r.table}
	var err error
	switch r.feature {
	case typedJSON:
		m.Body, err = json.Marshal(r.order)
	case typedXML:
		m.Body, err = xml.Marshal(r.order)
	case typedProtobuf:
		m.Body, err = proto.Marshal(r.proto)
	case compressed:
		m, err = converter.Compress(m, converter.Gzip)
	}
	r.must(err)
	count := r.count
	if r.feature == unbatching {
		m, count = converter.Join(slices.Repeat([]message.Message{m}, batchSize)), count/batchSize
	}
	for _, name := range r.consumed()[1:] {
		r.must(r.stage.Admin().Declare(r.b.Context(), declare.Queue(name)))
	}
	for _, queue := range r.consumed() {
		for chunk := range slices.Chunk(slices.Repeat([]message.Message{m}, count/len(r.consumed())), 10_000) {
			for i := range chunk {
				if !r.noIDs {
					chunk[i].ID = uuid.NewString()
				}
				if r.feature == orderedJSON {
					r.order.Customer = chunk[i].ID[:2]
					chunk[i].Body, err = json.Marshal(r.order)
					r.must(err)
				}
			}
			if r.feature == halfCopies { // the last has no copy, so that it ends the run
				chunk = slices.Concat(chunk[:len(chunk)-1], chunk[:len(chunk)-1], chunk[len(chunk)-1:])
			}
			r.must(template.SendAll(r.b.Context(), r.stage.Template(), "", queue, chunk, template.Verbatim()).Err())
		}
	}
}

// consumed returns the names of the queues that hold the backlog.
func (r *run) consumed() []string {
	names := []string{r.queue.Name()}
	for r.feature == spread && len(names) < queues {
		names = append(names, fmt.Sprint("work", len(names)))
	}
	return names
}

// drive does the work with c, and reports false if c cannot.
func (r *run) drive(c client) bool {
	defer c.close()
	queue := r.queue.Name()
	switch {
	case r.work == consuming && c.listen != nil:
		start := c.listen(r.consumed()...)
		r.measure(func() {
			start()
			<-r.done
		})
	case r.work == sending && c.send != nil:
		r.warm(c.send)
		r.repeat(r.count, c.send)
	case r.work == streaming && c.sendAsync != nil:
		r.warm(func() error { return c.sendAsync()() })
		r.measure(func() { r.stream(c) })
	case r.work == calling && c.call != nil:
		c.listen(queue)()
		r.repeat(r.count, c.call)
	case r.work == pinging && c.sendAsync != nil:
		c.listen(queue)()
		r.repeat(r.count, func() error {
			c.sendAsync()
			<-r.done
			return nil
		})
	case r.work == committing && c.commit != nil:
		r.warm(c.commit)
		r.repeat(r.count/txSize, c.commit)
	case r.work == receiving && c.receive != nil:
		r.repeat(r.count, c.receive)
	case r.work == declaring && c.declare != nil:
		r.repeat(r.count, func() error { return c.declare(uuid.NewString()) })
	case r.work == inspecting && c.inspect != nil:
		r.repeat(r.count, c.inspect)
	case r.work == purging && c.purge != nil:
		r.repeat(r.count, c.purge)
	case r.work == deleting && c.remove != nil:
		r.deleteQueues(c)
	case r.work == connecting && c.connect != nil:
		r.repeat(r.count, c.connect)
	case r.work == starting || r.work == recovering:
		r.startListeners(c)
	default:
		return false
	}
	return true
}

// warm sends once before the clock starts, for the clients that open their channels
// when they first need them.
func (r *run) warm(send func() error) {
	r.must(send())
	want := 1
	if r.work == committing {
		want = txSize
	}
	r.broker.AwaitCount(r.queue.Name(), want)
	_, err := r.stage.Admin().Purge(r.b.Context(), r.queue.Name())
	r.must(err)
}

// repeat calls op n times in all, from the workload's workers, timing each call.
func (r *run) repeat(n int, op func() error) {
	r.latencies = make([]time.Duration, n)
	var next atomic.Int64
	r.measure(func() {
		var workers sync.WaitGroup
		for range r.workers {
			workers.Go(func() {
				for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
					began := time.Now()
					r.must(op())
					r.latencies[i] = time.Since(began)
				}
			})
		}
		workers.Wait()
	})
}

// stream sends from one goroutine, and waits for the outcomes on another. It times
// each send, or one of each batch.
func (r *run) stream(c client) {
	type flying struct {
		began time.Time
		waits []func() error
	}
	together := 1
	if r.feature == batchedSends {
		together = batchSize
	}
	queue, waits := make(chan flying, window), make([]func() error, 2*window*together)
	go func() {
		defer close(queue)
		for i := 0; i < r.count; i += together {
			f := flying{time.Now(), waits[i%len(waits):][:min(together, r.count-i)]}
			for n := range f.waits {
				f.waits[n] = c.sendAsync()
			}
			queue <- f
		}
	}()
	r.latencies = make([]time.Duration, 0, r.count/together+1)
	for f := range queue {
		for _, wait := range f.waits {
			r.must(wait())
		}
		clear(f.waits)
		r.latencies = append(r.latencies, time.Since(f.began))
	}
}

func (r *run) deleteQueues(c client) {
	names := make(chan string, r.count)
	for range r.count {
		name := uuid.NewString()
		r.must(c.declare(name))
		names <- name
	}
	r.repeat(r.count, func() error { return c.remove(<-names) })
}

// startListeners times a start, or a recovery, on queues that exist already: it
// ends when a message from each has been handled.
func (r *run) startListeners(c client) {
	var names []string
	for i := range r.count {
		q := declare.Queue(fmt.Sprint("listener", i)).Bind(declare.Fanout("all"))
		r.must(r.stage.Admin().Declare(r.b.Context(), q, q.Parked()))
		names = append(names, q.Name())
	}
	broadcast := func() {
		r.handled.Store(0)
		r.must(r.stage.Template().ConvertAndSend(r.b.Context(), "all", "", "x"))
	}
	start := func() {
		c.listen(names...)()
		<-r.done
	}
	if broadcast(); r.work == starting {
		r.measure(start)
		return
	}
	start()
	time.Sleep(time.Second) // so that the acks are in, and the connection counts as having been stable
	r.measure(func() {
		r.broker.Cut()
		broadcast()
		<-r.done
	})
}

// check fails unless every message ended where it should.
func (r *run) check() {
	queue, want := r.queue.Name(), 0
	switch {
	case r.feature == parked:
		queue, want = r.queue.Parked().Name(), r.count
	case r.feature == batchedSends:
		rig.Equal(r.b, r.countParts(), r.count)
	case r.work == sending, r.work == streaming, r.work == committing:
		want = r.count
	}
	r.broker.AwaitCount(queue, want)
	for _, name := range r.consumed()[1:] {
		r.broker.AwaitCount(name, 0)
	}
	if r.work == consuming || r.work == pinging || r.work == calling {
		rig.Equal(r.b, int(r.handled.Load()), r.count)
	}
	_, err := r.stage.Admin().DeleteQueue(r.b.Context(), queue)
	r.must(err)
}

func (r *run) countParts() (parts int) {
	for _, m := range r.broker.Drain(r.queue.Name()) {
		n, _ := m.Headers.Int("amqp_batchSize")
		parts += cmp.Or(int(n), 1)
	}
	return parts
}

// route sets the way to the broker: through TLS, a slow network or a proxy to cut.
func (r *run) route() {
	u, err := url.Parse(r.broker.DirectURL())
	r.must(err)
	switch {
	case r.workload.tls:
		files := rig.NewCertificates(r.b)
		cert, err := tls.LoadX509KeyPair(files.ClientCert, files.ClientKey)
		r.must(err)
		u.Scheme, u.Host = "amqps", rig.ListenTLS(r.b, files)
		r.tls = &tls.Config{RootCAs: files.Authorities(r.b), Certificates: []tls.Certificate{cert}}
	case r.latency > 0:
		u.Host = slowNetwork(r.b, u.Host, r.latency)
	case r.work == recovering:
		u.Host = r.broker.Addr()
	}
	r.url = u.String()
}
