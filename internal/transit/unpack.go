package transit

import (
	"errors"

	"github.com/springhare/springhare/converter"
	"github.com/springhare/springhare/internal/batches"
	"github.com/springhare/springhare/internal/wire"
	"github.com/springhare/springhare/message"
)

// Inflate decompresses a received message, to limit bytes at most.
func Inflate(m *message.Message, limit int) (message.Message, error) {
	if len(m.Headers) == 1 && m.Headers[wire.HeaderUnreadable] != nil {
		return *m, errors.New("its headers are beyond a frame, 8,192 items or 32 levels; their bytes are in " + wire.HeaderUnreadable)
	}
	return converter.Decompress(*m, limit)
}

// Unpack inflates a message, and splits it if it is a batch. If either fails, the
// contents are m as it is.
func Unpack(m *message.Message, limit int) (c batches.Contents, err error) {
	if c.Shared, err = Inflate(m, limit); err == nil {
		err = c.Split()
	}
	if err != nil {
		c.Shared = *m
	}
	return c, err
}

// DefaultInflateLimit is Spring's limit on a decompressed body.
const DefaultInflateLimit = 100 << 20

// Decode returns m as a T: the message itself if T is [message.Message].
func Decode[T any](c converter.Converter, m *message.Message) (T, error) {
	var v T
	switch raw := any(&v).(type) {
	case *message.Message:
		*raw = *m
	case **message.Message:
		*raw = new(*m)
	default:
		return decode[T](c, m)
	}
	return v, nil
}

// decode is apart so that only its own v escapes to the heap.
func decode[T any](c converter.Converter, m *message.Message) (v T, err error) {
	err = c.Decode(*m, &v)
	return v, err
}
