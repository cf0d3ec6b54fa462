package transit

import (
	"maps"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/message"
)

// A delay is a binary number of units. Level i is a headers exchange and a queue
// that holds each message for 2^i units. A message whose bit i is set enters the
// queue; either way it goes on to level i-1, and at last to the due exchange,
// which is bound to each target. All the messages in one queue wait equally long,
// so none is stuck behind another.
const (
	// MaxDelay is the longest delay.
	MaxDelay = 366 * 24 * time.Hour
	// DelayPrefix begins the name of every delay queue and exchange.
	DelayPrefix = "springhare.delay."

	delayUnit = 10 * time.Millisecond
	maxLevels = 32 // the bits of MaxDelay in units

	// Headers exchanges ignore names that start with "x-".
	delayHeaders        = "springhare-delay-"
	headerDelayExchange = delayHeaders + "exchange"
	headerDelayQueue    = delayHeaders + "queue"
	headerDelayPriority = delayHeaders + "priority"
)

var (
	due = declare.Headers(DelayPrefix + "due")
	// recent takes a copy of every due message. Were there no queue to take one
	// whose target is gone, it would stay in its level and soon stall it.
	recent = declare.Queue(DelayPrefix + "recent").Classic().MaxLength(10_000).MaxBytes(64 << 20).Bind(due)
)

// levels has the name of each level, and the header that sends a message into its queue.
var levels = func() (all [maxLevels]struct{ name, header string }) {
	for i := range all {
		all[i].name = DelayPrefix + strconv.FormatInt(delayUnit.Milliseconds()<<i, 10) + "ms"
		all[i].header = delayHeaders + strconv.Itoa(i)
	}
	return all
}()

// DelayLevel returns what level i needs, given the levels below it. Level -1 is
// the way out.
func DelayLevel(i int) declare.QueueSpec {
	if i < 0 {
		return recent
	}
	below := due.Existing()
	if i > 0 {
		below = declare.Headers(levels[i-1].name).Existing()
	}
	return declare.Holding(levels[i].name, delayUnit<<i, below, "").
		BindHeaders(declare.Headers(levels[i].name).Alternate(below), declare.All(map[string]any{levels[i].header: true}))
}

// DelayExit returns the binding that takes due messages to their target.
func DelayExit(exchange, key string) declare.Binding {
	if exchange == "" { // which cannot be bound to
		return declare.Binding{Source: due.Name(), Queue: key, Args: declare.Args{"x-match": "all", headerDelayQueue: key}}
	}
	return declare.Binding{Source: due.Name(), Exchange: exchange, Args: declare.Args{"x-match": "all", headerDelayExchange: exchange}}
}

// IsDelayExit reports whether b is one of [DelayExit]'s.
func IsDelayExit(b declare.Binding) bool { return b.Source == due.Name() && len(b.Args) > 0 }

// Delay returns m as it must be sent, under its own key, to arrive after d; the
// exchange to send it to; and that exchange's level.
func Delay(m message.Message, exchange, key string, d time.Duration) (delayed message.Message, entry string, level int) {
	// The broker counts in whole milliseconds, so each level may be one short.
	units := uint64((d + delayUnit - 1) / delayUnit)
	for time.Duration(units)*delayUnit < d+time.Duration(bits.OnesCount64(units))*time.Millisecond {
		units++
	}

	h := make(message.Headers, len(m.Headers)+2+bits.OnesCount64(units))
	maps.Copy(h, m.Headers)
	maps.DeleteFunc(h, func(name string, value any) bool { return brokers(name, value) || isDelayHeader(name, value) })
	for i := range bits.Len64(units) {
		if units>>i&1 == 1 {
			h[levels[i].header] = true
		}
	}
	if exchange == "" {
		h[headerDelayQueue] = key
	} else {
		h[headerDelayExchange] = exchange
	}
	if m.Priority > 0 { // it would jump the line in a level, and hold up the others
		h[headerDelayPriority] = int64(m.Priority)
	}
	m.Headers, m.Priority = h, 0
	level = bits.Len64(units) - 1
	return m, levels[level].name, level
}

func isDelayHeader(name string, _ any) bool { return strings.HasPrefix(name, delayHeaders) }

func arriveFromDelay(m *message.Message) {
	m.Origin.Exchange, _ = m.Headers.String(headerDelayExchange)
	priority, _ := m.Headers.Int(headerDelayPriority)
	m.Priority = uint8(priority)
	maps.DeleteFunc(m.Headers, isDelayHeader)
	forgetDeaths(m.Headers)
}
