package template

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/internal/link"
	"github.com/springhare/springhare/internal/publish"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// ErrNoReply means that the broker had the request, and no reply came before the
// context ended or the connection was lost. It may have been handled.
var ErrNoReply = errors.New("no reply")

// RemoteError is the failure of the listener that took a request.
type RemoteError struct {
	// Text is the text of the listener's error.
	Text string
}

func (e *RemoteError) Error() string { return fmt.Sprintf("the responder failed: %q", e.Text) }

// SendAndReceive sends a request and waits for its reply, over RabbitMQ's direct
// reply-to. A context with no deadline gets Config.ReplyTimeout, 5 seconds.
//
// The request expires in its queue at the deadline, and is never repeated: if the
// connection is lost the call fails at once. A failure of a Springhare responder
// comes back as a [*RemoteError].
func (t *Template) SendAndReceive(ctx context.Context, exchange, key string, m message.Message, opts ...SendOption) (message.Message, error) {
	c := t.newCall(exchange, key, opts)
	defer t.recycle(c)
	c.out.Message = m
	if err := t.ask(ctx, c, t.edit(c)); err != nil {
		return message.Message{}, err
	}
	return *c.reply, nil
}

// ConvertSendAndReceive is [Template.SendAndReceive] with the request converted
// from v and the reply to an R. A responder's nil result gives R's zero value.
func ConvertSendAndReceive[R any](ctx context.Context, t *Template, exchange, key string, v any, opts ...SendOption) (R, error) {
	var zero R
	c := t.newCall(exchange, key, opts)
	defer t.recycle(c)
	if err := t.ask(ctx, c, t.convert(c, v)); err != nil || c.reply.Headers[headerNoResult] != nil {
		return zero, err
	}
	result, err := transit.Decode[R](c.converter, c.reply)
	if err != nil {
		return zero, c.describe(fmt.Errorf("decode the reply: %w", err))
	}
	return result, nil
}

func (t *Template) ask(ctx context.Context, c *call, unprepared error) error {
	c.request = true
	ctx, release := t.replyTime.Bound(ctx)
	defer release()
	err := t.send(ctx, c, unprepared)
	if err == nil && c.reply == nil {
		return c.describe(fmt.Errorf("%w: middleware returned nil for a request that was not answered", ErrNoReply))
	}
	return err
}

// request is [Template.finish] for a request.
func (t *Template) request(ctx context.Context, out *Outgoing) error {
	m := &out.Message
	if m.ReplyTo != "" && !isDirect(m.ReplyTo) {
		return publish.NotSent(errors.New("a request's reply comes back directly: remove ReplyTo, or use Send"))
	}
	if out.call.divert != nil {
		return publish.NotSent(errors.New("a request cannot be diverted: its caller waits for the reply"))
	}
	id, replies := t.requests.open()
	defer t.requests.close(id)
	callersID := m.CorrelationID
	m.CorrelationID, m.ReplyTo = id, wire.DirectReplyTo

	s, err := t.address(ctx, out)
	if err != nil {
		return err
	}
	s.Expire = out.Delay <= 0
	if err := t.requests.lane.Start(ctx, s); err != nil {
		return err
	}
	reply, err := t.await(ctx, s, replies)
	if err != nil {
		return err
	}

	if callersID != "" {
		reply.CorrelationID = callersID
	}
	if text, failed := reply.Headers.String(headerError); failed {
		return &RemoteError{Text: text}
	}
	if *reply, err = transit.Inflate(reply, t.cfg.MaxInflatedSize); err != nil {
		return fmt.Errorf("decode the reply: %w", err)
	}
	out.call.reply = reply
	return nil
}

func (t *Template) await(ctx context.Context, s *publish.Send, replies <-chan *message.Message) (*message.Message, error) {
	end := tasks.EndOf(ctx)
	select {
	case reply := <-replies:
		s.Delivered() // the reply says more than a confirm would
		return reply, nil
	case <-s.Done():
	case <-end.Cancelled:
	case <-end.Expired:
	}
	if err := s.Wait(); err != nil {
		return nil, err
	}
	select {
	case reply := <-replies:
		return reply, nil
	case <-s.Channel().Done():
		return nil, fmt.Errorf("%w: its channel closed: %s", ErrNoReply, context.Cause(s.Channel()).Error())
	case <-end.Cancelled:
	case <-end.Expired:
	}
	return nil, fmt.Errorf("%w: %w", ErrNoReply, tasks.Cause(ctx))
}

// requests matches replies to the calls that wait for them.
type requests struct {
	lane   *publish.Lane
	prefix string

	mu      sync.Mutex
	last    uint64
	waiting map[string]chan *message.Message
}

func newRequests(pair *link.Pair, exchanges *publish.Exchanges) *requests {
	r := &requests{prefix: transit.CallerMark + rand.Text()[:10] + "-", waiting: map[string]chan *message.Message{}}
	r.lane = publish.NewLane(pair, exchanges, func(ch *amqp.Channel) error {
		deliveries, err := ch.Consume(wire.DirectReplyTo, "replies", true, false, false, false, nil)
		if err == nil {
			pair.Go(func() { r.dispatch(deliveries) })
		}
		return err
	})
	return r
}

// open returns a correlation id that is never used again, so that a late reply
// finds no one.
func (r *requests) open() (string, <-chan *message.Message) {
	replies := make(chan *message.Message, 1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last++
	id := r.prefix + strconv.FormatUint(r.last, 36)
	r.waiting[id] = replies
	return id, replies
}

// close returns where the reply was awaited, or nil if it no longer is.
func (r *requests) close(id string) chan<- *message.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	replies := r.waiting[id]
	delete(r.waiting, id)
	return replies
}

func (r *requests) dispatch(deliveries <-chan amqp.Delivery) {
	for d := range deliveries {
		if replies := r.close(d.CorrelationId); replies != nil {
			reply := wire.Open(&d, "")
			replies <- &reply
		}
	}
}
