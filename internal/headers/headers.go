// Package headers edits copies of a message's headers.
package headers

import (
	"maps"

	"github.com/springhare/springhare/message"
)

// Without returns a copy of h that lacks the names, or nil if nothing is left.
func Without(h message.Headers, names ...string) message.Headers {
	rest := maps.Clone(h)
	for _, name := range names {
		delete(rest, name)
	}
	if len(rest) == 0 {
		return nil
	}
	return rest
}
