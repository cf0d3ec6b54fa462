package bench

import (
	"context"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/redis/go-redis/v9"
)

// openWatermill turns on confirms and the channel pool, and raises the prefetch.
// A subscription handles one message at a time, so there is one for each worker.
// Watermill has no asynchronous send, no direct reply and no batches.
func openWatermill(r *run) client {
	cfg := amqp.NewDurableQueueConfig(r.url)
	cfg.Publish.ConfirmDelivery, cfg.Publish.ChannelPoolSize = true, max(r.workers, 1)
	cfg.Consume.Qos.PrefetchCount = defaultPrefetch
	publisher, err := amqp.NewPublisher(cfg, watermill.NopLogger{})
	r.must(err)
	subscriber, err := amqp.NewSubscriber(cfg, watermill.NopLogger{})
	r.must(err)
	var store *redis.Client
	if r.feature == deduplicated {
		store = r.redis()
	}

	var workers sync.WaitGroup
	c := client{
		send: func() error {
			return publisher.Publish(r.queue.Name(), message.NewMessage(watermill.NewUUID(), r.body))
		},
		listen: func(queues ...string) func() {
			return func() {
				for range r.workers {
					messages, err := subscriber.Subscribe(context.Background(), queues[0])
					r.must(err)
					workers.Go(func() {
						for m := range messages {
							if store != nil {
								r.must(r.once(store, watermill.NewUUID())) // its marshaler drops the AMQP id
							} else {
								r.handle()
							}
							m.Ack()
						}
					})
				}
			}
		},
		close: func() {
			time.Sleep(100 * time.Millisecond) // Close nacks what has been acked but not yet sent
			r.must(subscriber.Close())
			r.must(publisher.Close())
			workers.Wait()
		},
	}
	if r.feature == unbatching {
		c.listen = nil
	}
	return c
}
