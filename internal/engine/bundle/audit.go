package bundle

import (
	"fmt"
	"io"
	"slices"

	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/verify"
)

// Predecessors returns the chains of the closed logs that lead up to the bundle's own, oldest first. The
// trusted key may have sealed any of them.
func (b *Bundle) Predecessors() (chains []io.Reader) {
	for _, l := range b.logs[:len(b.logs)-1] {
		chains = append(chains, l.reader())
	}
	return chains
}

// A Log is one of a bundle's chains, and the check of the files that it names.
type Log struct {
	Chain     *io.SectionReader
	CheckFile func(verify.File) error
}

// Logs returns the closed logs, oldest first, and then the bundle's own.
func (b *Bundle) Logs() (all []Log) {
	for _, l := range b.logs {
		all = append(all, Log{l.reader(), func(f verify.File) error { return b.check(l.dir, f) }})
	}
	return all
}

// Enclose gives an audit the bundle's own checkpoints. They must be of its chain, but only their cosignatures
// count for anything. If the audit passes, noteScope says so in its report.
func (b *Bundle) Enclose(o *verify.Options) (noteScope func(*verify.Report), _ error) {
	next, err := b.checkpoints(NextCheckpoint)
	if err == nil && o.Policy != nil {
		o.Enclosed, err = b.checkpoints(store.CosignedFile)
	}
	o.Enclosed = append(o.Enclosed, next...)
	return func(r *verify.Report) { noteWorth(r, o.Checkpoints, next) }, err
}

// Audit audits all of the bundle.
func (b *Bundle) Audit(a *audit.Audit) (*verify.Report, error) {
	o, logs := &a.Options, b.Logs()
	noteScope, err := b.Enclose(o)
	if err != nil {
		return nil, err
	}
	o.CheckFile = logs[len(logs)-1].CheckFile
	o.CheckEarlierFile = make([]func(verify.File) error, len(o.Predecessors)) // those came as bare chains
	for _, l := range logs[:len(logs)-1] {
		o.CheckEarlierFile = append(o.CheckEarlierFile, l.CheckFile)
	}
	if !o.Quick {
		o.Predecessors = append(o.Predecessors, b.Predecessors()...)
	}
	report, err := a.Chain(b.Chain(), b.Chain().Size())
	if err == nil {
		noteScope(report)
	}
	return report, err
}

// noteWorth says in the report what the bundle's own key and checkpoint are worth.
func noteWorth(r *verify.Report, own, next []verify.Checkpoint) {
	relied := "were not relied on"
	if r.Witnessed != nil && r.Witnessed.Records > 0 {
		relied = "only their cosignatures count"
	}
	r.NotChecked = append(r.NotChecked, "the bundle's own key and checkpoints prove nothing, since they came with the chain, and "+relied)
	r.Unpinned = r.Records
	for _, c := range next {
		r.Unpinned = r.Records - c.Size
		r.Checked = append(r.Checked, fmt.Sprintf("that the bundle's %s is of its first %d records, and so can be kept for the next audit", NextCheckpoint, c.Size))
		if slices.ContainsFunc(own, func(o verify.Checkpoint) bool { return o.Root == c.Root }) {
			r.NotChecked = append(r.NotChecked, "where your checkpoint is from: it equals the bundle's, and counts only if you had it before")
		}
	}
}
