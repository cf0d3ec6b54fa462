// Package batches is the format of Spring's SimpleBatchingStrategy: each part's
// body after its length.
package batches

import (
	"encoding/binary"

	"github.com/springhare/springhare/message"
)

// The headers of a batch, and the one format that they may name.
const (
	HeaderFormat = "springBatchFormat"
	HeaderSize   = "amqp_batchSize"
	Format       = "lengthHeader4"
)

// LengthSize is what the format adds to each part.
const LengthSize = 4

// Append adds a part to the body of a batch.
func Append(batch, part []byte) []byte {
	return append(binary.BigEndian.AppendUint32(batch, uint32(len(part))), part...)
}

// Wrap returns a batch with first's properties, and a body that holds so many parts.
// A batch of one is that message as it is.
func Wrap(first message.Message, body []byte, parts int) message.Message {
	if parts == 1 {
		first.Body = body[LengthSize:]
		return first
	}
	first.Body, first.Headers = body, first.Headers.With(HeaderFormat, Format)
	first.Headers[HeaderSize] = int32(parts)
	return first
}
