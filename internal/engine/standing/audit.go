package standing

import (
	"crypto/ed25519"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/verify"
)

// audit goes on with the audit of a copy. The logs before it are read only if that starts from record 0.
func (r *round) audit(own *ownCopy, key ed25519.PublicKey, options verify.Options) (report *verify.Report, err error) {
	tables, err := index.OpenStepwise(r.logDir(own.index))
	if err != nil {
		return nil, err
	}
	defer tables.Close()
	if r.Progress != nil {
		options.Progress = func(done int64) { r.Progress(done, own.end) }
		defer r.Progress(1, 1)
	}
	var earlier []*ownCopy
	for i := range own.index {
		file, err := os.Open(filepath.Join(r.logDir(i), chain.ChainFile))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		earlier = append(earlier, &ownCopy{file: file, index: i, seen: r.memory.Logs[i]})
	}
	run := func() (*verify.Report, error) {
		options.Predecessors = nil
		for _, c := range earlier {
			options.Predecessors = append(options.Predecessors, io.NewSectionReader(c.file, 0, c.seen.Size))
		}
		return verify.Chain(keptChain{io.NewSectionReader(own.file, 0, own.end), own, tables}, key, options)
	}
	if report, err = run(); errors.Is(err, index.ErrDamaged) {
		tables.Reset()
		report, err = run()
	}
	// A fault before the link may be in the auditor's own copy of an earlier log.
	if report != nil && err != nil && report.Tip.Records <= lineage.FollowSeq {
		for _, c := range earlier {
			if !c.intact() {
				return nil, c.damaged()
			}
		}
	}
	return report, err
}

// A keptChain makes [verify.Chain] go on from the tables, and leave its progress in them.
type keptChain struct {
	*io.SectionReader
	own    *ownCopy
	tables *index.Index
}

func (k keptChain) Tables() *index.Index { return k.tables }

func (k keptChain) Holds(head chain.Head) bool {
	return head == k.own.seen.tip().Head() || head.Size <= k.own.seen.Size && holds(k.own.file, head)
}

// conclude notes the audit of a log, and says in its report what the round has not read again.
func (r *round) conclude(own *ownCopy, shown *Log, report *verify.Report, err error) error {
	if report == nil {
		return err
	}
	r.result.Report, r.result.Unsealed = *report, own.unsealed
	if err != nil {
		return r.keepIfContradicted(own, err)
	}
	result := &r.result
	if before := own.before; before > 0 {
		result.Checked = append(result.Checked, "that it goes on from the "+text.Count(before, "record")+" that this auditor had seen")
		if !own.compared {
			result.NotChecked = slices.Insert(result.NotChecked, 0, "whether "+shown.name+" still has those records intact: "+
				"only the first and the last were read again (an audit without --state reads all)")
		}
	}
	if own.unsealed > 0 {
		result.NotChecked = slices.Insert(result.NotChecked, 0, "the "+text.Count(own.unsealed, "byte")+" after the last seal")
	}
	return nil
}
