package service

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handle(client.PutEvidence, Cost{}, (*Local).putEvidence)              // it is streamed
	handle(client.GetEvidence, Cost{Base: 4 << 20}, (*Local).getEvidence) // so that only a few files are hashed at once
}

func (l *Local) evidence() blob.Store { return l.store.Blobs(blob.Evidence) }

func (l *Local) memories() blob.Store { return l.store.Blobs(blob.Memory) }

// putEvidence keeps a file for a record to name.
func (l *Local) putEvidence(_ context.Context, req client.Upload) (record.File, error) {
	if l.store.ChainOnly() {
		return record.File{}, store.ErrChainOnly
	}
	var (
		it      outbox.Item
		from    uploader
		refusal error         // of a run that can send nothing new
		known   []record.File // what that run has handed in
	)
	err := l.store.View(func(tx *store.Tx) (err error) {
		var run outbox.Run
		if it, run, err = findOwn(tx, req.Hold); err != nil || req.Handle == "" {
			return err
		}
		l.uploads.prune(tx)
		from, refusal, known = uploaderOf(&it, &run), nil, nil
		switch {
		case req.Artifact && !from.ended:
			return hands.MayAttach(it)
		case req.Artifact && awaitsOutput(&run): // It comes with the work so far.
			return it.RequireVerb(fence.Report)
		case !from.ended, awaitsOutput(&run):
			return nil
		}
		refusal = checkLive(&it, &run)
		_, account, err := describeRun(tx, &run)
		if account != nil {
			known = account.Files()
		}
		return err
	})
	if err != nil {
		return record.File{}, err
	}
	limit := runQuota
	switch {
	case refusal != nil:
		return matchKnownFile(known, req.Content, refusal)
	case from.ended:
		limit = lateQuota
	case req.Artifact:
		limit = workQuota
	}
	file, err := l.putWithinQuota(from, limit, l.evidence(), req.Content)
	if err == nil && l.store.token != nil {
		_, err = l.store.Blobs(blob.Uploads).Put(bytes.NewReader(uploadNote(it.Tenant, file)))
	}
	return file, err
}

func uploadNote(tenant string, file record.File) []byte {
	return fmt.Appendf(nil, "%s %s\n", tenant, file.SHA256)
}

// checkUploaded keeps a tenant's token to the files that were sent for its tenant. Tenants share the
// evidence folder and hashes are no secret, so one could otherwise name another's file and read it.
func (l *Local) checkUploaded(file record.File) error {
	if l.ownTenant() == "" {
		return nil
	}
	note := uploadNote(l.ownTenant(), file)
	err := l.store.Blobs(blob.Uploads).Check(record.File{SHA256: chain.Sum(note), Size: int64(len(note))})
	if fault.Is(err, fault.BadEvidence) {
		return file.Bad("is missing")
	}
	return err
}

// getEvidence opens a file that one of a directive's records names, checked against its hash.
func (l *Local) getEvidence(_ context.Context, req client.Download) (io.ReadCloser, error) {
	if req.LogID != (chain.Hash{}) {
		return l.getArchived(req)
	}
	err := l.store.View(func(tx *store.Tx) error {
		return cmp.Or(l.checkReadable(tx, req), evidence.CheckKept(tx, req.File.SHA256))
	})
	if err != nil {
		return nil, err
	}
	file, err := l.openEvidence(req.File)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// checkReadable refuses a file that the caller may not read.
func (l *Local) checkReadable(tx *store.Tx, req client.Download) error {
	if req.Step != 0 {
		return checkInput(tx, req)
	}
	if req == (client.Download{File: req.File}) && l.ownTenant() == "" {
		if f, ok := evidence.Find(tx, req.File.SHA256); !ok || f.File != req.File {
			return fault.Errorf(fault.NotFound, "no record names the file %s", req.File.SHA256)
		}
		return nil
	}
	it, own, err := findOwn(tx, client.Hold{Target: req.Target, Handle: req.Handle})
	if err != nil {
		return err
	}
	return checkNamed(tx, &it, &own, req.File)
}

// checkNamed refuses a file that none of a directive's records names, up to the caller's own run.
// The latest account comes first.
func checkNamed(tx *store.Tx, it *outbox.Item, own *outbox.Run, file record.File) error {
	found, visible := false, visibleTo(tx, it, own)
	err := tx.WalkBack(it.Last, func(seq int64, body record.Body) bool {
		named, ok := body.(record.Evidenced)
		found = ok && visible(seq, body) && slices.Contains(named.Files(), file)
		return !found
	})
	if err != nil || found {
		return err
	}
	return fault.Errorf(fault.NotFound, "no record of directive %s names the file %s", it.ID, file.SHA256)
}

func (l *Local) openEvidence(file record.File) (*os.File, error) {
	if l.store.ChainOnly() {
		content, err := l.store.AuditedEvidence(file)
		return content, l.orDropped(file, err)
	}
	content, err := l.evidence().Open(file)
	return content, l.orDropped(file, err)
}

// orDropped explains a missing file by its drop, if it has one. The caller must be allowed to know of the file.
func (l *Local) orDropped(file record.File, err error) error {
	if !fault.Is(err, fault.BadEvidence) {
		return err
	}
	return cmp.Or(l.store.View(func(tx *store.Tx) error { return evidence.CheckKept(tx, file.SHA256) }), err)
}

// checkEvidence refuses files that the caller may not name, or that are not there with their hash.
func (l *Local) checkEvidence(files ...record.File) error {
	for _, file := range files {
		if err := l.checkUploaded(file); err != nil {
			return err
		}
		if err := l.evidence().Check(file); err != nil {
			return l.orDropped(file, err)
		}
	}
	return nil
}
