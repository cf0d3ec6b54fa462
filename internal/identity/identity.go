// Package identity says which received messages are duplicates of each other.
// Its keys are a stored format, of both the idempotency store and the inbox.
package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/springhare/springhare/message"
)

// maxOwnKey is the longest result of a user's function that is kept as it is.
const maxOwnKey = 255

// headerCorrelation is where Spring puts the id of a send's CorrelationData.
const headerCorrelation = "spring_returned_message_correlation"

// A colon would make keys ambiguous, and braces would put a whole queue in one Redis Cluster slot.
var queueEscaper = strings.NewReplacer("%", "%25", ":", "%3A", "{", "%7B", "}", "%7D")

// Key returns what m and its duplicates on the same queue have in common, after
// prefix. own is the user's function or nil, and option is how a user gives one.
func Key(prefix string, m *message.Message, own func(message.Message) (string, error), option string) (string, error) {
	queue := queueEscaper.Replace(m.Origin.Queue)
	if own != nil {
		switch key, err := own(*m); {
		case err != nil:
			return "", fmt.Errorf("the Key function failed: %w", err)
		case key == "":
			return "", errors.New("the Key function returned no key: return one for every message of the queue")
		case len(key) > maxOwnKey:
			return prefix + queue + ":hash:" + digest([]byte(key)), nil
		default:
			return prefix + queue + ":key:" + key, nil
		}
	}

	id := m.ID
	if id == "" {
		id, _ = m.Headers.String(headerCorrelation)
	}
	switch {
	case id == "":
		return "", errors.New("the message has no id to tell its duplicates by: have its sender set message_id " +
			"(in Spring, setCreateMessageIds on the converter), or give the listener " + option)
	case m.Origin.Part > 0: // parts share an id, and a sender that repeats may batch differently
		return prefix + queue + ":part:" + strconv.Itoa(m.Origin.Part) + ":" + digest(m.Body) + ":" + id, nil
	}
	return prefix + queue + ":id:" + id, nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
