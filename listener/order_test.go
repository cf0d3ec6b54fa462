package listener_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
)

type countingConverter struct {
	converter.Converter
	decodes atomic.Int32
}

func (c *countingConverter) Decode(m message.Message, into any) error {
	c.decodes.Add(1)
	return c.Converter.Decode(m, into)
}

// byFirstWord changes its argument, which no handler may notice.
var byFirstWord = listener.OrderBy(func(words []string) string {
	defer slices.Reverse(words)
	return words[0]
})

func TestOrderByAndTheHandlerShareOneDecoding(t *testing.T) {
	t.Parallel()
	for name, opt := range map[string]listener.Option{
		"alone":             listener.Options(),
		"behind middleware": listener.Use(func(next listener.Handler) listener.Handler { return next }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t)
			got, c := make(chan []string, 1), &countingConverter{Converter: converter.Default()}
			f.listen(listener.Handle(jobs, into(got, nil), byFirstWord, listener.Converter(c), opt))
			f.send([]string{"a", "b"})
			rig.Equal(t, rig.Next(t, got), []string{"a", "b"})
			rig.Equal(t, c.decodes.Load(), 1)
		})
	}
}

func TestAnOrderedMessageIsDecodedAfreshForItsNextTry(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	got := make(chan []string, 2)
	f.listen(listener.Handle(jobs, func(_ context.Context, words []string) error {
		got <- slices.Clone(words)
		words[1] = "changed"
		return errBoom
	}, byFirstWord, listener.Retry(time.Millisecond)))
	f.send([]string{"a", "b"})
	rig.Equal(t, rig.Several(t, got, 2), [][]string{{"a", "b"}, {"a", "b"}})
}

func TestAnOrderedHandlerGetsTheBodyThatMiddlewareLeft(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	got := make(chan []string, 1)
	f.listen(listener.Handle(jobs, into(got, nil), byFirstWord, listener.Use(func(next listener.Handler) listener.Handler {
		return func(ctx context.Context, m message.Message) error {
			m.Body[slices.Index(m.Body, 'b')] = 'x'
			return next(ctx, m)
		}
	})))
	f.send([]string{"a", "b"})
	rig.Equal(t, rig.Next(t, got), []string{"a", "x"})
}

func TestAMessageThatWaitedForItsKeyDoesNotWaitForItsBatchToo(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	batches := make(chan []string, 3)
	f.listen(listener.Batch(jobs, 2, time.Minute, into(batches, nil), listener.OrderBy(func(s string) string { return s[:1] })))
	f.send("a1", "a2", "a3", "b1")
	rig.Equal(t, rig.Several(t, batches, 3), [][]string{{"a1", "b1"}, {"a2"}, {"a3"}})
}
