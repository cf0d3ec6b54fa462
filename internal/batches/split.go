package batches

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/springhare/springhare/internal/headers"
	"github.com/springhare/springhare/message"
)

// MaxParts is the most parts that are taken from one batch.
const MaxParts = 100_000

// maxPartHeaders bounds the headers of all parts together. Each part may get a copy,
// so a small message could otherwise fill the memory.
const maxPartHeaders = 20 * MaxParts

// Contents is what a message holds: the parts of a batch, or else itself.
type Contents struct {
	// Shared is the message or, of a batch, what its parts have in common.
	Shared message.Message
	bodies [][]byte
}

// IsBatch reports whether these are the parts of a batch.
func (c *Contents) IsBatch() bool { return c.bodies != nil }

// Len returns the number of messages.
func (c *Contents) Len() int { return max(len(c.bodies), 1) }

// At returns one of the messages. They all have the same Headers map.
func (c *Contents) At(i int) message.Message {
	m := c.Shared
	if c.IsBatch() {
		m.Body, m.Origin.Part = c.bodies[i], i+1
	}
	return m
}

// Is reports whether m says that it is a batch.
func Is(m *message.Message) bool { return m.Headers[HeaderFormat] != nil }

// Split finds the parts, if Shared is a batch. It changes nothing if it fails.
func (c *Contents) Split() error {
	m := &c.Shared
	if !Is(m) {
		return nil
	}
	kept := headers.Without(m.Headers, HeaderFormat, HeaderSize)
	count, err := countParts(m)
	if err == nil && count*len(kept) > maxPartHeaders {
		err = fmt.Errorf("its %d parts of %d headers each pass the limit of %d headers: send smaller batches", count, len(kept), maxPartHeaders)
	}
	if err != nil {
		return fmt.Errorf("converter: split batch: %w", err)
	}

	c.bodies = make([][]byte, count)
	for i, rest := 0, m.Body; i < count; i++ {
		end := LengthSize + int(binary.BigEndian.Uint32(rest))
		c.bodies[i], rest = rest[LengthSize:end:end], rest[end:]
	}
	m.Headers = kept
	return nil
}

// countParts checks the whole batch before anything is allocated for its parts.
func countParts(m *message.Message) (int, error) {
	if format, _ := m.Headers.String(HeaderFormat); format != Format {
		return 0, fmt.Errorf("unknown %s %.40q: want %q", HeaderFormat, format, Format)
	}
	declared, isDeclared := m.Headers.Int(HeaderSize)
	count := 0
	for rest := m.Body; len(rest) > 0; count++ {
		switch {
		case isDeclared && int64(count) == declared:
			return 0, fmt.Errorf("%d bytes of trailing garbage follow the %d parts that %s declares", len(rest), count, HeaderSize)
		case count == MaxParts:
			return 0, fmt.Errorf("it has more than the limit of %d parts: send smaller batches", MaxParts)
		case len(rest) < LengthSize:
			return 0, fmt.Errorf("it is truncated in the length of part %d", count+1)
		}
		size := int64(binary.BigEndian.Uint32(rest))
		if rest = rest[LengthSize:]; size > int64(len(rest)) {
			return 0, fmt.Errorf("it is truncated: part %d needs %d bytes and %d are left", count+1, size, len(rest))
		}
		rest = rest[size:]
	}
	switch {
	case isDeclared && int64(count) != declared:
		return 0, fmt.Errorf("it is truncated: it has %d parts and %s declares %d", count, HeaderSize, declared)
	case count == 0:
		return 0, errors.New("it is empty")
	}
	return count, nil
}
