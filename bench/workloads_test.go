package bench

import "time"

// work is what a workload does.
type work string

const (
	consuming  work = "consume" // drains a backlog
	sending    work = "send"    // each worker waits for its confirm
	streaming  work = "async"   // one goroutine, many confirms in flight
	calling    work = "call"    // request and reply
	pinging    work = "ping"    // one message at a time, from send to handler
	receiving  work = "receive"
	committing work = "commit" // transactions of ten sends
	declaring  work = "declare"
	inspecting work = "inspect" // a queue's counts
	purging    work = "purge"   // a queue that someone else has declared
	deleting   work = "delete"  // queues with bindings, which it has declared
	connecting work = "connect"
	starting   work = "start"   // listeners, each on a queue of its own
	recovering work = "recover" // the same, after a cut
)

// feature is a twist on the work.
type feature string

const (
	deduplicated  feature = "dedupe"
	batchedSends  feature = "batched"
	typedJSON     feature = "json"
	typedXML      feature = "xml"
	typedProtobuf feature = "protobuf"
	compressed    feature = "gzip"
	manualAcks    feature = "manual"
	batchHandler  feature = "batch"
	orderedByKey  feature = "keyed"
	orderedJSON   feature = "keyed-json" // by a field of the body
	uneven        feature = "uneven"
	retried       feature = "retry" // a quarter of the messages fail once
	parked        feature = "park"
	delayed       feature = "delay"
	unbatching    feature = "unbatch" // each delivery is a batch
	spread        feature = "spread"  // over many queues, each with its listener
	waiting       feature = "wait"    // each handler takes a millisecond
	computing     feature = "compute" // each handler hashes its way through 64 KiB
	halfCopies    feature = "copies"  // deduplicated, and each message comes twice
	ownKey        feature = "key"     // deduplicated by a function of the user's
	ownID         feature = "id"
	ownContext    feature = "context" // for each send, as from a web server
	wrapped       feature = "middleware"
	underFx       feature = "fx"
)

type workload struct {
	name    string
	work    work
	feature feature
	count   int
	workers int // senders, callers or handlers
	size    int
	headers int

	exchanges int // sends take turns among so many, or else use the default one
	prefetch  int // in place of the default

	quorum, tls bool
	noIDs       bool          // in the backlog, whose messages are then all alike
	latency     time.Duration // added each way
}

const (
	defaultPrefetch = 250

	window    = 1024
	batchSize = 64
	queues    = 100
	txSize    = 10
	shortWait = 10 * time.Millisecond
)

// headline is run with every contender, and the others with plain code alone.
var headline = []workload{
	{name: "consume", work: consuming, count: 100_000, workers: 16, size: 256},
	{name: "consume-deduplicated", work: consuming, feature: deduplicated, count: 50_000, workers: 16, size: 256},
	{name: "consume-batched", work: consuming, feature: unbatching, count: 640_000, workers: 1, size: 256},
	{name: "send-64", work: sending, count: 40_000, workers: 64, size: 256},
	{name: "send-async", work: streaming, count: 60_000, size: 256},
	{name: "request-64", work: calling, count: 20_000, workers: 64, size: 256},
	{name: "send-batched", work: streaming, feature: batchedSends, count: 400_000, size: 256},
	{name: "lone-send", work: sending, count: 2000, workers: 1, size: 256},
	{name: "lone-request", work: calling, count: 3000, workers: 1, size: 256},
	{name: "lone-delivery", work: pinging, count: 3000, workers: 1, size: 256},
}

var wide = []workload{
	{name: "consume-1-worker", work: consuming, count: 60_000, workers: 1, size: 256},
	{name: "deduplicated-1-worker", work: consuming, feature: deduplicated, count: 15_000, workers: 1, size: 256},
	{name: "deduplicated-64-workers", work: consuming, feature: deduplicated, count: 40_000, workers: 64, size: 256},
	{name: "deduplicated-half-copies", work: consuming, feature: halfCopies, count: 20_000, workers: 16, size: 256},
	{name: "deduplicated-by-key", work: consuming, feature: ownKey, count: 30_000, workers: 16, size: 256},
	{name: "consume-16B", work: consuming, count: 60_000, workers: 16, size: 16},
	{name: "consume-64KiB", work: consuming, count: 5000, workers: 16, size: 64 << 10},
	{name: "consume-8MiB", work: consuming, count: 40, workers: 4, size: 8 << 20},
	{name: "consume-50-headers", work: consuming, count: 15_000, workers: 16, size: 256, headers: 50},
	{name: "consume-quorum", work: consuming, count: 30_000, workers: 16, size: 256, quorum: true},
	{name: "consume-tls", work: consuming, count: 40_000, workers: 16, size: 256, tls: true},
	{name: "consume-4ms", work: consuming, count: 20_000, workers: 16, size: 256, latency: 2 * time.Millisecond},
	{name: "consume-json", work: consuming, feature: typedJSON, count: 50_000, workers: 16, size: 256},
	{name: "consume-xml", work: consuming, feature: typedXML, count: 30_000, workers: 16, size: 256},
	{name: "consume-protobuf", work: consuming, feature: typedProtobuf, count: 50_000, workers: 16, size: 256},
	{name: "consume-gzip", work: consuming, feature: compressed, count: 20_000, workers: 16, size: 4096},
	{name: "consume-manual", work: consuming, feature: manualAcks, count: 60_000, workers: 16, size: 256},
	{name: "consume-batch", work: consuming, feature: batchHandler, count: 64_000, workers: 1, size: 256},
	{name: "consume-batch-prefetch-64", work: consuming, feature: batchHandler, count: 64_000, workers: 1, size: 256, prefetch: batchSize},
	{name: "consume-keyed", work: consuming, feature: orderedByKey, count: 60_000, workers: 16, size: 256},
	{name: "consume-keyed-json", work: consuming, feature: orderedJSON, count: 8000, workers: 16, size: 16 << 10},
	{name: "consume-uneven", work: consuming, feature: uneven, count: 30_000, workers: 16, size: 256},
	{name: "consume-1ms-handlers", work: consuming, feature: waiting, count: 30_000, workers: 64, size: 256},
	{name: "consume-busy-handlers", work: consuming, feature: computing, count: 15_000, workers: 4, size: 256},
	{name: "consume-100-queues", work: consuming, feature: spread, count: 50_000, workers: 1, size: 256},
	{name: "consume-middleware", work: consuming, feature: wrapped, count: 60_000, workers: 16, size: 256},
	{name: "consume-prefetch-1", work: consuming, count: 5000, workers: 1, size: 256, prefetch: 1},
	{name: "consume-prefetch-32", work: consuming, count: 30_000, workers: 16, size: 256, prefetch: 32},
	{name: "consume-prefetch-10000", work: consuming, feature: uneven, count: 60_000, workers: 16, size: 256, prefetch: 10_000},
	{name: "consume-fx", work: consuming, feature: underFx, count: 60_000, workers: 16, size: 256},
	{name: "retry", work: consuming, feature: retried, count: 4000, workers: 16, size: 256},
	{name: "park", work: consuming, feature: parked, count: 8000, workers: 16, size: 256},
	{name: "park-no-ids", work: consuming, feature: parked, count: 8000, workers: 16, size: 256, noIDs: true},
	{name: "send-8", work: sending, count: 8000, workers: 8, size: 256},
	{name: "send-1024", work: sending, count: 40_000, workers: 1024, size: 256},
	{name: "send-16B", work: sending, count: 25_000, workers: 64, size: 16},
	{name: "send-64KiB", work: sending, count: 5000, workers: 64, size: 64 << 10},
	{name: "send-8MiB", work: sending, count: 40, workers: 4, size: 8 << 20},
	{name: "send-50-headers", work: sending, count: 8000, workers: 64, size: 256, headers: 50},
	{name: "send-json", work: sending, feature: typedJSON, count: 25_000, workers: 64, size: 256},
	{name: "send-xml", work: sending, feature: typedXML, count: 25_000, workers: 64, size: 256},
	{name: "send-protobuf", work: sending, feature: typedProtobuf, count: 25_000, workers: 64, size: 256},
	{name: "send-gzip", work: sending, feature: compressed, count: 15_000, workers: 64, size: 4096},
	{name: "send-20-exchanges", work: sending, count: 25_000, workers: 64, size: 256, exchanges: 20},
	{name: "send-own-id", work: sending, feature: ownID, count: 25_000, workers: 64, size: 256},
	{name: "send-own-context", work: sending, feature: ownContext, count: 25_000, workers: 64, size: 256},
	{name: "async-own-context", work: streaming, feature: ownContext, count: 50_000, size: 256},
	{name: "async-middleware", work: streaming, feature: wrapped, count: 50_000, size: 256},
	{name: "send-quorum", work: sending, count: 12_000, workers: 64, size: 256, quorum: true},
	{name: "send-tls", work: sending, count: 20_000, workers: 64, size: 256, tls: true},
	{name: "send-4ms", work: sending, count: 8000, workers: 64, size: 256, latency: 2 * time.Millisecond},
	{name: "send-delayed", work: sending, feature: delayed, count: 8000, workers: 64, size: 256},
	{name: "send-delayed-20-exchanges", work: sending, feature: delayed, count: 8000, workers: 64, size: 256, exchanges: 20, latency: 2 * time.Millisecond},
	{name: "transaction", work: committing, count: 8000, workers: 4, size: 256},
	{name: "transaction-64", work: committing, count: 30_000, workers: 64, size: 256, latency: 2 * time.Millisecond},
	{name: "receive", work: receiving, count: 5000, workers: 1, size: 256},
	{name: "receive-32", work: receiving, count: 15_000, workers: 32, size: 256},
	{name: "receive-200-bindings", work: receiving, count: 5000, workers: 1, size: 256, exchanges: 200},
	{name: "receive-64KiB", work: receiving, count: 3000, workers: 1, size: 64 << 10},
	{name: "declare", work: declaring, count: 200, workers: 1},
	{name: "queue-info", work: inspecting, count: 3000, workers: 1},
	{name: "queue-info-32", work: inspecting, count: 10_000, workers: 32, latency: 2 * time.Millisecond},
	{name: "purge", work: purging, count: 1000, workers: 1},
	{name: "delete", work: deleting, count: 300, workers: 1},
	{name: "connect", work: connecting, count: 100, workers: 1},
	{name: "start-1", work: starting, count: 1},
	{name: "start-500", work: starting, count: 500},
	{name: "recover-1", work: recovering, count: 1},
	{name: "recover-500", work: recovering, count: 500},
}
