package bench

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/springhare/springhare/declare"
	"github.com/springhare/springhare/internal/topology"
)

// plain is amqp091-go as a careful engineer would use it: two connections, one
// shared channel with many confirms in flight, mandatory sends with an id, a pool
// of workers behind a prefetch, and an ack after each message is handled.
type plain struct {
	*run
	publishing, consuming *amqp.Connection
	out                   *amqp.Channel
	returned              atomic.Bool
	busy                  sync.RWMutex
	running               sync.WaitGroup
	store                 *redis.Client
	calls                 sync.Map // of correlation id to chan struct{}
}

var zippers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func openPlain(r *run) client {
	p := &plain{run: r}
	p.publishing, p.consuming = p.dial(), p.dial()
	p.out = p.confirming()
	control, queue := p.channel(p.consuming), r.queue.Name()
	switch r.feature {
	case deduplicated, halfCopies, ownKey:
		p.store = r.redis()
	case delayed: // for each target a queue with a fixed TTL, which gives that one delay only
		ds := []declare.Declarable{declare.Holding("wait", shortWait, declare.DefaultExchange(), queue)}
		for _, name := range r.targets {
			ds = append(ds, declare.Holding(name, shortWait, declare.Fanout(name), queue))
		}
		waits, err := topology.Collect(ds...)
		r.must(errors.Join(err, topology.Apply(control, waits)))
	}
	send := func() func() error {
		if r.feature == delayed {
			return p.publish(p.out, "", cmp.Or(r.exchange(), "wait"), true, p.message())
		}
		return p.publish(p.out, r.exchange(), queue, true, p.message())
	}

	c := client{
		sendAsync: send,
		send:      func() error { return send()() },
		listen:    p.listen,
		connect:   func() error { return errors.Join(p.dial().Close(), p.dial().Close()) },
		purge: func() error {
			_, err := control.QueuePurge(queue, false)
			return err
		},
		remove: func(name string) error {
			_, err := control.QueueDelete(name, false, false, false)
			return err
		},
		declare: func(name string) error {
			exchange := control.ExchangeDeclare("t", "topic", true, false, false, false, nil)
			_, err := control.QueueDeclare(name, true, false, false, false, nil)
			return errors.Join(exchange, err, control.QueueBind(name, name, "t", false, nil))
		},
		close: p.close,
	}
	switch {
	case r.feature == batchedSends:
		c.sendAsync = nil
	case r.work == calling:
		c.call = p.caller()
	case r.work == committing:
		c.commit = p.pooled(p.publishing, (*amqp.Channel).Tx, p.commit)
	case r.work == receiving:
		c.receive = p.pooled(p.consuming, nil, p.receive)
	case r.work == inspecting:
		c.inspect = p.pooled(p.consuming, nil, func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
			return err
		})
	}
	return c
}

func (p *plain) dial() *amqp.Connection {
	conn, err := amqp.DialTLS(p.url, p.tls.Clone())
	p.must(err)
	return conn
}

func (p *plain) channel(conn *amqp.Connection) *amqp.Channel {
	ch, err := conn.Channel()
	p.must(err)
	return ch
}

func (p *plain) confirming() *amqp.Channel {
	ch := p.channel(p.publishing)
	p.must(ch.Confirm(false))
	returns := ch.NotifyReturn(make(chan amqp.Return, 16))
	go func() {
		for range returns {
			p.returned.Store(true)
		}
	}()
	return ch
}

func (p *plain) message() amqp.Publishing {
	m := amqp.Publishing{MessageId: uuid.NewString(), DeliveryMode: amqp.Persistent, Headers: p.table, Body: p.body}
	var err error
	switch p.feature {
	case typedJSON:
		m.Body, err = json.Marshal(p.order)
		m.ContentType = "application/json"
	case typedXML:
		m.Body, err = xml.Marshal(p.order)
		m.ContentType = "application/xml"
	case typedProtobuf:
		m.Body, err = proto.Marshal(p.proto)
		m.ContentType = "application/x-protobuf"
	case compressed:
		var body bytes.Buffer
		zip := zippers.Get().(*gzip.Writer)
		defer zippers.Put(zip)
		zip.Reset(&body)
		_, err = zip.Write(p.body)
		err = errors.Join(err, zip.Close())
		m.Body, m.ContentEncoding = body.Bytes(), "gzip"
	}
	p.must(err)
	return m
}

func (p *plain) publish(ch *amqp.Channel, exchange, key string, mandatory bool, m amqp.Publishing) (wait func() error) {
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, mandatory, false, m)
	if p.feature == ownContext {
		ctx, cancel := context.WithCancel(context.Background())
		return func() error {
			defer cancel()
			if acked, _ := confirm.WaitContext(ctx); !acked || p.returned.Load() {
				return errors.New("the broker refused a message")
			}
			return nil
		}
	}
	return func() error {
		if err == nil && (!confirm.Wait() || p.returned.Load()) {
			return errors.New("the broker refused a message")
		}
		return err
	}
}

func (p *plain) caller() func() error {
	ch := p.confirming()
	replies, err := ch.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil)
	p.must(err)
	go func() {
		for reply := range replies {
			if waiting, ok := p.calls.LoadAndDelete(reply.CorrelationId); ok {
				close(waiting.(chan struct{}))
			}
		}
	}()
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		m, answered := p.message(), make(chan struct{})
		m.CorrelationId, m.ReplyTo, m.Expiration = m.MessageId, "amq.rabbitmq.reply-to", "5000"
		p.calls.Store(m.CorrelationId, answered)
		p.publish(ch, "", p.queue.Name(), true, m)
		select {
		case <-answered:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// pooled opens a channel for each worker, and returns do on a free one.
func (p *plain) pooled(conn *amqp.Connection, setup, do func(*amqp.Channel) error) func() error {
	channels := make(chan *amqp.Channel, p.workers)
	for range p.workers {
		ch := p.channel(conn)
		if setup != nil {
			p.must(setup(ch))
		}
		channels <- ch
	}
	return func() error {
		ch := <-channels
		defer func() { channels <- ch }()
		return do(ch)
	}
}

func (p *plain) commit(ch *amqp.Channel) (err error) {
	for range txSize {
		err = errors.Join(err, ch.Publish("", p.queue.Name(), true, false, p.message()))
	}
	return errors.Join(err, ch.TxCommit())
}

func (p *plain) receive(ch *amqp.Channel) error {
	d, ok, err := ch.Get(p.queue.Name(), false)
	if !ok {
		return errors.Join(err, errors.New("the queue is empty"))
	}
	return d.Ack(false)
}

func (p *plain) listen(queues ...string) (start func()) {
	if p.work != starting && p.work != recovering {
		return func() {
			for _, name := range queues {
				p.consume(p.channel(p.consuming), name)
			}
		}
	}
	start = func() {
		for _, name := range queues {
			ch := p.channel(p.consuming)
			exchange := ch.ExchangeDeclare("all", "fanout", true, false, false, false, nil)
			_, err := ch.QueueDeclare(name, true, false, false, false, nil)
			p.must(errors.Join(exchange, err, ch.QueueBind(name, "", "all", false, nil)))
			p.consume(ch, name)
		}
	}
	lost := p.consuming.NotifyClose(make(chan *amqp.Error, 1))
	p.running.Go(func() {
		if <-lost != nil {
			p.consuming = p.dial()
			start()
		}
	})
	return start
}

func (p *plain) consume(ch *amqp.Channel, queue string) {
	p.must(ch.Qos(cmp.Or(p.prefetch, defaultPrefetch), 0, false))
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	p.must(err)
	switch p.feature {
	case batchHandler:
		p.running.Go(func() { p.consumeBatches(deliveries) })
	case orderedByKey, orderedJSON:
		lanes := make([]chan amqp.Delivery, p.workers)
		for i := range lanes {
			lanes[i] = make(chan amqp.Delivery, defaultPrefetch)
			p.running.Go(func() { p.drain(lanes[i]) })
		}
		go func() {
			for d := range deliveries {
				key := d.MessageId
				if p.feature == orderedJSON { // its one decoding
					var o order
					p.must(json.Unmarshal(d.Body, &o))
					key = o.Customer
				}
				lanes[(int(key[0])*31+int(key[1]))%len(lanes)] <- d
			}
			for _, lane := range lanes {
				close(lane)
			}
		}()
	default:
		for range max(p.workers, 1) {
			p.running.Go(func() { p.drain(deliveries) })
		}
	}
}

func (p *plain) drain(deliveries <-chan amqp.Delivery) {
	unzip := new(gzip.Reader)
	for d := range deliveries {
		p.busy.RLock()
		p.must(p.process(&d, unzip))
		p.must(d.Ack(false))
		p.busy.RUnlock()
	}
}

func (p *plain) consumeBatches(deliveries <-chan amqp.Delivery) {
	var batch []amqp.Delivery
	for d := range deliveries {
		if batch = append(batch, d); len(batch) == batchSize {
			p.busy.RLock()
			for range batch {
				p.handle()
			}
			p.must(d.Ack(true))
			p.busy.RUnlock()
			batch = batch[:0]
		}
	}
}

func (p *plain) process(d *amqp.Delivery, unzip *gzip.Reader) (err error) {
	forward := func(queue string, headers amqp.Table) error {
		m := amqp.Publishing{MessageId: d.MessageId, DeliveryMode: amqp.Persistent, Headers: headers, Body: d.Body}
		return p.publish(p.out, "", queue, true, m)()
	}
	if p.work == calling {
		reply := p.message()
		reply.CorrelationId = d.CorrelationId
		p.handle()
		return p.publish(p.out, "", d.ReplyTo, false, reply)()
	}
	switch p.feature {
	case unbatching:
		for rest := d.Body; len(rest) > 0; rest = rest[4+binary.BigEndian.Uint32(rest):] {
			p.handle()
		}
		return nil
	case deduplicated, halfCopies, ownKey:
		return p.once(p.store, d.MessageId)
	case typedJSON:
		err = json.Unmarshal(d.Body, new(order))
	case typedXML:
		err = xml.Unmarshal(d.Body, new(order))
	case typedProtobuf:
		err = proto.Unmarshal(d.Body, new(wrapperspb.StringValue))
	case compressed:
		if err = unzip.Reset(bytes.NewReader(d.Body)); err == nil {
			_, err = io.ReadAll(unzip)
		}
	case retried:
		if d.Headers["tries"] == nil && fails(d.MessageId) {
			return forward(p.queue.Wait(shortWait).Name(), amqp.Table{"tries": 1, "reason": errFirstTry.Error()})
		}
	case parked:
		err = forward(p.queue.Parked().Name(), amqp.Table{
			"x-exception-message": errFirstTry.Error(), "x-original-exchange": d.Exchange, "x-original-routingKey": d.RoutingKey,
			"queue": p.queue.Name(), "tries": 1, "failed-at": time.Now(),
		})
	}
	p.handle()
	return err
}

// once claims a message, handles it and marks it done.
func (r *run) once(store *redis.Client, id string) error {
	ctx, key := context.Background(), "plain:"+r.queue.Name()+":"+id
	if claimed, err := store.SetNX(ctx, key, "running", 10*time.Second).Result(); !claimed {
		return err
	}
	r.handle()
	return store.Set(ctx, key, "done", 24*time.Hour).Err()
}

func (p *plain) close() {
	p.busy.Lock() // lets the last acks out
	defer p.running.Wait()
	defer p.busy.Unlock()
	if p.quorum {
		time.Sleep(200 * time.Millisecond) // its channel forgets the acks that it is holding back
	}
	p.consuming.Close()
	p.publishing.Close()
}
