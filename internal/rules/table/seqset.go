package table

import "slices"

// A SeqSet is a set of seqs under a prefix. Neighbours share an entry, so a set that has most of a
// chain's directives takes little more than a byte for each.
//
//	prefix, ↓(seq / 256) → the last byte of each seq, in order
type SeqSet struct{ Prefix Key }

func (s SeqSet) key(seq int64) Key { return slices.Clip(s.Prefix).Desc(seq >> 8) }

// Mark adds a seq, or takes it out.
func (s SeqSet) Mark(t Tables, seq int64, present bool) {
	key := s.key(seq)
	ends, _ := t.Get(key)
	switch i, found := slices.BinarySearch(ends, byte(seq)); {
	case found == present:
	case present:
		t.Put(key, slices.Concat(ends[:i], []byte{byte(seq)}, ends[i:]))
	case len(ends) == 1:
		t.Delete(key)
	default:
		t.Put(key, slices.Concat(ends[:i], ends[i+1:]))
	}
}

// Floor returns the highest seq in the set that is not above top, or 0.
func (s SeqSet) Floor(t Tables, top int64) int64 {
	for key, ends := range t.Scan(s.Prefix, s.key(top)) {
		for _, end := range slices.Backward(ends) {
			if seq := key.DescAt(0)<<8 | int64(end); seq <= top {
				return seq
			}
		}
	}
	return 0
}
