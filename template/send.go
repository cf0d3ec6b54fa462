package template

import (
	"context"

	"github.com/springhare/springhare/internal/publish"
	"github.com/springhare/springhare/message"
)

// Send publishes m and waits for the broker to confirm it. The exchange "" routes
// to the queue that key names. A context with no deadline gets the connection's
// default, 30 seconds.
func (t *Template) Send(ctx context.Context, exchange, key string, m message.Message, opts ...SendOption) error {
	c := t.newCall(exchange, key, opts)
	defer t.recycle(c)
	c.out.Message = m
	return t.send(ctx, c, t.edit(c))
}

// ConvertAndSend converts v and sends it, as [Template.Send] does. By default a
// string goes as text, a []byte as bytes and anything else as JSON.
func (t *Template) ConvertAndSend(ctx context.Context, exchange, key string, v any, opts ...SendOption) error {
	c := t.newCall(exchange, key, opts)
	defer t.recycle(c)
	return t.send(ctx, c, t.convert(c, v))
}

// send runs a call on the caller's goroutine, unless preparing it failed.
func (t *Template) send(ctx context.Context, c *call, unprepared error) error {
	if unprepared != nil {
		return c.describe(unprepared)
	}
	if c.divert != nil { // it needs no broker, and its context is the store's affair
		return c.describe(t.run(ctx, c))
	}
	sends, err := t.pair.BeginSend(false)
	if err != nil {
		return c.describe(publish.NotSent(err))
	}
	defer sends.Done()
	ctx, release := t.pair.Bound(ctx)
	defer release()
	return c.describe(t.run(ctx, c))
}

// Route is a template bound to one exchange and key, and to default options.
type Route struct {
	tmpl          *Template
	exchange, key string
	opts          []SendOption
}

// To binds the template to a destination. opts apply before those of each call.
func (t *Template) To(exchange, key string, opts ...SendOption) Route {
	return Route{t, exchange, key, append([]SendOption(nil), opts...)}
}

func (r Route) with(opts []SendOption) []SendOption {
	return append(r.opts[:len(r.opts):len(r.opts)], opts...)
}

// Send is [Template.Send] to the route.
func (r Route) Send(ctx context.Context, m message.Message, opts ...SendOption) error {
	return r.tmpl.Send(ctx, r.exchange, r.key, m, r.with(opts)...)
}

// ConvertAndSend is [Template.ConvertAndSend] to the route.
func (r Route) ConvertAndSend(ctx context.Context, v any, opts ...SendOption) error {
	return r.tmpl.ConvertAndSend(ctx, r.exchange, r.key, v, r.with(opts)...)
}

// SendAsync is [Template.SendAsync] to the route.
func (r Route) SendAsync(ctx context.Context, v any, opts ...SendOption) *Confirmation {
	return r.tmpl.SendAsync(ctx, r.exchange, r.key, v, r.with(opts)...)
}

// SendAndReceive is [Template.SendAndReceive] to the route.
func (r Route) SendAndReceive(ctx context.Context, m message.Message, opts ...SendOption) (message.Message, error) {
	return r.tmpl.SendAndReceive(ctx, r.exchange, r.key, m, r.with(opts)...)
}
