package template

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/springhare/springhare/internal/batches"
	"github.com/springhare/springhare/internal/publish"
	"github.com/springhare/springhare/internal/tasks"
)

type destination struct{ exchange, key string }

// batcher packs sends into batches. A destination has at most one batch that has
// no place in line yet, which keeps its sends in order and the memory bounded.
type batcher struct {
	tmpl   *Template
	mu     sync.Mutex
	latest map[destination]*batch
}

// batchBodies are reused: they would be most of the garbage of a batched send.
var batchBodies = sync.Pool{New: func() any { return new([]byte) }}

type batch struct {
	first  Outgoing // whose properties every part shares, without its body
	body   []byte
	parts  int
	shares []*share // these divide body, in order

	full   chan struct{} // closed when it takes no more parts
	placed chan struct{} // closed when it has its place in line, or has failed
	done   chan struct{}
	err    error

	sealed, taken bool // taken: it is too late to withdraw a share
	cancel        context.CancelCauseFunc
	waiting       int // shares whose senders still wait
}

// share is a run of a batch's parts whose contexts end together, so that they have
// one outcome.
type share struct {
	batcher     *batcher
	batch       *batch
	ctx         context.Context
	end         tasks.End
	parts, size int
	gaveUp      error
}

// offer adds out to a batch if it can travel in one. If not, it returns once the
// earlier sends to that destination have their place.
func (b *batcher) offer(ctx context.Context, out *Outgoing) (p placed, batched bool, err error) {
	to, batchable := destination{out.Exchange, out.Key}, b.batchable(out)
	for ctx.Err() == nil {
		b.mu.Lock()
		latest := b.latest[to]
		if gone := latest == nil || tasks.IsClosed(latest.placed); gone && !batchable {
			b.mu.Unlock()
			return nil, false, nil
		} else if gone {
			latest = b.open(to, out, latest)
		}
		if batchable && latest.takes(out, b.tmpl.cfg.BatchBytes) {
			s := b.add(ctx, latest, out.Message.Body)
			b.mu.Unlock()
			return s, true, nil
		}
		latest.seal()
		b.mu.Unlock()
		_ = tasks.Await(ctx, latest.placed) // the loop checks ctx
	}
	return nil, false, publish.NotSent(b.tmpl.pair.Publishing().Why(context.Cause(ctx)))
}

func (b *batcher) batchable(out *Outgoing) bool {
	m := &out.Message
	for name, value := range m.Headers {
		if _, text := value.(string); !text || !strings.HasPrefix(name, "__") { // only Spring's type headers
			return false
		}
	}
	return !out.call.verbatim && out.Delay <= 0 && m.ID == out.call.givenID &&
		len(m.Body)+batches.LengthSize <= b.tmpl.cfg.BatchBytes/2 &&
		m.CorrelationID == "" && m.ReplyTo == "" && m.AppID == "" && m.UserID == "" &&
		m.Timestamp.IsZero() && m.Expiration == 0 && m.Priority == 0
}

func (b *batch) takes(out *Outgoing, maxBytes int) bool {
	first, m := &b.first.Message, &out.Message
	return !b.sealed && len(b.body)+len(m.Body)+batches.LengthSize <= maxBytes && out.AllowUnroutable == b.first.AllowUnroutable &&
		m.ContentType == first.ContentType && m.ContentEncoding == first.ContentEncoding &&
		m.Type == first.Type && m.Transient == first.Transient && maps.Equal(m.Headers, first.Headers)
}

func (b *batch) seal() {
	if !b.sealed {
		b.sealed = true
		close(b.full)
	}
}

func (b *batcher) open(to destination, first *Outgoing, previous *batch) *batch {
	buffer := batchBodies.Get().(*[]byte)
	next := &batch{first: *first, body: (*buffer)[:0], full: make(chan struct{}), placed: make(chan struct{}), done: make(chan struct{})}
	if previous != nil {
		next.body = slices.Grow(next.body, len(previous.body))
	}
	next.first.Message.Body, next.first.Message.Headers = nil, maps.Clone(first.Message.Headers)
	b.latest[to] = next

	ctx, cancel := context.WithCancelCause(context.Background())
	next.cancel = cancel
	b.tmpl.pair.Go(func() {
		defer cancel(nil)
		if previous != nil {
			select {
			case <-previous.done:
			case <-next.full:
			case <-ctx.Done():
			}
		}
		next.err = b.send(ctx, next)
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.latest[to] == next {
			delete(b.latest, to)
		}
		*buffer, next.body = next.body, nil
		batchBodies.Put(buffer)
		close(next.done)
	})
	return next
}

func (b *batcher) add(ctx context.Context, to *batch, body []byte) *share {
	if n, end := len(to.shares), tasks.EndOf(ctx); n == 0 || to.shares[n-1].end != end {
		to.shares = append(to.shares, &share{batcher: b, batch: to, ctx: ctx, end: end})
		to.waiting++
	}
	s := to.shares[len(to.shares)-1]
	s.parts++
	s.size += batches.LengthSize + len(body)
	to.body = batches.Append(to.body, body)
	if to.parts++; to.parts >= b.tmpl.cfg.BatchSize {
		to.seal()
	}
	return s
}

func (b *batcher) send(ctx context.Context, batch *batch) error {
	out := b.take(batch)
	s, err := b.tmpl.address(ctx, &out)
	if err == nil {
		err = b.tmpl.lane.Start(ctx, s)
	}
	close(batch.placed)
	if err != nil {
		return err
	}
	return s.Wait()
}

// take makes one message of a batch, which gets a fresh id unless it has one part.
func (b *batcher) take(batch *batch) Outgoing {
	b.mu.Lock()
	batch.seal()
	batch.taken = true
	b.mu.Unlock()

	out := batch.first
	out.call = &call{givenID: out.Message.ID}
	if batch.parts > 0 { // else every sender has given up, so its context has ended and it goes nowhere
		out.Message = batches.Wrap(out.Message, batch.body, batch.parts)
	}
	if batch.parts > 1 {
		out.Message.ID = ""
	}
	return out
}

func (s *share) Done() <-chan struct{} { return s.batch.done }

// Wait returns the outcome of the share's batch.
func (s *share) Wait() error {
	batch := s.batch
	if tasks.Await(s.ctx, batch.done) != nil { // once it is done, nothing changes any more
		s.batcher.mu.Lock()
		defer s.batcher.mu.Unlock()
	}
	switch {
	case s.gaveUp != nil:
		return s.gaveUp
	case tasks.IsClosed(batch.done):
		return batch.err
	}

	cause := s.batcher.tmpl.pair.Publishing().Why(context.Cause(s.ctx))
	if batch.waiting--; batch.waiting == 0 {
		batch.seal()
		batch.cancel(cause)
	}
	if s.gaveUp = publish.Unconfirmed(cause); !batch.taken {
		batch.withdraw(s)
		s.gaveUp = publish.NotSent(cause)
	}
	return s.gaveUp
}

func (b *batch) withdraw(s *share) {
	i, start := slices.Index(b.shares, s), 0
	for _, earlier := range b.shares[:i] {
		start += earlier.size
	}
	b.shares, b.body = slices.Delete(b.shares, i, i+1), slices.Delete(b.body, start, start+s.size)
	b.parts -= s.parts
}
