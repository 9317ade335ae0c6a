package store

import (
	"errors"
	"io"
	"math"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
)

// frozen is the state of a bare chain file.
type frozen struct {
	chain  io.ReaderAt
	tables *index.Index
	tip    chain.Tip
}

// Freeze returns a store that can only be read, over a chain and the tables that an audit of it left.
func Freeze(r io.ReaderAt, tables *index.Index, tip chain.Tip, options Options) (*Store, error) {
	id, err := ReadIdentity(io.NewSectionReader(r, 0, tip.Size))
	if err != nil {
		return nil, err
	}
	world, err := NewWorld(id.Test, options)
	return &Store{Identity: id, World: world, frozen: &frozen{chain: r, tables: tables, tip: tip}}, err
}

// Frozen reports whether the store is a bare chain file, which has no folder and never changes.
func (s *Store) Frozen() bool { return s.frozen != nil }

// ErrFrozen refuses what a bare chain file cannot do.
var ErrFrozen = fault.Errorf(fault.Usage, "this needs a store, and --chain gives only a chain file to read").
	WithHint("Leave out --chain.")

func (s *Store) serveFrozen(jobs []*job) error {
	err := index.Catch(func() error {
		tx := &Tx{Index: s.frozen.tables, Now: s.Now().UnixMilli(), tip: s.frozen.tip, chain: s.frozen.chain, checked: checked{}}
		outbox.RefreshViews(tx, tx.Now, math.MaxInt)
		for _, j := range jobs {
			if j.err = ErrFrozen; !j.writes {
				j.err = j.run(tx)
			}
		}
		return nil
	})
	if errors.Is(err, index.ErrDamaged) {
		return &chain.Error{Err: errors.New("the chain file changed after it was verified")}
	}
	return err
}
