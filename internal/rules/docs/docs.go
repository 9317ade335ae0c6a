// Package docs holds the rules for a tenant's versioned documents (docs.go), and for the texts that a
// hand asks the Librarian to remember, which the operator approves or rejects (librarian.go).
package docs

import (
	"cmp"
	"slices"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkDoc, applyDoc)
	kind.Define(checkProgress, hands.AsNote(applyProgress))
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
