package evidence_test

import (
	"slices"
	"testing"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

var (
	file = record.File{SHA256: chain.Sum([]byte("secret")), Size: 6}
	plan = record.Doc{Tenant: "acme", Name: "plan", File: file}
	drop = record.Drop{File: file, Reason: "leaked"}
)

// after returns a setup that adds all of the records but the last, which is the one to test.
func after(bodies ...body) ruletest.Setup {
	return func(s *scene) body {
		s.Then(bodies[:len(bodies)-1]...)
		return bodies[len(bodies)-1]
	}
}

func isDropped(want bool) func(*scene) {
	return func(s *scene) {
		s.Equal(want, fault.Is(evidence.CheckKept(s, file.SHA256), fault.Dropped))
		s.Equal(want && s.HasViews(), slices.Contains(evidence.ToDelete(s), evidence.Doomed{Hash: file.SHA256}))
	}
}

func TestDrop(t *testing.T) {
	restore, longer := record.Restore{File: file}, record.File{SHA256: file.SHA256, Size: 7}
	ruletest.Run(t,
		ruletest.Accepted("a document", after(plan, drop), isDropped(true), func(s *scene) {
			s.Equal(&record.Dropped{File: file, Reason: "leaked", Seq: s.Seq, AtMS: s.Now}, evidence.DropOf(s, file.SHA256))
		}),
		ruletest.Accepted("an artifact", func(s *scene) body {
			s.Then(s.Stage().Hold().Ack(record.Artifact{Name: "a", File: file}))
			return drop
		}, isDropped(true)),
		ruletest.Refused("what no record names", fault.NotFound, "no record names", after(drop)),
		ruletest.Refused("with another size", fault.NotFound, "that size", after(plan, record.Drop{File: longer, Reason: "x"})),
		ruletest.Refused("twice", fault.NotActionable, "already", after(plan, drop, drop)),
		ruletest.Refused("for no reason", fault.OutOfRange, "blank", after(plan, record.Drop{File: file, Reason: " "})),
		ruletest.Refused("for a long one", fault.TooLarge, "256", after(plan, record.Drop{File: file, Reason: ruletest.Text(257)})),

		ruletest.Accepted("named again", after(plan, drop, plan), isDropped(true)),
		ruletest.Accepted("restored", after(plan, drop, restore), isDropped(false)),
		ruletest.Accepted("restored, and dropped again", after(plan, drop, restore, drop), isDropped(true)),
		ruletest.Refused("restoring what is kept", fault.NotActionable, "not dropped", after(plan, restore)),
		ruletest.Refused("restoring another size", fault.NotActionable, "another size", after(plan, drop, record.Restore{File: longer})),
	)
}
