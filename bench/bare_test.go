package bench

import amqp "github.com/rabbitmq/amqp091-go"

// openBare is no peer, but the bound on any client that is built on amqp091-go. It
// only consumes, on one goroutine, and acks 64 deliveries at once with no regard
// for when the next may come. It runs no workers, and never asks Redis.
func openBare(r *run) client {
	conn, err := amqp.Dial(r.url)
	r.must(err)
	done := make(chan struct{})
	c := client{close: func() { conn.Close() }}
	if r.work != consuming || r.feature == unbatching {
		return c
	}
	c.listen = func(queues ...string) func() {
		return func() {
			ch, err := conn.Channel()
			r.must(err)
			r.must(ch.Qos(defaultPrefetch, 0, false))
			deliveries, err := ch.Consume(queues[0], "", false, false, false, false, nil)
			r.must(err)
			go func() {
				defer close(done)
				for n := 1; n <= r.count; n++ {
					d := <-deliveries
					if r.handle(); n%batchSize == 0 || n == r.count {
						r.must(d.Ack(true))
					}
				}
			}()
		}
	}
	c.close = func() {
		<-done
		conn.Close()
	}
	return c
}
