// Package deep copies decoded values, for a fraction of the cost of decoding them again.
package deep

import (
	"reflect"
	"time"
)

// maxDepth ends the walk over a cyclic value.
const maxDepth = 100

// Copy returns a value through which v cannot be changed. It reports false if it
// cannot make one: for a pointer in an unexported field, or to a struct that has
// such fields, whose identity may matter as an error's does.
func Copy[T any](v T) (T, bool) {
	ok := detach(reflect.ValueOf(&v).Elem(), 0)
	return v, ok
}

// detach replaces whatever v refers to with a copy.
func detach(v reflect.Value, depth int) bool {
	switch kind := v.Kind(); {
	case isFlat(v.Type()):
		return true
	case kind == reflect.Struct:
		return all(v.NumField(), v.Field, depth)
	case kind == reflect.Array:
		return all(v.Len(), v.Index, depth)
	case v.IsZero():
		return true
	case !v.CanSet() || depth == maxDepth || kind == reflect.Pointer && isOpaque(v.Type().Elem()):
		return false
	case kind == reflect.Pointer, kind == reflect.Interface:
		inner, ok := copyOf(v.Elem(), depth+1)
		if kind == reflect.Pointer {
			inner = inner.Addr()
		}
		v.Set(inner)
		return ok
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		return isFlat(v.Type().Elem()) || all(v.Len(), v.Index, depth+1)
	case kind == reflect.Map && isFlat(v.Type().Key()):
		entries := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			inner, ok := copyOf(value, depth+1)
			if !ok {
				return false
			}
			entries.SetMapIndex(key, inner)
		}
		v.Set(entries)
		return true
	}
	return false
}

func copyOf(v reflect.Value, depth int) (reflect.Value, bool) {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c, detach(c, depth)
}

func all(n int, part func(int) reflect.Value, depth int) bool {
	for i := range n {
		if !detach(part(i), depth) {
			return false
		}
	}
	return true
}

// isFlat reports whether assigning a t copies all that can be changed.
func isFlat(t reflect.Type) bool {
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String || t == reflect.TypeFor[time.Time]()
}

func isOpaque(t reflect.Type) bool {
	if t.Kind() == reflect.Struct && !isFlat(t) {
		for field := range t.Fields() {
			if !field.IsExported() {
				return true
			}
		}
	}
	return false
}
