package link

import (
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	maxGrowth  = 128
	maxReserve = 16
)

// plenty is how many channels one pool can take without depriving anything else.
func (s *Session) plenty() int { return min(int(s.conn.Config.ChannelMax)/16, maxGrowth) }

// reserve is how many channels a crowd must leave free, for a listener that
// subscribes again or a lane that replaces its channel.
func (s *Session) reserve() int { return min(int(s.conn.Config.ChannelMax)/8, maxReserve) }

// census counts a session's channels, which amqp091-go does not tell.
type census struct {
	closing atomic.Int32

	mu      sync.Mutex
	opening int
	opened  []weak.Pointer[amqp.Channel] // some have closed since
}

// channel opens one, unless that would leave fewer than spare.
func (s *Session) channel(spare int) (ch *amqp.Channel, err error) {
	c := &s.census
	if !c.admit(int(s.conn.Config.ChannelMax) - spare) {
		return nil, amqp.ErrChannelMax
	}
	ch, err = s.conn.Channel()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opening--
	c.opened = append(c.opened, weak.Make(ch))
	return ch, err
}

func (c *census) admit(limit int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opening+len(c.opened) >= limit {
		c.opened = slices.DeleteFunc(c.opened, func(p weak.Pointer[amqp.Channel]) bool {
			ch := p.Value()
			return ch == nil || ch.IsClosed()
		})
	}
	if c.opening+len(c.opened) >= limit {
		return false
	}
	c.opening++
	return true
}
