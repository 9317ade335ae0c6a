package recovery

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// A candidate is a sound chain made of parts of files.
type candidate struct {
	parts       []*io.SectionReader
	tip         chain.Tip
	fault       error // why it ends there
	reachesHead bool
	fromCopy    bool  // the copy agrees with it
	intact      int64 // how much of the chain that was found it begins with
}

func (c candidate) reader() io.Reader {
	readers := make([]io.Reader, len(c.parts))
	for i, part := range c.parts {
		readers[i] = section(part, 0)
	}
	return io.MultiReader(readers...)
}

func whole(file *os.File) (*io.SectionReader, error) {
	size, err := file.Seek(0, io.SeekEnd)
	return io.NewSectionReader(file, 0, size), err
}

func section(r *io.SectionReader, from int64) *io.SectionReader {
	return io.NewSectionReader(r, from, r.Size()-from)
}

// judge audits parts laid end to end against the store's head, and cuts them back to their last sound commit.
func (r *recovery) judge(parts ...*io.SectionReader) (candidate, error) {
	return r.judgeAgainst(r.head, parts...)
}

func (r *recovery) judgeAgainst(head *chain.Head, parts ...*io.SectionReader) (candidate, error) {
	c := candidate{parts: parts}
	report, fault := verify.Chain(c.reader(), r.own, verify.Options{Head: head})
	if report == nil {
		return c, fault
	}
	c.tip, c.fault = report.Tip, fault
	// Whoever forged a chain could forge its head too, so its key must be one that this store holds.
	// And anyone can name that key, so such a key must also have sealed what is kept.
	for _, key := range []ed25519.PublicKey{report.Tip.Key, report.Sealer} {
		switch held, err := r.holds(key); {
		case err != nil:
			return c, err
		case !held && report.Sealed: // the store's own key handed the log on, so the chain is not at fault
			return c, keyring.StaleKeys(r.dir, key)
		case !held:
			c.tip = chain.Tip{}
		}
	}
	c.reachesHead = head != nil && c.tip.Records >= head.Records && report.Sealed
	left := c.tip.Size
	for i, part := range parts {
		parts[i] = io.NewSectionReader(part, 0, min(left, part.Size()))
		left -= parts[i].Size()
	}
	return c, nil
}

// withCopy returns the best chain that the found one and a copy give together, and what is wrong
// with the copy if it is longer than that.
func (r *recovery) withCopy(found candidate, file *os.File) (best candidate, copyFault string, err error) {
	copied, err := whole(file)
	if err != nil {
		return found, "", err
	}
	if best, err = r.splice(found, copied); err != nil {
		return best, "", err
	}
	alone, err := r.judgeAgainst(nil, copied)
	if err != nil {
		return best, "", err
	}
	// A copy that is damaged from its first line may still have had what was missing.
	if alone.tip.Records == 0 && best.tip.Records == found.tip.Records {
		return best, "", fault.Errorf(fault.BadChain, "%s is not a sound copy of this store's chain: %v", r.From, cmp.Or(alone.fault, errForeignKey)).
			WithHint("Check that it is a chain.jsonl of this log, copied byte for byte.")
	}
	line, err := parting(best, alone)
	if err != nil {
		return best, "", err
	}
	if line == 0 && r.head != nil && best.tip.Records < r.head.Records && r.head.Records <= alone.tip.Records {
		line = r.head.Records // the copy has that line, and it is not the one that the head notes
	}
	if line > 0 {
		return best, "", fault.Errorf(fault.BadChain, "%s is of another history: it is sound, but its line %d is not this store's", r.From, line).
			WithHint("Two histories cannot be merged; keep both. Restore the one to go on from, and run `irin chain recover --accept-loss` on it.")
	}
	if copied.Size() > best.tip.Size && alone.fault != nil {
		copyFault = alone.fault.Error()
	}
	return best, copyFault, nil
}

// splice lets each chain take over where the other is damaged, at the line that links to the last sound one.
func (r *recovery) splice(found candidate, copied *io.SectionReader) (candidate, error) {
	best, err := r.alternate(found, copied, r.found)
	if err != nil || best.reachesHead {
		return best, err
	}
	// What was found may be sound and yet not the chain that was acknowledged.
	other, err := r.alternate(candidate{}, copied, r.found)
	if err != nil || other.reachesHead {
		return other, err
	}
	best.fromCopy = other.tip.Records > 0 && other.tip.Head() == best.tip.Head()
	return best, nil
}

// parting returns the first line in which two chains differ, or 0 if one begins with the other.
func parting(a, b candidate) (int64, error) {
	first, second := bufio.NewReaderSize(a.reader(), chain.MaxLine+1), bufio.NewReaderSize(b.reader(), chain.MaxLine+1)
	for seq := range min(a.tip.Records, b.tip.Records) {
		one, firstErr := first.ReadSlice('\n')
		other, secondErr := second.ReadSlice('\n')
		if err := cmp.Or(firstErr, secondErr); err != nil || !bytes.Equal(one, other) {
			return seq + 1, err
		}
	}
	return 0, nil
}

func (r *recovery) alternate(c candidate, source, other *io.SectionReader) (candidate, error) {
	for {
		offset, ok, err := successor(source, c.tip)
		if err != nil || !ok {
			return c, err
		}
		longer, err := r.judge(append(slices.Clone(c.parts), section(source, offset))...)
		if err != nil || longer.tip.Records <= c.tip.Records {
			return c, err
		}
		longer.intact = c.intact
		c, source, other = longer, other, source
	}
}

// successor finds the line that follows tip.
func successor(r *io.SectionReader, tip chain.Tip) (offset int64, ok bool, err error) {
	if tip.Records == 0 {
		return 0, true, nil
	}
	link := fmt.Appendf(nil, `"prev":"%s","seq":%d`, tip.Hash, tip.Records)
	lines := bufio.NewReaderSize(section(r, 0), chain.MaxLine+1)
	for {
		line, err := lines.ReadSlice('\n')
		switch {
		case bytes.Contains(line, link):
			// Damage may have taken the LF before it, and no text within a line looks like this.
			return offset + int64(max(0, bytes.LastIndex(line, []byte(`{"at":`)))), true, nil
		case errors.Is(err, io.EOF):
			return 0, false, nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return 0, false, err
		}
		offset += int64(len(line))
	}
}
