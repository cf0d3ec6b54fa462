package template

import (
	"context"
	"time"

	"github.com/springhare/springhare/message"
)

// Outgoing is a converted message with its destination, as middleware sees it.
// It has its id, and its Headers are a copy that middleware may change.
type Outgoing struct {
	Exchange, Key string
	Message       message.Message
	// Delay and AllowUnroutable are what the options of those names set.
	Delay           time.Duration
	AllowUnroutable bool

	call *call
}

// IsRequest reports whether the send also waits for a reply.
func (o Outgoing) IsRequest() bool { return o.call != nil && o.call.request }

// IsDeferred reports whether the message is only being staged, by a transaction
// or by [Divert], to be published later.
func (o Outgoing) IsDeferred() bool {
	return o.call != nil && (o.call.tx != nil || o.call.divert != nil)
}

// Sender sends a message and returns its outcome: once it is confirmed or, for
// a request, answered.
type Sender func(context.Context, Outgoing) error

// Middleware wraps every send but [Verbatim] ones. It runs on the caller's
// goroutine, or on another for an asynchronous send, and passes next the
// Outgoing that it was given, changed as it likes.
type Middleware func(next Sender) Sender
