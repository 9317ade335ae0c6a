// Package cosigned keeps the checkpoints that witnesses have cosigned, in one file of the store.
//
// They are not records: a record of a cosignature would need a cosignature in turn, and an idle log
// would never stop growing. Nothing trusts the file. Whoever reads it checks it against a policy.
package cosigned

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// maxBytes is the size at which the file is thinned out. It holds about 600 checkpoints with two Ed25519 cosignatures.
const maxBytes = 256 << 10

// Read returns the checkpoints that the store in dir keeps of its log, oldest first. After a loss, some
// may be of records that its chain no longer has.
func Read(dir, origin string) ([]verify.Checkpoint, error) {
	kept, err := ReadAll(dir)
	return Of(kept, origin), err
}

// Of leaves out the checkpoints of other logs, which a succession can leave behind in a backup or a race.
func Of(kept []verify.Checkpoint, origin string) []verify.Checkpoint {
	return slices.DeleteFunc(kept, func(c verify.Checkpoint) bool { return c.Origin != origin })
}

// ReadAll is [Read] for one who does not yet know which log the store has.
func ReadAll(dir string) ([]verify.Checkpoint, error) {
	path := filepath.Join(dir, store.CosignedFile)
	file, err := os.Open(path)
	if err != nil {
		return nil, durable.UnlessMissing(err)
	}
	defer file.Close()
	kept, err := verify.ReadCheckpoints(file)
	if err != nil && !fault.Is(err, fault.IO) {
		return nil, fault.Errorf(fault.BadCheckpoint, "%s is damaged: %v", path, err).
			WithHint("Restore it from a backup, or move it away and collect cosignatures again.")
	}
	return kept, err
}

// Keep adds a checkpoint that the caller has found to be of the store's chain.
func Keep(ctx context.Context, s *store.Store, c verify.Checkpoint) error {
	return s.ReplaceCosigned(ctx, func() ([]byte, error) {
		kept, err := Read(s.Dir, c.Origin)
		if err == nil {
			kept, err = add(kept, c)
		}
		return Join(thin(kept, maxBytes)), err
	})
}

// Join returns checkpoints as a file of them has them.
func Join(all []verify.Checkpoint) []byte {
	var file bytes.Buffer
	for _, c := range all {
		file.Write(c.Note)
	}
	return file.Bytes()
}

// add keeps each witness's first cosignature of each checkpoint, which dates its records best. Of the
// newest checkpoint it also keeps a copy with their last, which shows how fresh it is.
func add(kept []verify.Checkpoint, c verify.Checkpoint) (_ []verify.Checkpoint, err error) {
	same := func(a, b verify.Checkpoint) bool { return a.Size == b.Size && a.Root == b.Root }
	first := slices.IndexFunc(kept, func(k verify.Checkpoint) bool { return same(k, c) })
	if first < 0 {
		kept = append(kept, c)
		slices.SortStableFunc(kept, func(a, b verify.Checkpoint) int { return cmp.Compare(a.Size, b.Size) })
		if same(kept[len(kept)-1], c) {
			kept = slices.CompactFunc(kept, same)
		}
		return kept, nil
	}
	last := kept[len(kept)-1]
	if kept[first], err = kept[first].Merge(c); err != nil || !same(last, c) {
		return kept, err
	}
	fresh, err := c.Merge(last)
	return append(kept[:first+1], fresh), err
}

// thin drops checkpoints until the rest fit. Each time it leaves the gap that is smallest for its
// distance from the end, so recent records keep the closest times. The first and the last two stay.
func thin(kept []verify.Checkpoint, limit int) []verify.Checkpoint {
	for size := len(Join(kept)); size > limit && len(kept) > 3; {
		gap := func(i int) float64 {
			return float64(kept[i+1].Size-kept[i-1].Size) / float64(kept[len(kept)-1].Size-kept[i-1].Size+1)
		}
		least := 1
		for i := 2; i < len(kept)-2; i++ {
			if gap(i) < gap(least) {
				least = i
			}
		}
		size -= len(kept[least].Note)
		kept = slices.Delete(kept, least, least+1)
	}
	return kept
}
