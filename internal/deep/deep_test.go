package deep_test

import (
	"io"
	"math/big"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/springhare/springhare/internal/deep"
)

type line struct{ Tags []string }

type order struct {
	At           time.Time
	Lines        []line
	Empty, Unset []int
	Pair         [1]*line
	Extra        map[string]any
	Next         *order
}

func sample() *order {
	return &order{
		At: time.Unix(1, 0), Lines: []line{{[]string{"a"}}}, Empty: []int{}, Pair: [1]*line{{[]string{"b"}}},
		Extra: map[string]any{"list": []any{map[string]any{"n": 1}}, "null": nil}, Next: &order{},
	}
}

func TestChangingACopyLeavesTheOriginalAlone(t *testing.T) {
	t.Parallel()
	original := sample()
	c, ok := deep.Copy(original)
	if diff := cmp.Diff(original, c); !ok || diff != "" {
		t.Fatalf("Copy() = %t, with the difference %s", ok, diff)
	}
	c.At, c.Lines[0].Tags[0], c.Pair[0].Tags[0], c.Next.Unset = time.Time{}, "x", "x", []int{1}
	clear(c.Extra["list"].([]any)[0].(map[string]any))
	clear(c.Extra)
	if diff := cmp.Diff(sample(), original); diff != "" {
		t.Errorf("the original changed: %s", diff)
	}
}

func TestWhatCannotBeCopiedIsReported(t *testing.T) {
	t.Parallel()
	cyclic := &order{}
	cyclic.Next, cyclic.Extra = cyclic, map[string]any{"self": cyclic}
	for name, v := range map[string]any{
		"an unexported slice": big.NewInt(7), "a cycle": cyclic, "a channel": make(chan int), "pointers as keys": map[*line]int{{}: 1},
		"a sentinel": io.EOF,
	} {
		if _, ok := deep.Copy(v); ok {
			t.Errorf("Copy() of %s reports success", name)
		}
	}
}
