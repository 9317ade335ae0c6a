package backup

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
)

// follow opens what a source has past the backup's end, once it is clear that both have one history up to there.
func (f *folder) follow(source Source, log chain.Hash, keys bool) (*Part, error) {
	last, err := f.chainBytes(f.Tip.LastLine, f.Tip.Size)
	if err != nil {
		return nil, err
	}
	if line, whole := bytes.CutSuffix(last, []byte("\n")); !whole || chain.Sum(line) != f.Tip.Hash {
		return nil, fault.Errorf(fault.BadChain, "the backup in %s is damaged: its chain does not end as it did", f.dir).
			WithHint("Make a new backup in another folder.")
	}
	part, err := source.Chain(Want{Log: log, From: f.Tip.LastLine, AtLeast: f.Tip.Size, Keys: keys})
	if err != nil {
		return nil, err
	}
	if part.End < f.Tip.Size {
		err = f.refuseSmaller(source, log, part.End)
	} else {
		err = f.expect(part, last)
	}
	if err != nil {
		return nil, errors.Join(err, part.Close())
	}
	return part, nil
}

const keepBackup = "It may be the only copy of records that the store has lost, so keep it, and back up into a new folder."

// sealedEnd is enough of a commit's end to have its last link and its seal, which depend on all that is before.
const sealedEnd = 1 << 10

// refuseSmaller says why a chain of fewer bytes cannot follow the backup. If it has forked, it may have as many records.
func (f *folder) refuseSmaller(source Source, log chain.Hash, size int64) error {
	from := max(0, size-sealedEnd)
	own, err := f.chainBytes(from, size)
	if err != nil {
		return err
	}
	part, err := source.Chain(Want{Log: log, From: from, AtLeast: size})
	if err != nil {
		return err
	}
	defer part.Close()
	if err := f.expect(part, own); err != nil {
		return err
	}
	return fault.Errorf(fault.Conflict, "the backup in %s has %d records, and the store's chain is shorter", f.dir, f.Tip.Records).
		WithHint(keepBackup + " If the store was only cut short, `irin chain recover --from` takes them back.")
}

// expect refuses a part that does not begin with the backup's own bytes.
func (f *folder) expect(part *Part, own []byte) error {
	theirs, err := io.ReadAll(io.LimitReader(part, int64(len(own))))
	if err != nil || bytes.Equal(theirs, own) {
		return err
	}
	return fault.Errorf(fault.Conflict, "line %d of the backup in %s is not the store's: that has another history, or is damaged", f.Tip.Records, f.dir).
		WithHint(keepBackup + " If the store is only damaged, `irin chain recover --from` mends it.")
}

// chainBytes returns bytes of the backup's chain. Those that are missing are zero.
func (f *folder) chainBytes(from, to int64) ([]byte, error) {
	data := make([]byte, to-from)
	err := f.readChain(to, func(r *io.SectionReader) error {
		_, err := r.ReadAt(data, from)
		return err
	})
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return data, err
}
