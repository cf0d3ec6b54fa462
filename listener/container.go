package listener

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/springhare/springhare/admin"
	"github.com/springhare/springhare/connection"
	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/health"
	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

// ErrClosed is the error of starting a listener in a container that has stopped.
var ErrClosed = connection.ErrClosed

// startAtOnce is how many listeners are declared or started at the same time.
const startAtOnce = 16

// Config holds what all the listeners of a container share. The zero value is
// ready to use.
type Config struct {
	// Defaults are applied to every listener, before its own options.
	Defaults []Option
	// Converter is the default for [Converter], itself by default [converter.Default].
	Converter converter.Converter
	// MaxInflatedSize limits a body after decompression, and the total that one
	// listener holds decompressed. A larger one is parked. The default is 100 MiB.
	MaxInflatedSize int
	// Logger gets failures and changes of state. The default is the connection's.
	Logger *slog.Logger
}

// services is what a container gives each of its listeners.
type services struct {
	pair         *link.Pair
	admin        *admin.Admin
	tmpl         *template.Template
	carrier      transit.Carrier
	inflateLimit int
}

// Container runs listeners. It is safe for concurrent use.
type Container struct {
	cfg      Config
	services services

	mu      sync.Mutex
	runners []*runner
	stopped bool
}

// NewContainer returns a container with no listeners. It consumes on conn,
// declares through adm, and replies, retries and parks through tmpl.
func NewContainer(conn *connection.Connection, adm *admin.Admin, tmpl *template.Template, cfg Config) (*Container, error) {
	if cfg.MaxInflatedSize < 0 {
		return nil, fmt.Errorf("listener: MaxInflatedSize is %d: want zero for the default, or more", cfg.MaxInflatedSize)
	}
	pair := (*link.Pair)(conn)
	cfg.Logger = cmp.Or(cfg.Logger, pair.Log())
	if cfg.Converter == nil {
		cfg.Converter = converter.Default()
	}
	send := func(ctx context.Context, exchange, key string, m message.Message) error {
		return tmpl.Send(ctx, exchange, key, m, template.Verbatim())
	}
	return &Container{cfg: cfg, services: services{
		pair: pair, admin: adm, tmpl: tmpl, carrier: transit.Carrier{Send: send, Restore: adm.Restore},
		inflateLimit: cmp.Or(cfg.MaxInflatedSize, transit.DefaultInflateLimit),
	}}, nil
}

// Listen declares the listeners' queues and returns once all are consuming; ctx
// bounds only that. If one cannot start, none of them runs.
func (c *Container) Listen(ctx context.Context, ls ...Listener) error {
	runners, err := c.add(ls)
	if err != nil {
		return err
	}
	return c.start(ctx, runners)
}

// add checks the listeners and gives each its name.
func (c *Container) add(ls []Listener) ([]*runner, error) {
	var runners []*runner
	for _, l := range ls {
		s, err := l.settings(c.cfg, false)
		if err == nil {
			err = c.nameFor(&s, runners)
		}
		if err != nil {
			return nil, l.describe(err)
		}
		l.defaults, l.opts = c.cfg.Defaults, append(slices.Clip(l.opts), Name(s.name))
		runners = append(runners, newRunner(l, s, &c.services, c.cfg.Logger))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return nil, fmt.Errorf("listener: %w", ErrClosed)
	}
	c.runners = append(c.runners, runners...)
	return runners, nil
}

func (c *Container) nameFor(s *settings, siblings []*runner) error {
	taken := func(name string) bool { return find(siblings, name) != nil || find(c.all(), name) != nil }
	if s.name != "" {
		if taken(s.name) {
			return fmt.Errorf("another listener has the name %q", s.name)
		}
		return nil
	}
	s.name = s.queues[0].Name()
	for n := 2; taken(s.name); n++ {
		s.name = fmt.Sprintf("%s#%d", s.queues[0].Name(), n)
	}
	return nil
}

func find(runners []*runner, name string) *runner {
	if i := slices.IndexFunc(runners, func(r *runner) bool { return r.name == name }); i >= 0 {
		return runners[i]
	}
	return nil
}

func (c *Container) all() []*runner {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.runners)
}

// start consumes only once everything is declared, so that a conflict stops it
// before any handler has run.
func (c *Container) start(ctx context.Context, runners []*runner) error {
	ctx, cancel := c.services.pair.Bound(ctx)
	defer cancel()

	err := each(runners, func(r *runner) error { return r.prepare(ctx) })
	if err == nil {
		err = each(runners, func(r *runner) error {
			if r.paused {
				return nil
			}
			return r.resume(ctx, false)
		})
	}
	if err == nil {
		for _, r := range runners {
			r.troubles.record(errNotStarted, nil)
		}
		return nil
	}

	_ = stopAll(ctx, runners) // the failure to start says more
	for _, r := range runners {
		for _, src := range r.sources {
			src.discardSpare()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runners = slices.DeleteFunc(c.runners, func(r *runner) bool { return slices.Contains(runners, r) })
	return err
}

func each(runners []*runner, step func(*runner) error) error {
	var g errgroup.Group
	g.SetLimit(startAtOnce)
	for _, r := range runners {
		g.Go(func() error { return r.describe("start", step(r)) })
	}
	return g.Wait()
}

func (r *runner) describe(verb string, err error) error {
	if err != nil {
		return fmt.Errorf("listener: %s %q: %w", verb, r.name, err)
	}
	return nil
}

// Pause drains one listener, as [Container.Stop] does, and leaves its messages
// to other consumers. Called by that listener's handler with its own context, it
// returns at once and the drain follows. An anonymous or auto-delete queue is
// deleted meanwhile, and a quorum queue counts a delivery of each message that was
// prefetched.
func (c *Container) Pause(ctx context.Context, name string) error {
	r, err := c.named(name)
	if err != nil {
		return err
	}
	return r.describe("pause", r.pause(ctx, false))
}

// Resume returns once a paused listener is consuming again.
func (c *Container) Resume(ctx context.Context, name string) error {
	r, err := c.named(name)
	if err != nil {
		return err
	}
	ctx, cancel := c.services.pair.Bound(ctx)
	defer cancel()
	return r.describe("resume", r.resume(ctx, true))
}

func (c *Container) named(name string) (*runner, error) {
	runners := c.all()
	if r := find(runners, name); r != nil {
		return r, nil
	}
	names := make([]string, len(runners))
	for i, r := range runners {
		names[i] = r.name
	}
	return nil, fmt.Errorf("listener: none is named %q: want one of %q", name, names)
}

// Listeners returns the container's listeners, each knowing its name and the
// defaults, for [Listener.Topology]. Under fx they are there once fx.New has returned.
func (c *Container) Listeners() []Listener {
	var ls []Listener
	for _, r := range c.all() {
		ls = append(ls, r.listener)
	}
	return ls
}

// Statuses reports each listener, and then what they [Watch]. A paused listener
// is healthy.
func (c *Container) Statuses() []health.Status {
	var statuses []health.Status
	var watched []health.Source
	for _, r := range c.all() {
		statuses = append(statuses, r.troubles.health.Status("listener "+r.name))
		for _, source := range r.watched {
			if !reflect.ValueOf(source).Comparable() || !slices.Contains(watched, source) {
				watched = append(watched, source)
			}
		}
	}
	for _, source := range watched {
		statuses = append(statuses, source.Statuses()...)
	}
	return statuses
}

// Stop drains all listeners together. Running handlers finish and are acked;
// messages that have not started go back to their queues. Shortly before ctx's
// deadline the handlers' contexts are cancelled, and the error says so. A second
// call returns at once.
func (c *Container) Stop(ctx context.Context) error {
	c.mu.Lock()
	again := c.stopped
	c.stopped = true
	c.mu.Unlock()
	if again {
		return nil
	}
	return stopAll(ctx, c.all())
}

func stopAll(ctx context.Context, runners []*runner) error {
	return together(runners, func(r *runner) error { return r.describe("stop", r.pause(ctx, true)) })
}

// together does all at once, and joins the errors.
func together[T any](all []T, do func(T) error) error {
	errs := make([]error, len(all))
	var running sync.WaitGroup
	for i, one := range all {
		running.Go(func() { errs[i] = do(one) })
	}
	running.Wait()
	return errors.Join(errs...)
}
