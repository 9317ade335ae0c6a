package record

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
)

// A Filter says which directives a claim passes over. The zero Filter passes over none.
type Filter struct {
	Within    []string // absolute folders
	Workspace bool
	Skip      []directive.ID
}

// A Candidate is what a [Filter] needs to know of a directive.
type Candidate struct {
	ID       directive.ID
	Path     string // its subject, cleaned, if that is an absolute path
	Editable bool   // it grants read and report
}

// CandidateOf returns what a filter needs to know of an order.
func CandidateOf(order *directive.Envelope) Candidate {
	c := Candidate{ID: order.ID, Editable: order.Allows(fence.Read) && order.Allows(fence.Report)}
	if order.Scope != nil && path.IsAbs(order.Scope.Subject) {
		c.Path = path.Clean(order.Scope.Subject)
	}
	return c
}

// Objection says why the filter passes a directive over, or returns "" if it does not.
func (f Filter) Objection(c Candidate) string {
	inside := func(dir string) bool {
		return strings.HasPrefix(c.Path+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
	}
	switch {
	case c.Path != "" && len(f.Within) > 0 && !slices.ContainsFunc(f.Within, inside):
		return fmt.Sprintf("its subject %.200q is outside %.200q", c.Path, f.Within)
	case f.Workspace && !c.Editable:
		return "a workspace needs the verbs read and report"
	case slices.Contains(f.Skip, c.ID):
		return "this worker has found that it cannot run it"
	}
	return ""
}
