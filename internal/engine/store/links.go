package store

import (
	"errors"
	"io"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
)

// checkLinks follows the links of a chain that something else has touched, up to the index's anchor.
// If they hold, every byte is as it was indexed. If not, the rebuild names the line.
func (r *round) checkLinks() error {
	from, touched := r.index.ChainTouched()
	if !touched {
		return nil
	}
	if from.Records < r.at.Records {
		fold := chain.Fold[struct{}]{From: from, Quick: true, Apply: func(e *chain.Entry, _ struct{}) error {
			if e.Offset-from.Size < MaxRoundBytes {
				return nil
			}
			r.index.ChainLinkedTo(e.Tip())
			r.Progress(e.Offset, r.at.Size)
			return errAgain
		}}
		tip, err := fold.Read(io.NewSectionReader(r.log, from.Size, r.at.Size-from.Size))
		if _, bad := errors.AsType[*chain.Error](err); bad || err == nil && tip.Hash != r.at.Hash {
			index.Damaged("the chain is not as it was indexed")
		}
		if err != nil {
			return err
		}
	}
	r.index.ChainChecked()
	return nil
}

// scrub checks one more line in each round of a process that has many. A file's times do not show an
// edit in the same instant as a commit, which a busy server makes likely.
func (r *round) scrub() {
	if r.rounds > 0 {
		r.scrubbed = (r.scrubbed + 1) % r.at.Records
		readLine(r.index, r.log, r.scrubbed)
	}
}
