package recovery

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/audit"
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

// judge audits parts laid end to end, and cuts them back to their last sound commit.
func (r *recovery) judge(parts ...*io.SectionReader) (candidate, error) {
	c := candidate{parts: parts}
	check := audit.Audit{Key: r.own, Head: r.head}
	report, fault := check.Chain(c.reader(), 0)
	if report == nil {
		return c, fault
	}
	c.tip, c.fault = report.Tip, fault
	// Whoever forged a chain could forge its head too, so its key must be one that this store holds.
	// And anyone can name that key, so such a key must also have sealed what is kept.
	if !r.holds(c.tip.Key) || !r.holds(report.Sealer) {
		c.tip = chain.Tip{}
	}
	c.reachesHead = r.head != nil && c.tip.Records >= r.head.Records && report.Sealed
	left := c.tip.Size
	for i, part := range parts {
		parts[i] = io.NewSectionReader(part, 0, min(left, part.Size()))
		left -= parts[i].Size()
	}
	return c, nil
}

// withCopy returns the best chain that the found one and a copy give together. Each takes over where
// the other is damaged, at the line that links to the last sound one.
func (r *recovery) withCopy(found candidate, file *os.File) (candidate, error) {
	copied, err := whole(file)
	if err != nil {
		return found, err
	}
	best, err := r.alternate(found, copied, r.found)
	if err != nil || best.reachesHead {
		return best, err
	}
	// What was found may be sound and yet not the chain that was acknowledged.
	alone, err := r.alternate(candidate{}, copied, r.found)
	switch {
	case err != nil, alone.reachesHead:
		return alone, err
	case alone.tip.Records == 0:
		return best, api.Errorf(api.BadChain, "%s is not a sound copy of this store's chain", r.From).
			WithHint("`irin chain verify FILE --key KEY` says what is wrong with it.")
	}
	best.fromCopy = alone.tip.Head() == best.tip.Head()
	return best, nil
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
