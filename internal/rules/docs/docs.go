// Package docs holds the rules for a tenant's versioned documents, and for the texts that a
// hand asks the Librarian to remember, which the operator approves or rejects.
package docs

import (
	"cmp"
	"iter"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkDoc, applyDoc)
	kind.Define(checkProgress, hands.AsNote(applyProgress))
	kind.Define(CheckRemember, hands.AsNote(applyRemember))
	kind.Define(nil, applyRuling)
}

const (
	latest   table.Name = "dn" // tenant, name → how many versions
	versions table.Name = "dv" // tenant, name, number → Version
)

// Progress is the one document that a hand may write.
const Progress = "progress"

// MaxText is the most bytes that a document may have.
const MaxText = 1 << 20

// CheckName refuses a name that is no document's.
func CheckName(name string) error {
	if !slices.Contains([]string{"plan", "roadmap", Progress}, name) {
		return fault.Errorf(fault.OutOfRange, "the document is %+.80q, but must be plan, roadmap or progress", name)
	}
	return nil
}

// A Version is a document as somebody left it.
type Version struct {
	Number int64
	Seq    int64
	At     int64
	File   record.File
	By     directive.ID // zero for the operator
}

// Code implements [table.Value].
func (v *Version) Code(c *table.Codec) {
	c.Ints(&v.Number, &v.Seq, &v.At, &v.File.Size)
	c.Fixed(v.File.SHA256[:])
	c.Fixed(v.By[:])
}

// Latest returns how many versions a document has.
func Latest(t table.Tables, tenant, name string) int64 {
	return table.LoadInt(t, latest.Key().Text(tenant).Text(name))
}

// Find returns a version, counting from 1.
func Find(t table.Tables, tenant, name string, number int64) (v Version, ok bool) {
	ok = table.Load(t, versions.Key().Text(tenant).Text(name).Int(number), &v)
	return v, ok
}

func add(t table.Tables, step record.Step, tenant, name string, v Version) {
	v.Number, v.Seq, v.At = Latest(t, tenant, name)+1, step.Seq, step.At
	table.SaveInt(t, latest.Key().Text(tenant).Text(name), v.Number)
	table.Save(t, versions.Key().Text(tenant).Text(name).Int(v.Number), &v)
}

func checkSize(file record.File) error {
	if file.Size < 0 || file.Size > MaxText {
		return fault.Errorf(fault.TooLarge, "a document may have 1 MiB")
	}
	return nil
}

func checkDoc(d *record.Doc) error {
	return cmp.Or(fault.CheckName("tenant", d.Tenant), CheckName(d.Name), checkSize(d.File))
}

// applyDoc adds the operator's version.
func applyDoc(t table.Tables, step record.Step, d *record.Doc) error {
	add(t, step, d.Tenant, d.Name, Version{File: d.File})
	return settings.Admit(t, d.Tenant)
}

func checkProgress(p *record.Progress) error { return checkSize(p.File) }

// applyProgress adds a hand's version, for the tenant of its directive.
func applyProgress(t table.Tables, step record.Step, p *record.Progress, it *outbox.Item) error {
	add(t, step, it.Tenant, Progress, Version{File: p.File, By: it.ID})
	return nil
}

const (
	requests table.Name = "dr" // seq → Request
	byStatus table.Name = "ds" // tenant, status, seq
	shelves  table.Name = "da" // tenant, shelf, seq, while it is approved; a view
	texts    table.Name = "dt" // hash → the seq of the last request for it; a view
)

// MaxMemory is the most bytes that one remembered text may have.
const MaxMemory = 64 << 10

// IsShelf reports whether name is one of the two that only the Librarian adds to.
func IsShelf(name string) bool { return name == "identity" || name == "recall" }

// A Request is a hand's request that a text be remembered.
type Request record.Memory

// Code implements [table.Value].
func (r *Request) Code(c *table.Codec) {
	table.Texts(c, &r.Tenant, &r.Shelf, &r.Status)
	c.Ints(&r.Request, &r.AtMS)
	c.Fixed(r.Directive[:])
	c.Fixed(r.SHA256[:])
}

func (r *Request) statusKey() table.Key {
	return byStatus.Key().Text(r.Tenant).Text(r.Status).Int(r.Request)
}

func (r *Request) save(t table.Tables) {
	table.Save(t, requests.Key().Int(r.Request), r)
	t.Put(r.statusKey(), nil)
	if t.HasViews() {
		table.Mark(t, shelves.Key().Text(r.Tenant).Text(r.Shelf).Int(r.Request), r.Status == record.StatusApproved)
		table.SaveInt(t, texts.Key().Bytes(r.SHA256[:]), r.Request)
	}
}

// KeepsText reports whether the text with a hash is pending or approved, and whether any request names it.
func KeepsText(t table.Tables, hash chain.Hash) (kept, named bool) {
	r, named := FindRequest(t, table.LoadInt(t, texts.Key().Bytes(hash[:])))
	return named && r.Status != record.StatusRejected, named
}

// FindRequest returns the request that the record at seq made.
func FindRequest(t table.Tables, seq int64) (r Request, ok bool) {
	ok = table.Load(t, requests.Key().Int(seq), &r)
	return r, ok
}

// Requests yields a tenant's requests that have a status, oldest first, from a seq on.
func Requests(t table.Tables, tenant, status string, from int64) iter.Seq[Request] {
	return func(yield func(Request) bool) {
		start := Request{Tenant: tenant, Status: status, Request: from}
		for key := range t.Scan(byStatus.Key().Text(tenant).Text(status), start.statusKey()) {
			if r, _ := FindRequest(t, key.IntAt(0)); !yield(r) {
				return
			}
		}
	}
}

// Shelved returns what is approved on a tenant's shelf, oldest first.
func Shelved(t table.Tables, tenant, shelf string) (approved []Request) {
	for key := range t.Scan(shelves.Key().Text(tenant).Text(shelf), nil) {
		r, _ := FindRequest(t, key.IntAt(0))
		approved = append(approved, r)
	}
	return approved
}

// CheckRemember is the stateless rule of a request.
func CheckRemember(r *record.Remember) error {
	if !IsShelf(r.Shelf) {
		return fault.Errorf(fault.OutOfRange, "the shelf is %+.80q, but must be identity or recall", r.Shelf)
	}
	return nil
}

// applyRemember files a request under the tenant of the hand's directive.
func applyRemember(t table.Tables, step record.Step, r *record.Remember, it *outbox.Item) error {
	request := Request{
		Request: step.Seq, AtMS: step.At, Tenant: it.Tenant, Directive: it.ID,
		Shelf: r.Shelf, SHA256: r.SHA256, Status: record.StatusPending,
	}
	request.save(t)
	inbox.OpenAt(t, step, inbox.Item{Concern: record.ConcernRemember, Tenant: it.Tenant, Directive: it.Seq, Attempt: it.Run.Attempt})
	return nil
}

// applyRuling approves a pending request, or rejects one that is pending or approved.
func applyRuling(t table.Tables, _ record.Step, ruling *record.Ruling) error {
	r, ok := FindRequest(t, ruling.Request)
	switch {
	case !ok:
		return fault.Errorf(fault.NotFound, "there is no request %d", ruling.Request)
	case r.Status == record.StatusRejected || r.Status == record.StatusApproved && ruling.Approved:
		return fault.Errorf(fault.NotActionable, "request %d is %s", r.Request, r.Status)
	}
	inbox.Close(t, r.Request)
	t.Delete(r.statusKey())
	r.Status = record.StatusRejected
	if ruling.Approved {
		r.Status = record.StatusApproved
	}
	r.save(t)
	return nil
}
