package store

import (
	"errors"
	"io"
	"math"
	"os"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/clockrand"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// audited is a bare chain file, with the tables that an audit of it built. It has no folder, needs no
// lock and never changes.
type audited struct {
	chain  io.ReaderAt
	tables *index.Index
	tip    chain.Tip
	clock  clockrand.Source
}

// OpenAudited returns a read-only store over a chain that has been audited up to tip.
func OpenAudited(r io.ReaderAt, tables *index.Index, tip chain.Tip, options Options) (*Store, error) {
	s := new(Store)
	err := s.identify(io.NewSectionReader(r, 0, tip.Size), options)
	s.run = audited{r, tables, tip, s.Source}.run
	return s, err
}

// SetEvidence gives a store from [OpenAudited] a way to open the files that its chain names.
func (s *Store) SetEvidence(open func(record.File) (*os.File, error)) { s.openEvidence = open }

// AuditedEvidence opens an evidence file of a store from [OpenAudited].
func (s *Store) AuditedEvidence(file record.File) (*os.File, error) {
	if s.openEvidence == nil {
		return nil, fault.Errorf(fault.NotFound, "the chain holds only the hash of this file, %s", file.SHA256).
			WithHint("The file is in the store's evidence folder, under that name, and in what `irin chain bundle` makes.")
	}
	return s.openEvidence(file)
}

// ChainOnly reports whether the store is from [OpenAudited], and so has no keys and no blobs.
func (s *Store) ChainOnly() bool { return s.backend == nil }

// ErrChainOnly refuses what a bare chain file cannot do.
var ErrChainOnly = fault.Errorf(fault.Usage, "this needs a store, and --chain gives only a chain file to read").
	WithHint("Leave out --chain.")

func (a audited) run(jobs []*job) error {
	err := index.Catch(func() error {
		tx := &Tx{Index: a.tables, Now: a.clock.Now().UnixMilli(), tip: a.tip, chain: a.chain}
		outbox.RefreshViews(tx, tx.Now, math.MaxInt)
		for _, j := range jobs {
			if j.err = ErrChainOnly; !j.writes && !j.signs {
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
