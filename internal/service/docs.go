package service

import (
	"cmp"
	"context"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handle(client.ShowDoc, largest, (*Local).showDoc)
	handle(client.ListDocVersions, namePage, (*Local).listDocVersions)
	handleWrite(client.PutDoc, oneRow, againIfSucceeded((*Local).putDoc), (*Local).replayDoc)
}

// putProgress puts a hand's document in evidence.
func (l *Local) putProgress(hold client.Hold, text string) (record.File, error) {
	if err := fault.CheckText("the document", text, docs.MaxText); err != nil {
		return record.File{}, err
	}
	return l.putNote(hold, l.evidence(), text)
}

// putNote writes the file of a note, unless the hold is not live or may note no more.
func (l *Local) putNote(hold client.Hold, shelf blob.Store, text string) (record.File, error) {
	if l.store.ChainOnly() {
		return record.File{}, store.ErrChainOnly
	}
	var from uploader
	err := l.store.View(func(tx *store.Tx) error {
		it, err := findLive(tx, hold)
		from = uploaderOf(&it, &it.Run)
		l.uploads.prune(tx)
		return cmp.Or(err, hands.MayNote(it.Run))
	})
	if err != nil {
		return record.File{}, err
	}
	return l.putWithinQuota(from, workQuota, shelf, strings.NewReader(text))
}

// putDoc adds the operator's version of a document.
func (l *Local) putDoc(ctx context.Context, req client.PutDocRequest) (out client.Doc, err error) {
	if err := cmp.Or(docs.CheckName(req.Name), fault.CheckText("the document", req.Text, docs.MaxText)); err != nil {
		return out, err
	}
	if l.store.ChainOnly() {
		return out, store.ErrChainOnly
	}
	// This round also finishes any deletion of the same bytes, which must not take the new file.
	if err := l.store.View(func(*store.Tx) error { return nil }); err != nil {
		return out, err
	}
	file, err := l.evidence().Put(strings.NewReader(req.Text))
	if err != nil {
		return out, err
	}
	err = l.update(ctx, func(tx *store.Tx) error {
		tenant, err := l.tenant(tx, req.Scope)
		if err != nil {
			return err
		}
		if last, _ := docs.Find(tx, tenant, req.Name, docs.Latest(tx, tenant, req.Name)); last.File != file || evidence.DropOf(tx, file.SHA256) != nil {
			err = tx.Add(&record.Doc{File: file, Name: req.Name, Tenant: tenant})
		}
		out = describeVersion(tx, tenant, req.Name, docs.Latest(tx, tenant, req.Name))
		return err
	})
	return out, err
}

func (l *Local) replayDoc(tx *store.Tx, req client.PutDocRequest, _ access.Span) (client.Doc, error) {
	tenant, err := l.tenant(tx, req.Scope)
	return describeVersion(tx, tenant, req.Name, docs.Latest(tx, tenant, req.Name)), err
}

func describeVersion(tx *store.Tx, tenant, name string, number int64) client.Doc {
	v, ok := docs.Find(tx, tenant, name, number)
	if !ok {
		return client.Doc{Name: name}
	}
	return client.Doc{Name: name, Version: v.Number, AtMS: v.At, By: orNull(v.By), File: &v.File, Dropped: evidence.DropOf(tx, v.File.SHA256)}
}

// showDoc returns a document with its text, which is empty until it has a version, or all that is
// approved on a shelf.
func (l *Local) showDoc(_ context.Context, req client.DocRequest) (out client.Doc, err error) {
	if docs.CheckName(req.Name) != nil && !docs.IsShelf(req.Name) {
		return out, fault.Errorf(fault.OutOfRange, "the document is %+.80q, but must be plan, roadmap, progress, identity or recall",
			req.Name)
	}
	var approved []docs.Request
	err = l.store.View(func(tx *store.Tx) error {
		tenant, err := l.readerTenant(tx, req)
		if err != nil {
			return err
		}
		approved = docs.Shelved(tx, tenant, req.Name)
		out = describeVersion(tx, tenant, req.Name, cmp.Or(req.Version, docs.Latest(tx, tenant, req.Name)))
		if out.Version == 0 && req.Version != 0 {
			return fault.Errorf(fault.NotFound, "%s has no version %d", req.Name, req.Version).
				WithHint("`irin doc log %s` lists them.", req.Name)
		}
		if out.Dropped != nil {
			return fault.Errorf(fault.Dropped, "version %d of %s %s", out.Version, req.Name, evidence.Explain(out.Dropped)).
				WithHint("`irin doc log %s` lists the other versions, and `irin doc put` adds one.", req.Name)
		}
		return nil
	})
	if err != nil {
		return out, err
	}
	var text string
	if out.File != nil {
		text, err = l.readEvidence(*out.File)
	} else {
		text, err = l.readShelf(approved)
	}
	out.Text = &text
	return out, err
}

// readerTenant is the tenant of a hand's directive, whatever else its request names.
func (l *Local) readerTenant(tx *store.Tx, req client.DocRequest) (string, error) {
	if req.ID == "" && req.Handle == "" {
		return l.tenant(tx, req.Scope)
	}
	it, err := findLive(tx, client.Hold{Target: client.Target{Scope: req.Scope, ID: req.ID}, Handle: req.Handle})
	return it.Tenant, err
}

func (l *Local) readEvidence(file record.File) (string, error) {
	content, err := l.openEvidence(file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	text, err := io.ReadAll(content)
	return string(text), err
}

// listDocVersions returns a page of a document's versions, newest first.
func (l *Local) listDocVersions(_ context.Context, req client.DocLogRequest) (out client.List[client.Doc], err error) {
	before, err := numberCursor(req.Page, math.MaxInt64)
	if err = cmp.Or(err, docs.CheckName(req.Name)); err != nil {
		return out, err
	}
	err = l.listing(req.Scope, req.Page, func(tx *store.Tx, tenant string) error {
		var numbers []int64
		for n := min(before-1, docs.Latest(tx, tenant, req.Name)); n > 0 && len(numbers) <= req.Limit; n-- {
			numbers = append(numbers, n)
		}
		out, err = page(numbers, req.Limit,
			func(n int64) (client.Doc, error) { return describeVersion(tx, tenant, req.Name, n), nil },
			func(last client.Doc) string { return strconv.FormatInt(last.Version, 10) })
		return err
	})
	return out, err
}
