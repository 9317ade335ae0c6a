package docs

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(func(c *record.CarriedDoc) error { return checkDoc(&c.Doc) }, lineage.AtStart(applyCarriedDoc))
	kind.Define(checkCarriedMemory, lineage.AtStart(applyCarriedMemory))
}

// Carry returns the records that give the next log each document's latest version, and all approved texts.
func Carry(t table.Tables) (carried []record.Body) {
	for key, count := range t.Scan(latest.Key(), nil) {
		tenant, name, _ := strings.Cut(string(key[len(latest):len(key)-1]), "\x00")
		v, _ := Find(t, tenant, name, table.DecodeInt(count))
		carried = append(carried, &record.CarriedDoc{Doc: record.Doc{File: v.File, Name: name, Tenant: tenant}, AtMS: v.At, Directive: v.By})
	}
	for _, r := range withStatus(t, record.StatusApproved) {
		carried = append(carried, &record.CarriedMemory{AtMS: r.AtMS, Directive: r.Directive, SHA256: r.SHA256, Shelf: r.Shelf, Tenant: r.Tenant})
	}
	return carried
}

// Blockers returns the requests that the operator has yet to rule on.
func Blockers(t table.Tables) []lineage.Blocker {
	pending := withStatus(t, record.StatusPending)
	if len(pending) == 0 {
		return nil
	}
	return []lineage.Blocker{{
		What:   text.Count(len(pending), "pending request") + " to the Librarian",
		Remedy: fmt.Sprintf("Rule on a request with `irin librarian approve %d --tenant %s`, or `reject`.", pending[0].Request, pending[0].Tenant),
	}}
}

// withStatus returns all tenants' requests that have a status, oldest first.
func withStatus(t table.Tables, status string) (found []Request) {
	for _, data := range t.Scan(requests.Key(), nil) {
		var r Request
		if table.Decode(data, &r); r.Status == status {
			found = append(found, r)
		}
	}
	return found
}

func applyCarriedDoc(t table.Tables, step record.Step, c *record.CarriedDoc) {
	step.At = c.AtMS
	add(t, step, c.Tenant, c.Name, Version{File: c.File, By: c.Directive})
}

func checkCarriedMemory(c *record.CarriedMemory) error {
	return cmp.Or(fault.CheckName("tenant", c.Tenant), CheckRemember(&record.Remember{Shelf: c.Shelf}))
}

func applyCarriedMemory(t table.Tables, step record.Step, c *record.CarriedMemory) {
	request := Request{
		Request: step.Seq, AtMS: c.AtMS, Tenant: c.Tenant, Directive: c.Directive,
		Shelf: c.Shelf, SHA256: c.SHA256, Status: record.StatusApproved,
	}
	request.save(t)
}
