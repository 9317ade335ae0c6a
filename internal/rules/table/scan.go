package table

import (
	"bytes"
	"slices"
)

// Mark puts an entry that has no value, or deletes it.
func Mark(t Tables, key Key, present bool) {
	if present {
		t.Put(key, nil)
	} else {
		t.Delete(key)
	}
}

// All decodes every value whose key has the prefix, in the order of the keys.
func All[V any, P interface {
	*V
	Value
}](t Tables, prefix Key) (all []V) {
	for _, data := range t.Scan(prefix, nil) {
		var v V
		Decode(data, P(&v))
		all = append(all, v)
	}
	return all
}

// First returns up to limit keys of a scan.
func First(t Tables, prefix, from Key, limit int) []Key {
	var found []Key
	for key := range t.Scan(prefix, from) {
		found = append(found, bytes.Clone(key))
		if len(found) == limit {
			break
		}
	}
	return found
}

// Newest merges lists whose keys are a prefix and then a seq from [Key.Desc]. It returns the highest
// seqs that are below before, up to limit of them, highest first.
func Newest(t Tables, prefixes []Key, before int64, limit int) []int64 {
	var keys []Key
	for _, prefix := range prefixes {
		keys = append(keys, First(t, prefix, slices.Clip(prefix).Desc(before-1), limit)...)
	}
	return Highest(keys, limit)
}

// Highest returns up to limit of the seqs from [Key.Desc] that end the keys, highest first.
func Highest(keys []Key, limit int) []int64 {
	seqs := make([]int64, len(keys))
	for i, key := range keys {
		seqs[i] = key.DescAt(0)
	}
	slices.Sort(seqs)
	slices.Reverse(seqs)
	return seqs[:min(limit, len(seqs))]
}
