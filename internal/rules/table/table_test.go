package table_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/table"
)

func TestKeysSortPartByPart(t *testing.T) {
	type parts struct {
		text     string
		down, up int64
	}
	var all []parts
	numbers := []int64{math.MinInt64, -1, 0, 1, 256, math.MaxInt64}
	for _, text := range []string{"", "a", "a.b", "b"} {
		for _, down := range slices.Backward(numbers) {
			for _, up := range numbers {
				all = append(all, parts{text, down, up})
			}
		}
	}
	var before table.Key
	for _, p := range all {
		key := table.Name("tt").Key().Text(p.text).Desc(p.down).Int(p.up)
		require.Negative(t, bytes.Compare(before, key), p)
		require.Equal(t, p.down, key.DescAt(1))
		require.Equal(t, p.up, key.IntAt(0))
		before = key
	}
}

type value struct {
	number int64
	flag   bool
	fixed  [2]byte
	texts  []string
}

func (v *value) Code(c *table.Codec) {
	c.Ints(&v.number)
	c.Bools(&v.flag)
	c.Fixed(v.fixed[:])
	table.List(c, &v.texts, func(s *string) { table.Texts(c, s) })
}

func TestValuesComeBackOverWhateverWasThere(t *testing.T) {
	tables := index.Scratch(false)
	defer tables.Close()
	key := table.Name("tt").Key()
	var got value
	require.False(t, table.Load(tables, key, &got))
	for _, want := range []value{{math.MinInt64, true, [2]byte{1, 2}, []string{"", "\x00é"}}, {}} {
		table.Save(tables, key, &want)
		require.True(t, table.Load(tables, key, &got))
		assert.Equal(t, want, got)
	}
}
