package template_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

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

func listeners(n int) (ls []listener.Listener) {
	for i := range n {
		ls = append(ls, listener.Handle(declare.Queue(fmt.Sprint("other", i)), func(context.Context, message.Message) error { return nil }))
	}
	return ls
}

func TestACrowdOfReceivesLeavesChannelsForAListenerAndADelay(t *testing.T) {
	t.Parallel()
	f := setUp(t, fewChannels)
	begun, finish := f.receiveAtOnce(t, 60)
	defer finish()
	rig.Several(t, begun, 22)

	rig.Must(t, f.client.Listen(t.Context(), listeners(1)...))
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "other0", 1, template.Delay(time.Millisecond)))
}

func TestListenersMayTakeMostOfFewChannelsAndAReceiveStillGetsOne(t *testing.T) {
	t.Parallel()
	f := setUp(t, fewChannels)
	rig.Must(t, f.client.Listen(t.Context(), listeners(25)...))
	begun, finish := f.receiveAtOnce(t, 1)
	defer finish()
	rig.Next(t, begun)
}

func TestListenersWaitForTheChannelsThatDeclaringIsClosing(t *testing.T) {
	t.Parallel()
	f := setUp(t, func(cfg *springhare.Config) { cfg.URL += "?channel_max=16" })
	rig.Must(t, f.client.Listen(t.Context(), listeners(12)...))
}

func TestAReceiveWithNoChannelSaysSoAndLeavesItsMessage(t *testing.T) {
	t.Parallel()
	f := setUp(t, fewChannels)
	for _, l := range listeners(32) {
		if err := f.client.Listen(t.Context(), l); err != nil {
			rig.Fails(t, err, nil, "channel_max")
			break
		}
	}
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", 1))
	_, err := f.tmpl.Receive(within(t, 300*time.Millisecond), jobs)
	rig.Fails(t, err, nil, "channel_max")
	f.AwaitCount("jobs", 1)
}

func TestACrowdOfTransactionsLeavesAChannelForSends(t *testing.T) {
	t.Parallel()
	f := setUp(t, func(cfg *springhare.Config) { cfg.URL += "?channel_max=16" })
	ctx, cancel := context.WithCancel(t.Context())
	var crowd sync.WaitGroup
	defer crowd.Wait()
	defer cancel()
	var commits atomic.Int32
	busy := make(chan struct{})
	for range 64 {
		crowd.Go(func() {
			for f.tmpl.Transact(ctx, func(tx *template.Tx) error { return tx.ConvertAndSend(ctx, "", "jobs", 1) }) == nil {
				if commits.Add(1) == 200 {
					close(busy)
				}
			}
		})
	}
	rig.Next(t, busy)
	for range 20 { // unlike a send, this does not wait for a channel that is in use
		rig.Must(t, f.client.Connection().WithChannel(t.Context(), func(*amqp.Channel) error { return nil }))
	}
	rig.Must(t, f.tmpl.ConvertAndSend(t.Context(), "", "jobs", 1))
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
