package admin

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/springhare/springhare/declare"
)

// memory is what the admin has declared and not removed since.
type memory struct {
	mu    sync.Mutex
	items map[string]item
}

// remember keeps an existing queue or exchange only as a name that is known.
func (m *memory) remember(i item) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.items == nil {
		m.items = map[string]item{}
	}
	id := i.String()
	if _, known := m.items[id]; !known || !i.existing() {
		m.items[id] = i
	}
}

func (m *memory) has(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, ok := m.items[id]
	return ok
}

// forget drops an item, and the bindings that the broker drops with it.
func (m *memory) forget(gone item) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.items, gone.String())
	maps.DeleteFunc(m.items, func(_ string, i item) bool {
		b := i.binding
		return b != nil && (gone.isTargetOf(b) || gone.exchange != nil && b.Source == gone.exchange.Name)
	})
}

// mayEndExchange reports whether removing an item may delete an exchange: itself,
// or an auto-delete one that loses its last binding.
func (m *memory) mayEndExchange(gone item) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	mayGo := func(b *declare.Binding) bool {
		source := m.items[exchangeID(b.Source)].exchange
		return !strings.HasPrefix(b.Source, "amq.") && (source == nil || source.Existing || source.AutoDelete)
	}
	if gone.binding != nil {
		return mayGo(gone.binding)
	}
	if q := m.items[gone.String()].queue; q == nil || q.Existing {
		return true
	}
	for _, i := range m.items {
		if i.binding != nil && gone.isTargetOf(i.binding) && mayGo(i.binding) {
			return true
		}
	}
	return false
}

func (m *memory) all() []item {
	m.mu.Lock()
	defer m.mu.Unlock()
	var items []item
	for _, id := range slices.Sorted(maps.Keys(m.items)) {
		items = append(items, m.items[id])
	}
	return items
}

// ours returns everything that is ours to declare again.
func (m *memory) ours() []item { return slices.DeleteFunc(m.all(), item.existing) }

// around returns a queue with its dead-letter exchange and all that leads to
// it, or nothing if the queue is not known.
func (m *memory) around(queue string) []item {
	m.mu.Lock()
	defer m.mu.Unlock()

	found := map[string]item{}
	var visit func(id string)
	visit = func(id string) {
		i, known := m.items[id]
		if _, seen := found[id]; seen || !known {
			return
		}
		found[id] = i
		if i.queue != nil {
			if exchange, _, ok := i.queue.DeadLetter(); ok {
				visit(exchangeID(exchange))
			}
		}
		for bindingID, other := range m.items {
			if b := other.binding; b != nil && i.isTargetOf(b) {
				found[bindingID] = other
				visit(exchangeID(b.Source))
			}
		}
	}
	visit(queueID(queue))
	return slices.Collect(maps.Values(found))
}

// queue returns what is known of a queue, or nil.
func (m *memory) queue(name string) *declare.QueueDefinition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.items[queueID(name)].queue
}
