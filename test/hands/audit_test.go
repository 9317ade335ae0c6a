package hands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// A forgery is a chain sealed with the right key, of which only the last record breaks a rule.
type forgery struct {
	*testkit.Forge
	staged int
}

type body = record.Body

// stage seals a directive with the verb read, a budget of 10, and the queue if one is named.
func (f *forgery) stage(queue string) directive.ID {
	f.staged++
	d := f.Directive(fmt.Sprint(f.staged), func(o *directive.Order, p *fence.Proposal) {
		o.Terms.Queue, o.Terms.Budget, p.Scope.AllowedActions = queue, 10, []fence.Action{fence.Read}
	})
	f.Seal(d)
	return d.Order.ID
}

func (f *forgery) claim(id directive.ID, hand record.Hand) body {
	return record.Claim{Ref: f.Ref(id), Accepted: 5, Attempt: 1, Hand: hand, Worker: "w", LeaseUntilMS: f.Now + 1000}
}

// running returns the reference of a live run that has accepted 5.
func (f *forgery) running(queue string, hand record.Hand) record.Ref {
	id := f.stage(queue)
	f.Seal(f.claim(id, hand))
	return f.Ref(id)
}

func (f *forgery) live() record.Ref { return f.running("", record.Confined) }

func (f *forgery) oneSlot() *forgery {
	f.Seal(record.Config{Key: "lane.external", Value: "1"})
	return f
}

func TestASealedBreachOfAHandsRuleFailsTheAudit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cause string
		make  func(f *forgery) body
	}{
		"notify without the verb":   {`grant "notify"`, func(f *forgery) body { return record.Notify{Ref: f.live(), Text: "x"} }},
		"review without the verb":   {`grant "review"`, func(f *forgery) body { return record.Review{Ref: f.live(), Text: "x"} }},
		"escalate without the verb": {`grant "escalate"`, func(f *forgery) body { return record.Escalate{Ref: f.live(), Text: "x"} }},
		"attach without the verb": {`grant "report"`, func(f *forgery) body {
			file, err := blob.Evidence.In(f.Dir).Put(strings.NewReader("x"))
			require.NoError(f.T, err)
			return record.Attach{Ref: f.live(), Artifact: record.Artifact{Name: "a", File: file}}
		}},
		"say with no run": {"is staged", func(f *forgery) body { return record.Say{Ref: f.Ref(f.stage(""))} }},
		"say after the lease": {"is staged", func(f *forgery) body {
			ref := f.live()
			f.Now += 1000
			return record.Say{Ref: ref}
		}},
		"spending past the accepted": {"past the 5 accepted", func(f *forgery) body { return record.Say{Ref: f.live(), Spent: 6} }},
		"accepting past the budget":  {"past the budget", func(f *forgery) body { return record.Accept{Ref: f.live(), Amount: 6} }},
		"a free hand's output": {"free hand's", func(f *forgery) body {
			return record.Output{Ref: f.running("", record.Free), Attempt: 1}
		}},
		"output twice": {"output already", func(f *forgery) body {
			ref := f.live()
			f.Seal(record.Output{Ref: ref, Attempt: 1})
			return record.Output{Ref: f.Ref(ref.ID), Attempt: 1}
		}},
		"a document for a shelf": {"must be plan", func(*forgery) body { return record.Doc{Name: "recall", Tenant: "acme"} }},
		"a ruling on nothing":    {"no request", func(*forgery) body { return record.Ruling{Approved: true, Request: 1} }},
		"approving the rejected": {"is rejected", func(f *forgery) body {
			request := f.Seal(record.Remember{Ref: f.live(), Shelf: "recall"}).Seq
			f.Seal(record.Ruling{Request: request})
			return record.Ruling{Approved: true, Request: request}
		}},
		"a full lane": {"slots of the lane", func(f *forgery) body {
			f.oneSlot().live()
			return f.claim(f.stage(""), record.Unconfined)
		}},
		"a queue's slot between steps": {"slots of the lane", func(f *forgery) body {
			first := f.oneSlot().running("q", record.Confined)
			f.stage("q")
			f.Seal(record.Ack{Ref: first})
			return f.claim(f.stage(""), record.Confined)
		}},
		"two steps at once": {"earlier step", func(f *forgery) body {
			f.running("q", record.Confined)
			return f.claim(f.stage("q"), record.Confined)
		}},
		"a step past a returned one": {"earlier step", func(f *forgery) body {
			f.Seal(record.Stop{Ref: f.running("q", record.Confined), Cause: record.Budget, Spent: 6, Reason: "why"})
			return f.claim(f.stage("q"), record.Confined)
		}},
		"a free hand on a step": {"only pool hands", func(f *forgery) body { return f.claim(f.stage("q"), record.Free) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := testkit.NewStore(t)
			f := &forgery{Forge: testkit.NewForge(t, sh.Dir)}
			line := f.Seal(c.make(f)).Seq + 1
			audit := sh.Run("chain", "verify")
			require.Equal(t, 6, audit.Status, audit.Stderr)
			assert.Regexp(t, fmt.Sprintf(`line %d\b`, line), audit.Stderr)
			assert.Contains(t, audit.Stderr, c.cause)
		})
	}
}
