package converter

import (
	"maps"

	"github.com/springhare/springhare/internal/batches"
	"github.com/springhare/springhare/message"
)

// MaxParts is the most parts that [Split] takes from one batch.
const MaxParts = batches.MaxParts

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
func IsBatch(m message.Message) bool { return batches.Is(&m) }

// Split returns the parts of a batch, which must be decompressed first, or m alone
// if it is not a batch. Each part has m's properties, its place in Origin.Part, its
// own Headers map without the batch headers, and a Body that is a slice of m's.
//
// A batch that is truncated, has trailing bytes or disagrees with its
// amqp_batchSize header gives an error and no parts. So does one with more than
// [MaxParts] parts, or with more than two million headers over all its parts.
func Split(m message.Message) ([]message.Message, error) {
	contents := batches.Contents{Shared: m}
	if err := contents.Split(); err != nil {
		return nil, err
	}
	parts := make([]message.Message, contents.Len())
	for i := range parts {
		if parts[i] = contents.At(i); i > 0 {
			parts[i].Headers = maps.Clone(parts[i].Headers)
		}
	}
	return parts, nil
}
