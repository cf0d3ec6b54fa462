package brokertest

import (
	"errors"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/springhare/springhare/brokertest/internal/server"
)

const (
	guest        = "guest"
	defaultVhost = "/"
)

// Broker is a running broker. Its methods may be called from any goroutine.
// Those that it has from [View] look at the vhost "/".
type Broker struct {
	View
	url string
	// fail reports that a fault could not be carried out.
	fail func(error)
}

// New starts a broker on a free loopback port and stops it when the test ends.
// Brokers share nothing, so parallel tests can each have one.
func New(tb testing.TB, opts ...Option) *Broker {
	tb.Helper()
	b, err := Start("127.0.0.1:0", opts...)
	if err != nil {
		tb.Fatal(err)
	}
	b.fail = func(err error) { tb.Error(err) }
	tb.Cleanup(func() {
		if err := b.Close(); err != nil {
			tb.Error(err)
		}
	})
	return b
}

// Start starts a broker on a TCP address such as "127.0.0.1:5672"; port 0 picks
// a free one. It has the user guest, with the password guest, and the vhost "/".
// The caller closes it.
func Start(addr string, opts ...Option) (*Broker, error) {
	s := defaults()
	for _, opt := range opts {
		if opt == nil {
			return nil, errors.New("brokertest: an option is nil")
		}
		if err := opt.apply(&s); err != nil {
			return nil, err
		}
	}
	for user := range s.Permissions {
		if _, ok := s.Passwords[user]; !ok {
			return nil, fmt.Errorf("brokertest: Permissions(%q): no such user; add one with User", user)
		}
	}
	running, err := server.Start(addr, s.Config)
	if err != nil {
		return nil, fmt.Errorf("brokertest: %w", err)
	}
	u := url.URL{Scheme: "amqp", User: url.UserPassword(guest, s.Passwords[guest]), Host: running.Addr().String(), Path: "/"}
	if s.TLS != nil {
		u.Scheme = "amqps"
	}
	return &Broker{
		View: View{server: running, vhost: defaultVhost, patience: s.patience},
		url:  u.String(),
		fail: func(err error) { panic(err) },
	}, nil
}

// URL returns the URL that logs in as guest on the vhost "/", whatever other
// users and vhosts there are.
func (b *Broker) URL() string { return b.url }

// Addr returns the host and port that the broker listens on.
func (b *Broker) Addr() string { return b.server.Addr().String() }

// Close ends every connection and returns once the broker's goroutines have
// stopped. A second call does nothing. The broker can still be inspected.
func (b *Broker) Close() error {
	if err := b.server.Close(); err != nil {
		return fmt.Errorf("brokertest: close: %w", err)
	}
	return nil
}

// Advance moves the broker's clock forward, and returns once everything that
// fell due has happened, in order: a message that expires into another queue
// with a TTL expires there too, if d covers both. Between calls the clock runs
// in real time. A negative d does nothing.
//
// It drives message TTLs, x-expires, the ack timeout and the retries of
// at-least-once dead-lettering, but not heartbeats. Wait for a message to reach
// its queue before you advance past its TTL. A delivery that is unacked before
// the call ages by d, and may time out; one made during the call does not.
func (b *Broker) Advance(d time.Duration) { b.server.Advance(d) }

// Now returns the time on the broker's clock.
func (b *Broker) Now() time.Time { return b.server.Now() }
