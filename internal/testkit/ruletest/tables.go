package ruletest

import (
	"bytes"
	"iter"
	"maps"
	"slices"

	"github.com/irin/irin/internal/rules/table"
)

// tables are the simplest [table.Tables]: a map, which each scan sorts.
type tables struct {
	entries map[string][]byte
	views   bool
}

func (m tables) HasViews() bool                  { return m.views }
func (m tables) Searchable() bool                { return m.views }
func (m tables) Put(key table.Key, value []byte) { m.entries[string(key)] = bytes.Clone(value) }
func (m tables) Delete(key table.Key)            { delete(m.entries, string(key)) }

func (m tables) Get(key table.Key) ([]byte, bool) {
	value, ok := m.entries[string(key)]
	return value, ok
}

func (m tables) Scan(prefix, from table.Key) iter.Seq2[table.Key, []byte] {
	return func(yield func(table.Key, []byte) bool) {
		for _, key := range slices.Sorted(maps.Keys(m.entries)) {
			if key >= string(from) && bytes.HasPrefix([]byte(key), prefix) && !yield(table.Key(key), m.entries[key]) {
				return
			}
		}
	}
}
