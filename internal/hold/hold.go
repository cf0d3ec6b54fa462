// Package hold lets our own middleware delay an ack with no goroutine for each message.
package hold

import "context"

// Key finds the [Holder] in a handler's context.
type Key struct{}

// Holder takes over a wait, and reports false if this is not the time for one.
type Holder interface {
	Hold(done <-chan struct{}, then func()) bool
}

// Ack is for a listener.Finally function that was told of a success. Once done
// closes, then is called and the message is acked. The same happens if the listener
// cancels its handlers first, so it is only for a write that the ack can do without.
//
// Called from anywhere else, Ack itself waits for done or ctx, and calls then.
func Ack(ctx context.Context, done <-chan struct{}, then func()) {
	if h, ok := ctx.Value(Key{}).(Holder); ok && h.Hold(done, then) {
		return
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	then()
}
