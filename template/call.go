package template

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/internal/publish"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// maxHeaderSize leaves half a frame for what retries, parking and the broker add.
const maxHeaderSize = 64 << 10

// call is one send, from its options to its outcome. Its way is: convert, edit,
// middleware, then [Template.finish].
type call struct {
	label
	out       Outgoing
	converter converter.Converter
	edits     []edit
	givenID   string // the id that the template gave it, if any

	// These, or being a request, send it elsewhere than the template's lane.
	divert Sender
	tx     *Tx

	reply  *message.Message // the answer to a request
	placed *gate            // tells an asynchronous caller that it has its place in line
}

// calls are reused: one is most of what a batched send would allocate.
var calls = sync.Pool{New: func() any { return new(call) }}

// newCall begins a call, which its caller passes to [Template.recycle].
func (t *Template) newCall(exchange, key string, opts []SendOption) *call {
	c := calls.Get().(*call)
	c.exchange, c.key, c.converter = exchange, key, t.cfg.Converter
	c.out.Exchange, c.out.Key, c.out.call = exchange, key, c
	for _, opt := range opts {
		if opt != nil {
			opt.applySend(c)
		}
	}
	return c
}

// recycle leaves alone a call that the user's code has seen, and may have kept.
func (t *Template) recycle(c *call) {
	if t.chain == nil && c.divert == nil {
		*c = call{}
		calls.Put(c)
	}
}

// convert makes v the call's message. A [message.Message] needs no converting.
func (t *Template) convert(c *call, v any) (err error) {
	switch m := v.(type) {
	case message.Message:
		c.out.Message = m
	case *message.Message:
		if m == nil {
			return publish.NotSent(errors.New("the message is nil"))
		}
		c.out.Message = *m
	default:
		if c.converter == nil {
			return publish.NotSent(errors.New("Converter(nil): want a converter"))
		}
		if c.out.Message, err = c.converter.Encode(v); err != nil {
			return publish.NotSent(err)
		}
	}
	return t.edit(c)
}

// edit applies the options to the call's message.
func (t *Template) edit(c *call) error {
	m := &c.out.Message
	id := m.ID
	if len(c.edits) > 0 || t.chain != nil && !c.verbatim {
		own := make(message.Headers, len(m.Headers))
		maps.Copy(own, m.Headers)
		m.Headers = own
	}
	for _, edit := range c.edits {
		if err := edit(m); err != nil {
			return publish.NotSent(err)
		}
	}
	if m.Origin.Part > 0 && m.ID == id { // it shares that id with the rest of its batch
		m.Headers = m.Headers.With(transit.HeaderPart, int64(m.Origin.Part))
	}
	return nil
}

// identify gives a message that has none an id. A part of a batch never needs one.
func (o *Outgoing) identify() {
	if o.Message.ID == "" && !o.call.verbatim {
		o.call.givenID = newID()
		o.Message.ID = o.call.givenID
	}
}

// run takes an edited call through the middleware to its outcome.
func (t *Template) run(ctx context.Context, c *call) error {
	if t.chain == nil || c.verbatim {
		return t.finish(ctx, c.out)
	}
	c.out.identify()
	return t.chain(tasks.Lend(ctx), c.out)
}

// finish is the innermost [Sender].
func (t *Template) finish(ctx context.Context, out Outgoing) error {
	c := out.call
	switch {
	case c == nil:
		return publish.NotSent(errors.New("middleware made a new Outgoing: change the one it was given"))
	case c.request:
		return t.request(ctx, &out)
	case c.divert != nil:
		return t.divert(ctx, &out)
	case c.tx != nil:
		return c.tx.stage(ctx, &out)
	}
	p, err := t.start(ctx, &out)
	if err != nil {
		return err
	}
	if c.placed != nil {
		c.placed.open()
	}
	return p.Wait()
}

// pending is an outcome to come. Wait may be called many times, from any goroutine.
type pending interface{ Wait() error }

// placed is a message that has its place in line, alone or in a batch. Done closes
// when Wait would not wait; it takes a Wait to notice the end of the send's context.
type placed interface {
	pending
	Done() <-chan struct{}
}

func (t *Template) start(ctx context.Context, out *Outgoing) (placed, error) {
	if t.cfg.BatchSize > 1 {
		if p, batched, err := t.batcher.offer(ctx, out); batched || err != nil {
			return p, err
		}
	}
	s, err := t.address(ctx, out)
	if err == nil {
		err = t.lane.Start(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// address seals a message, and prepares its way through the broker if it is delayed.
func (t *Template) address(ctx context.Context, out *Outgoing) (*publish.Send, error) {
	s, level, err := t.seal(out)
	if err == nil && out.Delay > 0 {
		err = t.delays.prepare(ctx, out, level)
	}
	return s, err
}

func (t *Template) divert(ctx context.Context, out *Outgoing) error {
	if _, _, err := t.seal(out); err != nil {
		return err
	}
	return out.call.divert(tasks.Lend(ctx), *out)
}

// compress leaves alone a body that is small, or compressed already.
func (t *Template) compress(out *Outgoing) (err error) {
	m := &out.Message
	if t.cfg.Compression == "" || out.call.verbatim || len(m.Body) <= t.cfg.CompressAbove || m.Headers["springAutoDecompress"] != nil {
		return nil
	}
	if len(m.Body) > t.cfg.MaxInflatedSize {
		return publish.NotSent(fmt.Errorf("the body has %d bytes, and listeners inflate %d at most: raise MaxInflatedSize on both sides", len(m.Body), t.cfg.MaxInflatedSize))
	}
	if *m, err = converter.Compress(*m, t.cfg.Compression); err != nil {
		return publish.NotSent(err)
	}
	return nil
}

// seal identifies, compresses and checks a message. It returns the level that a delay enters at.
func (t *Template) seal(out *Outgoing) (s *publish.Send, level int, err error) {
	out.identify()
	if err := t.compress(out); err != nil {
		return nil, 0, err
	}
	m, exchange := &out.Message, out.Exchange
	if out.Delay > 0 {
		if m, exchange, level, err = t.delays.enter(out); err != nil {
			return nil, 0, publish.NotSent(err)
		}
	}
	s = &publish.Send{UniqueID: m.ID != "" && m.ID == out.call.givenID}
	if s.Envelope, err = wire.Seal(exchange, out.Key, m); err == nil {
		err = t.checkLimits(out.call, &s.Envelope)
	}
	if err != nil {
		return nil, 0, publish.NotSent(err)
	}
	s.Mandatory = !out.AllowUnroutable || out.Delay > 0
	return s, level, nil
}

func (t *Template) checkLimits(c *call, e *wire.Envelope) error {
	switch {
	case e.ReplyTo == wire.DirectReplyTo && !c.request:
		return fmt.Errorf("only SendAndReceive can have its reply sent to %s", wire.DirectReplyTo)
	case c.verbatim:
	case e.Hazard != nil:
		return e.Hazard
	case len(e.Body) > t.cfg.MaxBodySize:
		return fmt.Errorf("the body has %d bytes: want %d at most, or raise MaxBodySize with the broker's max_message_size", len(e.Body), t.cfg.MaxBodySize)
	case e.HeaderSize > maxHeaderSize:
		return fmt.Errorf("the headers take %d bytes: want %d at most; move data to the body", e.HeaderSize, maxHeaderSize)
	}
	return nil
}
