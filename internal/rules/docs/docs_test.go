package docs_test

import (
	"slices"
	"testing"

	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

var (
	refused  = ruletest.Refused
	accepted = ruletest.Accepted
	only     = ruletest.Only
)

func doc(name string, size int64) record.Doc {
	return record.Doc{Tenant: "acme", Name: name, File: record.File{Size: size}}
}

func TestDocuments(t *testing.T) {
	ruletest.Run(t,
		accepted("the largest", only(doc("plan", docs.MaxText)), func(s *scene) {
			v, _ := docs.Find(s, "acme", "plan", 1)
			s.Equal(docs.Version{Number: 1, Seq: s.Seq, At: s.Now, File: record.File{Size: 1 << 20}}, v)
			s.Zero(docs.Latest(s, "globex", "plan"))
		}),
		refused("a larger one", fault.TooLarge, "1 MiB", only(doc("plan", docs.MaxText+1))),
		refused("another name", fault.OutOfRange, "the document is", only(doc("diary", 1))),
		refused("no tenant", fault.OutOfRange, "the tenant is", only(record.Doc{Name: "plan"})),
		refused("not the canary", fault.SingleTenant, "canary", func(s *scene) body { s.Set("canary_tenant", "c"); return doc("plan", 1) }),

		accepted("a hand's progress", func(s *scene) body { return record.Progress{Ref: s.Then(doc("progress", 1)).Stage().Hold().Ref()} }, func(s *scene) {
			v, _ := docs.Find(s, "acme", "progress", 2)
			s.Equal(docs.Version{Number: 2, Seq: s.Seq, At: s.Now, By: s.ID}, v)
		}),
		refused("progress with no run", fault.NotActionable, "is staged", func(s *scene) body { return record.Progress{Ref: s.Stage().Ref()} }),
		refused("progress too large", fault.TooLarge, "1 MiB", only(record.Progress{File: record.File{Size: docs.MaxText + 1}})),
	)
}

// ruled returns a setup that rules on one request, once for each answer.
func ruled(answers ...bool) ruletest.Setup {
	return func(s *scene) body {
		var next body = record.Remember{Ref: s.Stage().Hold().Ref(), Shelf: "recall"}
		request := s.Seq + 1
		for _, approved := range answers {
			s.Then(next)
			next = record.Ruling{Request: request, Approved: approved}
		}
		return next
	}
}

func is(status string) func(*scene) {
	return func(s *scene) {
		for _, other := range []string{record.StatusPending, record.StatusApproved, record.StatusRejected} {
			s.Equal(other == status, len(slices.Collect(docs.Requests(s, "acme", other, 0))) == 1, other)
		}
		s.Equal(s.HasViews() && status == record.StatusApproved, len(docs.Shelved(s, "acme", "recall")) == 1)
	}
}

func TestLibrarian(t *testing.T) {
	ruletest.Run(t,
		accepted("asked", ruled(), is(record.StatusPending)),
		accepted("approved", ruled(true), is(record.StatusApproved)),
		accepted("rejected", ruled(false), is(record.StatusRejected)),
		accepted("withdrawn", ruled(true, false), is(record.StatusRejected)),
		refused("approved twice", fault.NotActionable, "is approved", ruled(true, true)),
		refused("approved when rejected", fault.NotActionable, "is rejected", ruled(false, true)),
		refused("no request", fault.NotFound, "no request", only(record.Ruling{Request: 1})),
		refused("another shelf", fault.OutOfRange, "the shelf is", only(record.Remember{Shelf: "plan"})),
	)
}
