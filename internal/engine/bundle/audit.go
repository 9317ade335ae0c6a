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

// Audit audits all of the bundle. Its own checkpoints must be of its chain, but only their cosignatures count for anything.
func (b *Bundle) Audit(a *audit.Audit) (*verify.Report, error) {
	next, err := b.checkpoints(NextCheckpoint)
	if err != nil {
		return nil, err
	}
	o := &a.Options
	if o.Policy != nil {
		if o.Enclosed, err = b.checkpoints(store.CosignedFile); err != nil {
			return nil, err
		}
	}
	o.Enclosed = append(o.Enclosed, next...)
	o.CheckFile = func(f verify.File) error { return b.check(".", f) }
	o.CheckEarlierFile = make([]func(verify.File) error, len(o.Predecessors)) // those came as bare chains
	for _, l := range b.logs[:len(b.logs)-1] {
		o.CheckEarlierFile = append(o.CheckEarlierFile, func(f verify.File) error { return b.check(l.dir, f) })
	}
	if !o.Quick {
		o.Predecessors = append(o.Predecessors, b.Predecessors()...)
	}
	report, err := a.Chain(b.Chain(), b.Chain().Size())
	if err == nil {
		noteScope(report, o.Checkpoints, next)
	}
	return report, err
}

// noteScope says in the report what the bundle's own key and checkpoint are worth.
func noteScope(r *verify.Report, own, next []verify.Checkpoint) {
	r.NotChecked = append(r.NotChecked, "the bundle's own key and checkpoints prove nothing, since they came with the chain, and were not relied on")
	for _, c := range next {
		r.Checked = append(r.Checked, fmt.Sprintf("that the bundle's %s is of its first %d records, and so can be kept for the next audit", NextCheckpoint, c.Size))
		if slices.ContainsFunc(own, func(o verify.Checkpoint) bool { return o.Root == c.Root }) {
			r.NotChecked = append(r.NotChecked, "where your checkpoint is from: it equals the bundle's, and counts only if you had it before")
		}
	}
}
