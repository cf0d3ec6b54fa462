// Package wire turns messages into what amqp091-go sends, and back. It refuses
// whatever would cost a channel or a connection, or arrive changed.
package wire

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/message"
)

// Beyond these, amqp091-go drops the connection that receives the message.
const (
	maxDepth = 32
	maxItems = 8192
	// maxHeaders leaves room for the headers that the broker and retries add.
	maxHeaders = maxItems - 64
)

// MaxShort is the most bytes in a name, a key or a string property.
const MaxShort = 255

// Table converts headers or arguments, and returns their size on the wire.
func Table(fields map[string]any) (amqp.Table, int, error) {
	if len(fields) == 0 {
		return nil, 0, nil
	}
	var e encoder
	table, err := e.table(fields, 0)
	return table, e.size, err
}

// Size is [Table] for when only the size is wanted.
func Size(fields map[string]any) int {
	e := encoder{measuring: true}
	_, _ = e.table(fields, 0) // sending tells of what is invalid
	return e.size
}

type encoder struct {
	measuring     bool // no table is made
	size          int
	name, decimal string // the header being encoded, and one that holds a Decimal
}

// maxEncoded ends the walk over a value that is absurdly large or cyclic.
const maxEncoded = 1 << 20

func (e *encoder) table(fields map[string]any, depth int) (amqp.Table, error) {
	if err := checkContainer(len(fields), depth); err != nil {
		return nil, err
	}
	e.size += 4
	var table amqp.Table
	if !e.measuring {
		table = maps.Clone(fields) // far cheaper than inserting each
	}
	for name, value := range fields {
		if len(name) > MaxShort {
			return nil, fmt.Errorf("%.40q...: the name has %d bytes: want %d at most", name, len(name), MaxShort)
		}
		if e.size += 1 + len(name); depth == 0 {
			e.name = name
		}
		if text, ok := value.(string); ok && e.size <= maxEncoded {
			e.size += 5 + len(text)
			continue
		}
		field, err := e.field(value, depth)
		if err != nil {
			if depth > 0 && errors.Is(err, errTooDeep) {
				return nil, err
			}
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		if !e.measuring {
			table[name] = field
		}
	}
	return table, nil
}

var errTooDeep = fmt.Errorf("nested more than %d deep", maxDepth)

func checkContainer(items, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	if items > maxItems {
		return fmt.Errorf("%d items: want %d at most", items, maxItems)
	}
	return nil
}

// widest is the wire size of the widest fixed-size value, with its type byte.
const widest = 9

func (e *encoder) field(value any, depth int) (any, error) {
	if e.size > maxEncoded {
		return nil, errors.New("too large for a header: put it in the body")
	}
	switch v := value.(type) {
	case nil, bool, int8, uint8:
		e.size += 2
	case int16, uint16, int32, uint32:
		e.size += 5
	case int64, time.Time:
		e.size += widest
	case string:
		e.size += 5 + len(v)
	case []byte:
		e.size += 5 + len(v)
		return bytes.Clone(v), nil
	case float32:
		e.size += 5
		return value, finite(float64(v))
	case float64:
		e.size += widest
		return value, finite(v)
	case message.Decimal:
		e.size, e.decimal = e.size+6, cmp.Or(e.name, " ")
		return amqp.Decimal(v), nil
	case time.Duration:
		return e.field(v.String(), depth) // as a number, its unit would be lost
	case map[string]any:
		e.size++
		return e.table(v, depth+1)
	default:
		return e.reflected(reflect.ValueOf(value), depth)
	}
	return value, nil
}

func finite(f float64) error {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Errorf("the broker cannot read %v: send it as text", f)
	}
	return nil
}

func (e *encoder) reflected(v reflect.Value, depth int) (any, error) {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return e.field(nil, depth)
	}
	switch value := v.Interface().(type) {
	case *time.Time:
		return e.field(*value, depth)
	case encoding.TextMarshaler:
		text, err := value.MarshalText()
		if err != nil {
			return nil, err
		}
		return e.field(string(text), depth)
	}
	switch kind := v.Kind(); {
	case v.CanInt():
		return e.field(v.Int(), depth)
	case v.CanUint() && v.Uint() > math.MaxInt64:
		return nil, fmt.Errorf("%d is above AMQP's largest integer: send it as text", v.Uint())
	case v.CanUint():
		return e.field(int64(v.Uint()), depth)
	case v.CanFloat():
		return e.field(v.Float(), depth)
	case kind == reflect.String:
		return e.field(v.String(), depth)
	case kind == reflect.Bool:
		return e.field(v.Bool(), depth)
	case kind == reflect.Pointer && depth < maxDepth:
		return e.field(v.Elem().Interface(), depth+1)
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return e.field(v.Bytes(), depth)
	case kind == reflect.Slice || kind == reflect.Array:
		return e.array(v, depth+1)
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		fields := make(map[string]any, v.Len())
		for name, value := range v.Seq2() {
			fields[name.String()] = value.Interface()
		}
		return e.field(fields, depth)
	}
	return nil, fmt.Errorf("AMQP has no form for a %s: use text, a number, a slice or a map with string keys", v.Type())
}

func (e *encoder) array(v reflect.Value, depth int) ([]any, error) {
	if err := checkContainer(v.Len(), depth); err != nil {
		return nil, err
	}
	e.size += 5
	items := make([]any, v.Len())
	for i := range items {
		var err error
		if items[i], err = e.field(v.Index(i).Interface(), depth); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// plain replaces amqp091-go's types in a received value, in place.
func plain(value any) any {
	switch v := value.(type) {
	case amqp.Table:
		return plainTable(v)
	case amqp.Decimal:
		return message.Decimal(v)
	case []any:
		for i := range v {
			v[i] = plain(v[i])
		}
	}
	return value
}

func plainTable(table amqp.Table) map[string]any {
	for name, value := range table {
		switch value.(type) {
		case amqp.Table, amqp.Decimal, []any:
			table[name] = plain(value)
		}
	}
	return table
}
