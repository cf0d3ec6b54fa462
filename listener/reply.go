package listener

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/tasks"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

type destination struct{ exchange, key string }

// Reply answers each request on q with fn's result, sent to the request's
// reply-to or else to [SendTo]. The request is acked once the reply is confirmed;
// a caller who has gone is no failure. When a request is parked, a Springhare
// caller gets the reason as a [template.RemoteError]; see also [Refuse].
func Reply[T, R any](q declare.QueueSpec, fn func(context.Context, T) (R, error), opts ...Option) Listener {
	l := newListener[T](q, fn == nil, opts, func(r *runner) Handler {
		return func(ctx context.Context, m message.Message) error {
			request, err := decode[T](ctx, r, &m)
			if err != nil {
				return err
			}
			limited, cancel := r.limit(ctx)
			defer cancel()
			switch result, err := fn(limited, request); {
			case err == nil:
				return r.answer(ctx, &m, result)
			case is[refusedError](sound(err)) && transit.HearsFailures(&m):
				return r.answer(ctx, &m, err)
			default:
				return err
			}
		}
	})
	l.kind.replies = true
	return l
}

// SendTo is where a [Reply] listener sends the result of a request that has no
// reply-to, as Spring's @SendTo is. A nil result sends nothing.
func SendTo(exchange, key string) Option {
	return optionFunc(func(s *settings) error {
		if s.own && !s.replies {
			return errors.New("SendTo needs a handler that returns a result: use Reply")
		}
		s.sendTo = &destination{exchange, key}
		return nil
	})
}

func (r *runner) answer(ctx context.Context, request *message.Message, result any) error {
	a := attemptFrom(ctx)
	if a == nil {
		return errForeignContext
	}
	if request.ReplyTo == "" && (r.sendTo == nil || transit.IsNil(result)) {
		if r.sendTo == nil {
			r.log.Warn("springhare: a request has no reply-to and the listener no SendTo, so the result goes nowhere", "id", request.ID)
		}
		return nil
	}
	for {
		reply := r.sendReply(ctx, request, result)
		a.yield()
		switch err := reply.Wait(); {
		case err == nil:
			return nil
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
			// The handler has done its work: better to wait out an alarm than to repeat it.
			_ = tasks.Sleep(ctx, time.Second) // the next send reports the end of ctx
		case errors.Is(err, template.ErrNotSent) && ctx.Err() == nil:
			return Permanent(fmt.Errorf("cannot reply: %w", err))
		default:
			return fmt.Errorf("cannot reply: %w", err)
		}
	}
}

func (r *runner) sendReply(ctx context.Context, request *message.Message, result any) *template.Confirmation {
	encode := template.Converter(r.converter)
	if request.ReplyTo != "" {
		return r.tmpl.Reply(ctx, *request, result, encode)
	}
	return r.tmpl.SendAsync(ctx, r.sendTo.exchange, r.sendTo.key, result, encode, template.CorrelationID(transit.ReplyID(request)))
}
