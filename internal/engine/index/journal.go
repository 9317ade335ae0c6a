package index

import "slices"

// longJournal is where a copy of the changes, which shares all that stays the same, becomes cheaper
// than noting each further one.
const longJournal = 4096

// A journal has what it takes to go back to the start of each [Index.Try] that is under way.
type journal struct {
	undos  []undo
	depth  int
	copied bool // the last undo is a copy, which covers all that has been set since
}

// An undo is what the changes held for a key before it was set, or else all that they held.
type undo struct {
	key     string
	value   []byte
	existed bool
	all     *changes
}

func (j *journal) begin() (start int) {
	j.depth, j.copied = j.depth+1, false
	return len(j.undos)
}

func (j *journal) end() {
	if j.depth--; j.depth == 0 {
		clear(j.undos)
		j.undos = j.undos[:0]
	}
}

// note follows a change to c.
func (j *journal) note(c *changes, u undo) {
	if j.depth == 0 || j.copied {
		return
	}
	j.undos = append(j.undos, u)
	if len(j.undos)%longJournal == 0 {
		j.undos, j.copied = append(j.undos, undo{all: c.Copy()}), true
	}
}

// rewind returns the changes as they were at a start.
func (j *journal) rewind(c *changes, start int) *changes {
	for _, u := range slices.Backward(j.undos[start:]) {
		switch {
		case u.all != nil:
			c = u.all
		case u.existed:
			c.Set(u.key, u.value)
		default:
			c.Delete(u.key)
		}
	}
	j.undos, j.copied = j.undos[:start], false
	return c
}
