package idempotency

import (
	"github.com/springhare/springhare/internal/identity"
	"github.com/springhare/springhare/message"
)

// Keys and values are a stored format, which docs/idempotency.md describes.
const (
	defaultPrefix = "springhare:"
	valueDone     = "done"
	claimPrefix   = "claim:"
)

// keyOf returns the store's key for a message.
func (s *settings) keyOf(m *message.Message) (string, error) {
	return identity.Key(s.prefix, m, s.key, "idempotency.Key")
}
