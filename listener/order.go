package listener

import (
	"context"
	"reflect"
	"slices"

	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/internal/deep"
	"github.com/springhare/springhare/internal/transit"
	"github.com/springhare/springhare/message"
)

// OrderBy handles messages with the same key one at a time, in order, and other
// keys beside them, up to [Concurrency]. A failing message holds up its own key
// until it succeeds or is parked; other keys go on until the prefetch is full.
// T may be the handler's type, which saves decoding twice, or a smaller one, or
// [message.Message].
//
// The order holds across instances only on a queue with a single active consumer.
func OrderBy[T any](key func(T) string) Option {
	return option(key != nil, func(s *settings) {
		t := reflect.TypeFor[T]()
		shared := slices.Contains(s.types, t) && !isRaw(t)
		s.keyOf = func(c converter.Converter, j *job) (_ string, err error) {
			defer catch(&err)
			m := j.current()
			v, err := transit.Decode[T](c, &m)
			if err != nil {
				return "", err
			}
			if shared {
				if lent, ok := deep.Copy(v); ok { // key may change its argument, as by sorting it
					j.decoded.Store(new(any(new(v))))
					v = lent
				}
			}
			return key(v), nil
		}
	}, "OrderBy(nil): want a function")
}

// takeDecoded returns the value that m's key came from, or nil. It does so once,
// since a handler may change it, and not if middleware has changed the message.
func takeDecoded[T any](ctx context.Context, r *runner, m *message.Message) *T {
	if r.keyOf == nil {
		return nil
	}
	a := attemptFrom(ctx)
	if a == nil {
		return nil
	}
	decoded := a.job.decoded.Swap(nil)
	if decoded == nil || len(r.middleware) > 0 && !reflect.DeepEqual(*m, a.job.received()) {
		return nil
	}
	v, _ := (*decoded).(*T)
	return v
}
