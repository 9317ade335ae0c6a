package table

import "slices"

// A SeqSet is a set of seqs under a prefix. Neighbours share an entry, so a set that has most of a
// chain's directives takes little more than a byte for each.
//
//	prefix, ↓(seq / 256) → the last byte of each seq, in order
type SeqSet struct{ Prefix Key }

// Mark adds a seq, or takes it out.
func (s SeqSet) Mark(t Tables, seq int64, present bool) {
	c := borrow()
	c.key = c.lend(s.Prefix).Desc(seq >> 8)
	ends, _ := t.Get(c.key)
	c.buffer = append(c.buffer[:0], ends...)
	switch i, found := slices.BinarySearch(ends, byte(seq)); {
	case found == present:
	case present:
		c.buffer = slices.Insert(c.buffer, i, byte(seq))
		t.Put(c.key, c.buffer)
	case len(ends) == 1:
		t.Delete(c.key)
	default:
		t.Put(c.key, slices.Delete(c.buffer, i, i+1))
	}
	codecs.Put(c)
}

// Floor returns the highest seq in the set that is not above top, or 0.
func (s SeqSet) Floor(t Tables, top int64) int64 {
	for key, ends := range t.Scan(s.Prefix, slices.Clip(s.Prefix).Desc(top>>8)) {
		for _, end := range slices.Backward(ends) {
			if seq := key.DescAt(0)<<8 | int64(end); seq <= top {
				return seq
			}
		}
	}
	return 0
}
