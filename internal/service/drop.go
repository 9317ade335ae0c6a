package service

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handleWrite(client.DropEvidence, megabytes, (*Local).dropEvidence, (*Local).replayDrop)
	handleWrite(client.CollectEvidence, megabytes, (*Local).collectEvidence, replayCollection)
}

func hashPrefix(typed string, least int) (string, error) {
	prefix := strings.ToLower(typed)
	if len(prefix) < least || len(prefix) > 2*len(chain.Hash{}) || strings.Trim(prefix, "0123456789abcdef") != "" {
		return "", fault.Errorf(fault.OutOfRange, "the hash is %+.80q, but must be %d to 64 hex digits", typed, max(1, least)).
			WithHint("`irin evidence list --id ID` shows the hashes of a directive's files.")
	}
	return prefix, nil
}

// findFile returns the one file that a record names, and whose hash begins as typed.
func findFile(tx *store.Tx, typed string) (evidence.File, error) {
	prefix, err := hashPrefix(typed, client.MinHashPrefix)
	if err != nil {
		return evidence.File{}, err
	}
	var found []evidence.File
	for f := range evidence.From(tx, prefix) {
		if !strings.HasPrefix(f.SHA256.String(), prefix) {
			break
		}
		if found = append(found, f); len(found) > 1 {
			return f, fault.Errorf(fault.AmbiguousID, "%q begins both %s and %s", typed, found[0].SHA256, f.SHA256).WithHint("Give more of the hash.")
		}
	}
	if len(found) == 0 {
		return evidence.File{}, fault.Errorf(fault.NotFound, "no record names an evidence file whose hash begins with %s", prefix).
			WithHint("`irin evidence collect` deletes the files that no record names, and `irin librarian reject` a remembered text. " +
				"A closed log's files cannot be dropped, but only deleted by hand, which the audit of its folder then reports.")
	}
	return found[0], nil
}

// chooseFiles returns the files that a drop is about, each once.
func chooseFiles(tx *store.Tx, req client.DropRequest) (chosen []evidence.File, _ error) {
	for _, typed := range req.Hashes {
		f, err := findFile(tx, typed)
		switch foreign := req.Tenant != "" && !f.OnlyOf(tx, req.Tenant); {
		case err != nil:
			return nil, err
		case slices.Contains(chosen, f):
		case req.BeforeMS != 0 && (foreign || f.Dropped() == nil && !f.Outlived(tx, req.BeforeMS, tx.Now)):
		case foreign:
			return nil, fault.Errorf(fault.TenantMismatch, "the file %s is named by a directive of another tenant than %+.80q", f.SHA256, req.Tenant).
				WithHint("To drop it for all, leave out --tenant and IRIN_TENANT.")
		default:
			chosen = append(chosen, f)
		}
	}
	return chosen, nil
}

// dropEvidence records that files are given up. The store then deletes them.
func (l *Local) dropEvidence(ctx context.Context, req client.DropRequest) (out client.List[client.Evidence], err error) {
	if len(req.Hashes) == 0 || len(req.Hashes) > client.MaxPage {
		return out, fault.Errorf(fault.OutOfRange, "a drop names 1 to %d files", client.MaxPage)
	}
	if err := evidence.CheckReason(req.Reason); err != nil && !req.DryRun {
		return out, err
	}
	defer func() { l.noteArchived(out.Items) }()
	var files []evidence.File
	err = l.store.View(func(tx *store.Tx) (err error) {
		files, err = chooseFiles(tx, req)
		out = describeFiles(tx, files)
		return err
	})
	if err != nil || req.DryRun {
		return out, err
	}
	lost, err := l.findLost(files)
	if err != nil {
		return out, err
	}
	err = l.update(ctx, func(tx *store.Tx) (err error) {
		files, err := chooseFiles(tx, req)
		for _, f := range files {
			if err == nil && f.Dropped() == nil {
				err = tx.Add(&record.Drop{File: f.File, Lost: lost[f.SHA256], Reason: req.Reason})
			}
		}
		out = describeFiles(tx, files)
		return err
	})
	if err != nil {
		return out, err
	}
	var again []chain.Hash
	for _, f := range files {
		// Retention must not take a file from a run that is handing it in again.
		if f.Dropped() != nil && req.BeforeMS == 0 {
			again = append(again, f.SHA256)
		}
	}
	return out, l.checkDeleted(again...)
}

// noteArchived says where closed logs have the files too. Those logs take no record, and their audits need them.
func (l *Local) noteArchived(files []client.Evidence) {
	if l.store.ChainOnly() {
		return
	}
	closed, _ := os.ReadDir(filepath.Join(l.store.Dir, store.ArchiveDir))
	for _, log := range closed {
		name := filepath.Join(store.ArchiveDir, log.Name())
		for i := range files {
			if blob.Evidence.In(filepath.Join(l.store.Dir, name)).Has(files[i].SHA256) {
				files[i].Archived = append(files[i].Archived, name)
			}
		}
	}
}

// findLost returns the files that are missing or changed. It reads them, and so runs outside the lock.
func (l *Local) findLost(files []evidence.File) (map[chain.Hash]bool, error) {
	if l.store.ChainOnly() {
		return nil, store.ErrChainOnly
	}
	lost := map[chain.Hash]bool{}
	for _, f := range files {
		if f.Dropped() != nil {
			continue
		}
		// A file that cannot be read, as on a failing disk, can still be deleted.
		content, err := l.evidence().Open(f.File)
		if lost[f.SHA256] = fault.Is(err, fault.BadEvidence); err == nil {
			_ = content.Close()
		}
	}
	return lost, nil
}

func (l *Local) checkDeleted(again ...chain.Hash) error {
	if err := l.store.CheckDeleted(again...); err != nil {
		return fault.Errorf(fault.IO, "the chain has the record, but a file could not be deleted: %v", err).
			WithHint("Mend the cause. Every later command tries again, and repeating this one says when it is done.")
	}
	return nil
}

func describeFiles(tx *store.Tx, files []evidence.File) client.List[client.Evidence] {
	list := client.List[client.Evidence]{Items: make([]client.Evidence, len(files))}
	for i, f := range files {
		f, _ = evidence.Find(tx, f.SHA256)
		list.Items[i] = describeEvidence(tx, &f)
	}
	return list
}

func (*Local) replayDrop(tx *store.Tx, req client.DropRequest, _ access.Span) (client.List[client.Evidence], error) {
	files, err := chooseFiles(tx, req)
	return describeFiles(tx, files), err
}

// collectEvidence deletes what no record names. The output that killed supervisors left is named first.
func (l *Local) collectEvidence(_ context.Context, req client.CollectRequest) (client.Collected, error) {
	if l.store.ChainOnly() {
		return client.Collected{}, store.ErrChainOnly
	}
	if err := l.Admitted(); err != nil {
		return client.Collected{}, err
	}
	if !req.DryRun {
		l.recordOrphanedOutput()
	}
	collected, err := l.store.Collect(req.DryRun)
	return client.Collected(collected), err
}

// replayCollection is never reached: a collection notes no request, since a repeat does no harm.
func replayCollection(*Local, *store.Tx, client.CollectRequest, access.Span) (client.Collected, error) {
	return client.Collected{}, nil
}
