package template_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/springhare/springhare"
	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/listener"
	"github.com/springhare/springhare/message"
	"github.com/springhare/springhare/template"
)

func fewChannels(cfg *springhare.Config) { cfg.URL += "?channel_max=32" }

// receiveAtOnce starts n receives whose handlers each report that they have begun,
// and end when finish is called.
func (f fixture) receiveAtOnce(t *testing.T, n int) (begun <-chan struct{}, finish func()) {
	t.Helper()
	rig.Must(t, template.SendAll(t.Context(), f.tmpl, "", "jobs", make([]int, n)).Err())
	began, release, outcomes := make(chan struct{}, n), make(chan struct{}), make(chan error, n)
	for range n {
		go func() {
			outcomes <- template.ReceiveAndHandle(t.Context(), f.tmpl, jobs, func(context.Context, int) error {
				began <- struct{}{}
				<-release
				return nil
			})
		}()
	}
	return began, func() {
		close(release)
		rig.Must(t, errors.Join(rig.Several(t, outcomes, n)...))
	}
}

func TestReceivesMayTakeMostOfFewChannels(t *testing.T) {
	t.Parallel()
	begun, finish := setUp(t, fewChannels).receiveAtOnce(t, 26)
	defer finish()
	rig.Several(t, begun, 26)
}

func TestDeclaringLeavesMostOfFewChannelsToListeners(t *testing.T) {
	t.Parallel()
	var ls []listener.Listener
	for i := range 22 {
		ls = append(ls, listener.Handle(declare.Queue(fmt.Sprint("other", i)), func(context.Context, message.Message) error { return nil }))
	}
	rig.Must(t, setUp(t, fewChannels).client.Listen(t.Context(), ls...))
}

func TestTheChannelsOfABurstAreClosedAfterIt(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	broker := f.Bundled()
	begun, finish := f.receiveAtOnce(t, 40)
	rig.Several(t, begun, 40)
	finish()

	rig.Eventually(t, func() error {
		for _, c := range broker.Connections() {
			if c.Channels > 8 {
				return fmt.Errorf("%s has %d channels", c.Name, c.Channels)
			}
		}
		return nil
	})
}
