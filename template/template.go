package template

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/springhare/springhare/admin"
	"github.com/springhare/springhare/connection"
	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/publish"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/message"
)

var (
	// ErrNotSent means that the broker never saw the message: it was invalid, or
	// the context ended first. It is safe to send again.
	ErrNotSent = publish.ErrNotSent
	// ErrUnroutable means that no queue is bound to take the message. See [AllowUnroutable].
	ErrUnroutable = publish.ErrUnroutable
	// ErrNacked means that a queue refused the message, most often for being
	// full. Other queues that it was routed to may have it.
	ErrNacked = publish.ErrNacked
	// ErrUnconfirmed means that the broker may or may not have the message. To
	// send it again safely, give it an [ID] and deduplicate at the listener.
	ErrUnconfirmed = publish.ErrUnconfirmed
)

// Config holds a template's settings. The zero value is ready to use.
type Config struct {
	// Converter turns values into messages and back. The default is [converter.Default].
	Converter converter.Converter
	// Middleware wraps every send, the first outermost.
	Middleware []Middleware
	// ReplyTimeout bounds a request whose context has no deadline. The default is
	// 5 seconds.
	ReplyTimeout time.Duration

	// MaxBodySize is the broker's max_message_size, which it does not tell
	// clients. The default is RabbitMQ 4's, 16 MiB.
	MaxBodySize int
	// MaxInflatedSize limits a received body after decompression. The default is 100 MiB.
	MaxInflatedSize int

	// Compression, if set, compresses bodies of more than CompressAbove bytes.
	// The default for that is 1 KiB.
	Compression   converter.Compression
	CompressAbove int

	// BatchSize, if above 1, packs up to that many sends to one exchange and key
	// into one message of up to BatchBytes (64 KiB by default), in Spring's
	// format. A batch fills while the one before it awaits its confirm, so a lone
	// send never waits. Sends with an id, headers or other properties of their
	// own go unbatched. Only Springhare and Spring listeners unpack batches.
	BatchSize, BatchBytes int
}

func (c Config) complete() (Config, error) {
	if min(c.MaxBodySize, c.MaxInflatedSize, c.CompressAbove, c.BatchSize, c.BatchBytes) < 0 || c.ReplyTimeout < 0 {
		return c, errors.New("a size or timeout is negative: want zero for the default, or more")
	}
	if c.BatchSize > converter.MaxParts {
		return c, fmt.Errorf("BatchSize is %d: want %d at most", c.BatchSize, converter.MaxParts)
	}
	if slices.ContainsFunc(c.Middleware, func(mw Middleware) bool { return mw == nil }) {
		return c, errors.New("a Middleware is nil")
	}
	if c.Compression != "" {
		if _, err := converter.Compress(message.Message{}, c.Compression); err != nil {
			return c, err
		}
	}
	if c.Converter == nil {
		c.Converter = converter.Default()
	}
	c.ReplyTimeout = cmp.Or(c.ReplyTimeout, 5*time.Second)
	c.MaxBodySize = cmp.Or(c.MaxBodySize, 16<<20)
	c.MaxInflatedSize = cmp.Or(c.MaxInflatedSize, transit.DefaultInflateLimit)
	c.CompressAbove = cmp.Or(c.CompressAbove, 1<<10)
	c.BatchBytes = min(cmp.Or(c.BatchBytes, 64<<10), c.MaxBodySize)
	return c, nil
}

// Template sends and receives. It is safe for concurrent use, and one is enough
// for an application: all its sends share a channel. It ends with its connection.
type Template struct {
	cfg   Config
	pair  *link.Pair
	admin *admin.Admin
	chain Sender // nil without middleware

	exchanges    *publish.Exchanges
	lane         *publish.Lane
	transactions *publish.Transactions
	requests     *requests
	delays       *delays
	batcher      *batcher
	scopes       scopes
	replyTime    tasks.Deadlines
	receivers    *link.Pool
	streams      sync.Map // the names of queues that have turned out to be streams
}

// New returns a template that uses conn.
func New(conn *connection.Connection, adm *admin.Admin, cfg Config) (*Template, error) {
	cfg, err := cfg.complete()
	if err != nil {
		return nil, fmt.Errorf("template: invalid Config: %w", err)
	}
	pair := (*link.Pair)(conn)
	t := &Template{cfg: cfg, pair: pair, admin: adm, exchanges: publish.NewExchanges(pair)}
	t.lane = publish.NewLane(pair, t.exchanges, nil)
	t.transactions = publish.NewTransactions(pair)
	t.requests = newRequests(pair, t.exchanges)
	t.delays = newDelays(pair, adm)
	t.batcher = &batcher{tmpl: t, latest: map[destination]*batch{}}
	t.scopes.pair, t.replyTime.Timeout = pair, cfg.ReplyTimeout
	t.receivers = pair.Consuming().NewPool(maxReceivers, nil)
	if len(cfg.Middleware) > 0 {
		t.chain = t.finish
		for _, mw := range slices.Backward(cfg.Middleware) {
			t.chain = mw(t.chain)
		}
	}
	return t, nil
}

// Health returns nil while a send would go out at once, and otherwise why it
// would wait. It does no I/O.
func (t *Template) Health() error { return t.pair.Publishing().Err() }
