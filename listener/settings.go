package listener

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/health"
	"github.com/springhare/springhare/internal/topology"
	"github.com/springhare/springhare/internal/transit"
)

const (
	defaultPrefetch = 250
	// maxInPlace keeps a message's waiting below the broker's ack timeout.
	maxInPlace = 25 * time.Minute
)

// settings is a listener with its options applied.
type settings struct {
	kind
	injected dependencies
	dry      bool // it is only being described, so Inject options are passed over
	own      bool // the options being applied are the listener's, not defaults

	name   string
	queues []declare.QueueSpec
	paused bool

	concurrency, prefetch int
	priority              int
	exclusive             bool
	offset                any // an int64, a time.Time or a name, for a stream
	keyOf                 func(converter.Converter, *job) (string, error)

	waits         []time.Duration // between tries
	waitInBroker  bool
	timeout       time.Duration
	deliveryLimit *int

	converter       converter.Converter
	validators      []func(any) error
	middleware      []Middleware
	batchMiddleware []BatchMiddleware
	observers       []func(context.Context, Event)
	previewers      []Previewer
	watched         []health.Source
	sendTo          *destination
}

func (l Listener) settings(cfg Config, dry bool) (settings, error) {
	s := settings{
		kind: l.kind, injected: l.injected, dry: dry, queues: []declare.QueueSpec{l.queue},
		concurrency: 1, converter: cfg.Converter, waits: []time.Duration{250 * time.Millisecond, time.Second},
	}
	switch {
	case s.err != nil:
		return s, s.err
	case s.adapt == nil:
		return s, errors.New("a zero Listener: make one with Handle, Reply, Manual, Batch or Dispatch")
	}
	if slices.ContainsFunc(flatten(l.opts), func(opt Option) bool { _, ok := opt.(noDefaults); return ok }) {
		cfg.Defaults = nil
	}
	if err := optionList(cfg.Defaults).apply(&s); err != nil {
		return s, fmt.Errorf("in Config.Defaults, which NoDefaults leaves out: %w", err)
	}
	s.own = true
	if err := optionList(l.opts).apply(&s); err != nil {
		return s, err
	}
	if s.prefetch == 0 {
		s.prefetch = min(max(defaultPrefetch, 2*s.concurrency*max(s.batchSize, 1)), math.MaxUint16)
	}
	return s, s.validate()
}

func (s *settings) validate() error {
	if s.prefetch < s.batchSize {
		return fmt.Errorf("a batch of %d can never fill with Prefetch(%d): raise that, or leave it out", s.batchSize, s.prefetch)
	}
	var total time.Duration
	for _, wait := range s.waits {
		total += min(wait, maxInPlace+1)
	}
	seen := map[string]bool{}
	for _, q := range s.queues {
		if _, err := topology.Collect(q); err != nil {
			return err
		}
		def := q.Definition()
		if err := transit.CheckLimit(def, s.limitOf(def)); err != nil {
			return err
		}
		switch {
		case seen[def.Name]:
			return fmt.Errorf("queue %q is given twice", def.Name)
		case s.offset != nil && def.Type() != "stream":
			return fmt.Errorf("only a stream can be read from an offset: call Stream on queue %q", def.Name)
		case s.exclusive && (def.Type() == "quorum" || def.Type() == "stream"):
			return fmt.Errorf("the broker ignores Exclusive on %s queue %q: use SingleActiveConsumer", def.Type(), def.Name)
		case s.waitsInPlace(def) && total > maxInPlace:
			return fmt.Errorf("retries on queue %q wait in place, and the broker takes back a message after 30 minutes: keep their delays to %v in all", def.Name, maxInPlace)
		}
		seen[q.Name()] = true
	}
	return nil
}

// waitsInPlace reports whether a retry through the broker is ruled out: it would
// be overtaken, find its queue gone, or reach every reader of a stream.
func (s *settings) waitsInPlace(q declare.QueueDefinition) bool {
	return s.keyOf != nil || q.Anonymous || q.Type() == "stream"
}

// limitOf returns a queue's delivery limit, or -1 if it has none.
func (s *settings) limitOf(q declare.QueueDefinition) int {
	if s.deliveryLimit != nil {
		return *s.deliveryLimit
	}
	return transit.DeliveryLimit(q)
}

// beside returns the queues that the listener needs beside q.
func (s *settings) beside(q declare.QueueSpec) []declare.QueueSpec {
	queues := []declare.QueueSpec{q.Parked()}
	if s.waitInBroker && !s.waitsInPlace(q.Definition()) {
		for _, wait := range slices.Compact(slices.Sorted(slices.Values(s.waits))) {
			queues = append(queues, q.Wait(wait))
		}
	}
	return queues
}

// limit applies the Timeout option.
func (s *settings) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, s.timeout)
}
