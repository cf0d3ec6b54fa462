// Package transit is a message's way through wait, delay and parking queues:
// the copies that go there, and the headers that let a listener see the
// original again. The headers are a stored format.
package transit

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

const (
	// headerRetry is a table of queue, tries, exchange, key and reason.
	headerRetry = "springhare-retry"
	// HeaderPart is the place in its batch of a part that now travels alone.
	HeaderPart = "springhare-part"
	// headerDeadLettered lists the queues whose listeners have dead-lettered it.
	headerDeadLettered = "springhare-dead-lettered"

	// headerDropped names the first few headers that a copy had no room for.
	headerDropped = "springhare-dropped-headers"
	// maxCopiedHeaders leaves room in a frame for the reason and the properties.
	maxCopiedHeaders = 112 << 10

	headerDeaths        = "x-death"
	headerDeliveryCount = "x-delivery-count"
)

// brokers reports a header that the broker wrote, and would misread on a new message.
func brokers(name string, _ any) bool {
	return name == headerDeaths || name == headerDeliveryCount || name == "x-acquired-count" ||
		strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
}

// Arrive undoes, in place, what a delay or a retry did to a message just received.
func Arrive(m *message.Message) {
	if len(m.Headers) == 0 {
		return
	}
	if strings.HasPrefix(m.Origin.Exchange, DelayPrefix) {
		arriveFromDelay(m)
	}
	if part, ok := m.Headers.Int(HeaderPart); ok {
		m.Origin.Part = int(part)
		delete(m.Headers, HeaderPart)
	}
	table, _ := m.Headers[headerRetry].(map[string]any)
	retry := message.Headers(table)
	if queue, ok := retry.String("queue"); ok && queue == m.Origin.Queue {
		tries, _ := retry.Int("tries")
		m.Origin.Attempt = int(min(max(tries, 0), 1<<30)) + 1
		m.Origin.Exchange, _ = retry.String("exchange")
		m.Origin.Key, _ = retry.String("key")
		delete(m.Headers, headerRetry)
		forgetDeaths(m.Headers)
	}
}

// forgetDeaths removes the broker's record of the way through our own queues.
func forgetDeaths(h message.Headers) {
	maps.DeleteFunc(h, func(name string, value any) bool {
		return name != headerDeliveryCount && brokers(name, value)
	})
}

// DeliveryCount returns how often a quorum queue has delivered m before.
func DeliveryCount(m *message.Message) int {
	if !m.Origin.Redelivered {
		return 0 // any such header was forwarded by its sender
	}
	count, _ := m.Headers.Int(headerDeliveryCount)
	return int(count)
}

// DefaultDeliveryLimit is RabbitMQ's, from version 4.0.
const DefaultDeliveryLimit = 20

// ErrNearLimit is the reason for parking a message that is [NearLimit].
var ErrNearLimit = errors.New("delivered too often: the queue's delivery limit was about to drop it; every requeue, pause, stop and crash counts, so raise DeliveryLimit if those are routine")

// NearLimit reports whether m should be parked before the broker drops it. A
// negative limit is none.
func NearLimit(m *message.Message, limit int) bool {
	count := DeliveryCount(m)
	return limit >= 0 && count > 0 && count >= limit-min(2, limit/4)
}

// Lend returns m for the user's code, which may change its headers and body
// without changing what is retried or parked.
func Lend(m message.Message) message.Message {
	m.Headers, m.Body = maps.Clone(m.Headers), slices.Clone(m.Body)
	return m
}

// Copy returns m as a new, persistent message that any queue will take and keep.
func Copy(m message.Message) message.Message {
	h := maps.Clone(m.Headers)
	if h == nil {
		h = message.Headers{}
	}
	if deaths, ok := h[headerDeaths]; ok {
		h[message.HeaderDeaths] = deaths
	}
	maps.DeleteFunc(h, brokers)
	delete(h, "CC")
	delete(h, "BCC")
	delete(h, headerRetry)
	if m.Origin.Part > 0 {
		h[HeaderPart] = int64(m.Origin.Part)
	}
	trim(h)
	m.Headers, m.UserID, m.Expiration, m.Transient = h, "", 0, false
	return m
}

// trim drops the largest headers of a message that has too many to be copied.
func trim(h message.Headers) {
	var dropped []any
	for size := wire.Size(h); size > maxCopiedHeaders; {
		var largest string
		var most int
		for name, value := range h {
			if n := wire.Size(map[string]any{name: value}); n > most {
				largest, most = name, n
			}
		}
		delete(h, largest)
		if size -= most; len(dropped) < 8 {
			dropped = append(dropped, largest)
		}
	}
	if dropped != nil {
		h[headerDropped] = dropped
	}
}

// Again returns a copy that goes back to m's queue having had the given tries.
// The reason, which may be empty, is for whoever looks into a wait queue.
func Again(m message.Message, tries int, reason string) message.Message {
	c := Copy(m)
	c.Headers[headerRetry] = map[string]any{
		"queue": m.Origin.Queue, "exchange": m.Origin.Exchange, "key": m.Origin.Key,
		"tries": int64(tries), "reason": shorten(reason, maxRetryReason),
	}
	return c
}

// Replay returns a copy of a parked or dead-lettered message that starts afresh
// in the given queue, as it was first sent.
func Replay(m message.Message, queue string) message.Message {
	if f, ok := m.Failure(); ok {
		m.Origin.Exchange, m.Origin.Key = f.Exchange, f.Key
	} else if deaths := m.Deaths(); len(deaths) > 0 && len(deaths[0].Keys) > 0 {
		m.Origin.Exchange, m.Origin.Key = deaths[0].Exchange, deaths[0].Keys[0]
	}
	m.Origin.Queue = queue
	c := Again(m, 0, "")
	maps.DeleteFunc(c.Headers, func(name string, _ any) bool {
		return name == headerDeadLettered || slices.Contains(failureHeaders, name)
	})
	return c
}

// shorten cuts text to n bytes of valid UTF-8.
func shorten(text string, n int) string {
	if len(text) > n {
		text = text[:n-len("...")] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}
