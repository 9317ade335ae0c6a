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
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// A candidate is a sound chain, made of parts of the original and the copy, that may become the store's.
type candidate struct {
	parts       []*io.SectionReader
	tip         chain.Tip
	err         error // what the audit found wrong after tip, if anything
	reachesHead bool  // it has every acknowledged record
	fromCopy    bool  // the copy agrees with it
	intact      int64 // how many bytes of the original it begins with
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

// audit joins the parts, checks them against head if that is not nil, and cuts them back to their last sound commit.
func (r *recovery) audit(head *chain.Head, parts ...*io.SectionReader) (candidate, error) {
	c := candidate{parts: parts}
	report, err := verify.Chain(c.reader(), r.ownKey, verify.Options{Head: head})
	if report == nil {
		return c, err
	}
	c.tip, c.err = report.Tip, err
	// A forger could forge the head too, so the chain's log key must be one that this store holds.
	// Anyone can name that key in a record, so a key that the store holds must also have made the last seal.
	for _, key := range []ed25519.PublicKey{report.Tip.Key, report.Sealer} {
		if key.Equal(r.ownKey) {
			continue
		}
		switch _, err := keyring.HeldLogKey(r.dir, key); {
		case err == nil:
		case !errors.Is(err, keyring.ErrKeyNotHeld):
			return c, err
		case report.Sealed: // the store's own key handed the log on, so the chain is not at fault
			return c, keyring.StaleKeys(r.dir, key)
		default:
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
	alone, err := r.audit(nil, copied)
	if err != nil {
		return best, "", err
	}
	// A copy that is damaged from its first line may still have had what was missing.
	if alone.tip.Records == 0 && best.tip.Records == found.tip.Records {
		return best, "", fault.Errorf(fault.BadChain, "%s is not a sound copy of this store's chain: %v", r.From, cmp.Or(alone.err, errForeignKey)).
			WithHint("Check that it is a chain.jsonl of this log, copied byte for byte.")
	}
	line, _, err := audit.FirstDifference(best.reader(), alone.reader())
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
	if copied.Size() > best.tip.Size && alone.err != nil {
		copyFault = alone.err.Error()
	}
	return best, copyFault, nil
}

// splice lets each chain take over where the other is damaged, at the line that links to the last sound one.
func (r *recovery) splice(found candidate, copied *io.SectionReader) (candidate, error) {
	best, err := r.alternate(found, copied, r.original)
	if err != nil || best.reachesHead {
		return best, err
	}
	// The original may be sound and yet not be the chain that was acknowledged, so try from the copy's start.
	other, err := r.alternate(candidate{}, copied, r.original)
	if err != nil || other.reachesHead {
		return other, err
	}
	best.fromCopy = other.tip.Records > 0 && other.tip.Head() == best.tip.Head()
	return best, nil
}

// alternate extends c from source, then from other, and so on in turns until one adds nothing.
func (r *recovery) alternate(c candidate, source, other *io.SectionReader) (candidate, error) {
	for {
		offset, ok, err := successor(source, c.tip)
		if err != nil || !ok {
			return c, err
		}
		longer, err := r.audit(r.head, append(slices.Clone(c.parts), section(source, offset))...)
		if err != nil || longer.tip.Records <= c.tip.Records {
			return c, err
		}
		longer.intact = c.intact
		c, source, other = longer, other, source
	}
}

// successor returns the offset in r of the line that links to tip.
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
			// Damage may have taken the LF before the line, so look for how every line begins.
			return offset + int64(max(0, bytes.LastIndex(line, []byte(`{"at":`)))), true, nil
		case errors.Is(err, io.EOF):
			return 0, false, nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return 0, false, err
		}
		offset += int64(len(line))
	}
}
