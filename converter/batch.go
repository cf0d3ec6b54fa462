package converter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"

	"github.com/springhare/springhare/internal/batches"
	"github.com/springhare/springhare/message"
)

// MaxParts is the most parts that [Split] takes from one batch.
const MaxParts = 100_000

// maxPartHeaders bounds the headers of all parts together. Each part gets a copy,
// so a small message could otherwise fill the memory.
const maxPartHeaders = 20 * MaxParts

// Join packs messages into one, in the format of Spring's SimpleBatchingStrategy.
// The batch has the first part's properties; of the others only the bodies
// travel. A batch of one is that message as it is. Compress after joining.
func Join(parts []message.Message) message.Message {
	if len(parts) == 0 {
		return message.Message{}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	size := 0
	for i := range parts {
		size += batches.LengthSize + len(parts[i].Body)
	}
	body := make([]byte, 0, size)
	for i := range parts {
		body = batches.Append(body, parts[i].Body)
	}
	return batches.Wrap(parts[0], body, len(parts))
}

// IsBatch reports whether m says that it is a batch.
func IsBatch(m message.Message) bool { return m.Headers[batches.HeaderFormat] != nil }

// Split returns the parts of a batch, which must be decompressed first, or m alone
// if it is not a batch. Each part has m's properties, its place in Origin.Part, its
// own Headers map without the batch headers, and a Body that is a slice of m's.
//
// A batch that is truncated, has trailing bytes or disagrees with its
// amqp_batchSize header gives an error and no parts. So does one with more than
// [MaxParts] parts, or with more than two million headers over all its parts.
func Split(m message.Message) ([]message.Message, error) {
	if !IsBatch(m) {
		return []message.Message{m}, nil
	}
	headers := without(m.Headers, batches.HeaderFormat, batches.HeaderSize)
	count, err := countParts(&m)
	if err == nil && count*len(headers) > maxPartHeaders {
		err = fmt.Errorf("its %d parts of %d headers each pass the limit of %d headers: send smaller batches", count, len(headers), maxPartHeaders)
	}
	if err != nil {
		return nil, fmt.Errorf("converter: split batch: %w", err)
	}
	parts := make([]message.Message, count)
	rest := m.Body
	for i := range parts {
		end := batches.LengthSize + int(binary.BigEndian.Uint32(rest))
		parts[i] = m
		parts[i].Body, rest = rest[batches.LengthSize:end:end], rest[end:]
		parts[i].Headers = maps.Clone(headers)
		parts[i].Origin.Part = i + 1
	}
	return parts, nil
}

// countParts checks the whole batch before anything is allocated for its parts.
func countParts(m *message.Message) (int, error) {
	if format, _ := m.Headers.String(batches.HeaderFormat); format != batches.Format {
		return 0, fmt.Errorf("unknown %s %.40q: want %q", batches.HeaderFormat, format, batches.Format)
	}
	declared, isDeclared := m.Headers.Int(batches.HeaderSize)
	count := 0
	for rest := m.Body; len(rest) > 0; count++ {
		switch {
		case isDeclared && int64(count) == declared:
			return 0, fmt.Errorf("%d bytes of trailing garbage follow the %d parts that %s declares", len(rest), count, batches.HeaderSize)
		case count == MaxParts:
			return 0, fmt.Errorf("it has more than the limit of %d parts: send smaller batches", MaxParts)
		case len(rest) < batches.LengthSize:
			return 0, fmt.Errorf("it is truncated in the length of part %d", count+1)
		}
		size := int64(binary.BigEndian.Uint32(rest))
		if rest = rest[batches.LengthSize:]; size > int64(len(rest)) {
			return 0, fmt.Errorf("it is truncated: part %d needs %d bytes and %d are left", count+1, size, len(rest))
		}
		rest = rest[size:]
	}
	switch {
	case isDeclared && int64(count) != declared:
		return 0, fmt.Errorf("it is truncated: it has %d parts and %s declares %d", count, batches.HeaderSize, declared)
	case count == 0:
		return 0, errors.New("it is empty")
	}
	return count, nil
}

// without returns a copy of h that lacks the keys, or nil if nothing is left.
func without(h message.Headers, keys ...string) message.Headers {
	rest := maps.Clone(h)
	for _, key := range keys {
		delete(rest, key)
	}
	if len(rest) == 0 {
		return nil
	}
	return rest
}
