package outbox

import (
	"cmp"
	"crypto/sha256"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/irin/irin/internal/rules/table"
)

// Directives and runs are listed under their subject and under each folder that it is in.
const (
	bySubject     table.Name = "vj" // tenant, subject or folder: a set of seqs
	runsBySubject table.Name = "vk" // tenant, subject or folder: a set of claims' seqs
)

// maxSubjectDepth bounds what a directive costs to list. A query for a deeper subject reads its neighbours too.
const maxSubjectDepth = 16

// Subject returns the item's subject, as it was signed. Only tables with views have it.
func (it *Item) Subject() string { return cmp.Or(it.spelled, it.Path) }

// cleanSubject spells a path in one way. A subject that is not an absolute path may be no path at all, and only
// loses the slashes at its end.
func cleanSubject(subject string) string {
	if path.IsAbs(subject) {
		return path.Clean(subject)
	}
	return strings.TrimRight(subject, "/")
}

// subjectsOver returns up to limit of a subject's folders, outermost first, and then the subject itself.
func subjectsOver(subject string, limit int) (over []string) {
	clean := cleanSubject(subject)
	for i := 0; i < len(clean) && len(over) < limit; i++ {
		switch {
		case i == len(clean)-1:
			over = append(over, clean)
		case clean[i+1] == '/' && clean[i] != '/', i == 0 && clean[0] == '/':
			over = append(over, clean[:i+1])
		}
	}
	return over
}

// isUnder reports whether the item's subject is the one given, or is in that folder.
func (it *Item) isUnder(subject string) bool {
	return slices.Contains(subjectsOver(it.Subject(), math.MaxInt), cleanSubject(subject))
}

// subjectList keeps a short subject as it is, so that a batch with similar subjects touches few pages.
func subjectList(view table.Name, tenant, subject string) table.SeqSet {
	key := view.Key().Text(tenant)
	if len(subject) > sha256.Size {
		sum := sha256.Sum256([]byte(subject))
		return table.SeqSet{Prefix: append(key, math.MaxUint8).Bytes(sum[:16])}
	}
	return table.SeqSet{Prefix: append(append(key, byte(len(subject))), subject...)}
}

func (it *Item) listBySubject(t table.Tables, view table.Name, seq int64, present bool) {
	for _, subject := range subjectsOver(it.Subject(), maxSubjectDepth) {
		subjectList(view, it.Tenant, subject).Mark(t, seq, present)
	}
}

// ofSubject sifts a view by subject. directiveOf finds the directive that an entry of the view is about.
func (s *sifter) ofSubject(view table.Name, directiveOf func(seq int64) int64) sieve {
	over := subjectsOver(s.Subject, maxSubjectDepth)
	nearest := over[len(over)-1]
	list, exact := subjectList(view, s.Tenant, nearest), nearest == cleanSubject(s.Subject)
	return func(top int64) int64 {
		seq := list.Floor(s.t, top)
		if seq == top && !exact && !stored(s.t, directiveOf(seq)).isUnder(s.Subject) {
			return seq - 1
		}
		return seq
	}
}
