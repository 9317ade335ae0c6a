package tamper_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// A breach sets a sound scene, and returns the one record that a rule must refuse for the cause.
type breach struct {
	name, cause string
	make        func(s *scene) body
}

type body = record.Body

// The cases of each rule are beside it, in internal/rules. These show that an audit of a sealed chain
// applies the rule of every kind.
func TestSealedBreachesAreRefusedAtTheirLine(t *testing.T) {
	t.Parallel()
	// The chain itself refuses a second genesis, and key.assume has nothing to refuse.
	kinds := map[string]bool{chain.Genesis{}.Kind(): true, record.Assume{}.Kind(): true}
	for _, b := range slices.Concat(shapeBreaches, ruleBreaches, spendBreaches, handBreaches, successionBreaches) {
		t.Run(b.name, func(t *testing.T) {
			s := newScene(t)
			entry := s.Seal(b.make(s))
			kinds[entry.Kind] = true
			report := s.audit(s.bytes())
			require.Equal(t, fault.BadChain, report.Error)
			assert.Equal(t, entry.Seq+1, report.Line, report.Message)
			assert.Contains(t, report.Message, b.cause)
		})
	}
	t.Run("every kind has one", func(t *testing.T) { assert.Subset(t, slices.Collect(maps.Keys(kinds)), kind.Names()) })
}

func only(b body) func(*scene) body { return func(*scene) body { return b } }

func raw(kind, json string) func(*scene) body { return only(testkit.Raw{Name: kind, JSON: json}) }

var (
	stranger = newKey("stranger")
	budgeted = terms(func(t *directive.Terms) { t.Budget = 10 })
	queued   = terms(func(t *directive.Terms) { t.Queue = "q" })
	oneMore  = record.Extension{Attempts: 1}
)

func pooled(c *record.Claim) { c.Hand = record.Confined }

func (s *scene) revokeSigner() *scene { return s.then(record.Revoke{KeyID: kid(s.Signer)}) }

func enroll(key []byte, role record.KeyRole, tenants ...string) body {
	return record.Enroll{Key: key, Name: "k", Role: role, Tenants: tenants}
}

func resigned(from, to string) func(*scene) body {
	return func(s *scene) body { return s.resigned(from, to) }
}

func spoiled(spoil func(*record.Directive)) func(*scene) body {
	return func(s *scene) body {
		d := s.Directive("a")
		spoil(d)
		return d
	}
}

func foreign(o *order, _ *fence.Proposal) { o.Audience = chain.Hash{1} }

func (s *scene) heartbeat(lease, used int64) body {
	return record.Heartbeat{Ref: s.ref(), LeaseUntilMS: s.Now + lease, UsedMS: used}
}

func (s *scene) lapse(cause record.Cause) body {
	return record.Lapse{Ref: s.ref(), Cause: cause, ClosedAtMS: s.Now}
}

func (s *scene) release() body { return record.Release{Ref: s.ref(), Reason: "unseen"} }

var shapeBreaches = []breach{
	{"unknown kind", "unknown to this version", raw("bestow", `{}`)},
	{"unknown member", "unknown object member", raw("config", `{"key":"lane.external","value":"1","x":1}`)},
	{"member in another case", "unknown object member", raw("config", `{"key":"lane.external","VALUE":"1"}`)},
	{"null member", "missing, null or empty", raw("config", `{"key":"lane.external","value":null}`)},
	{"missing member", "missing, null or empty", raw("config", `{"key":"lane.external"}`)},
	{"empty optional member", "missing, null or empty", raw("key.revoke", `{"kid":"k","reason":""}`)},
	{"member of the wrong type", "bad config record", raw("config", `{"key":"lane.external","value":1}`)},
}

var ruleBreaches = []breach{
	{"second init", "must be the init record", only(record.Init{Tenant: "acme"})},
	{"unknown setting", "no setting", only(record.Config{Key: "root", Value: "1"})},
	{"key in a second role", "has been a worker key", func(s *scene) body { return enroll(sig.Public(s.Worker), record.Signer) }},
	{"rotation back", "has been a log key", func(s *scene) body { return chain.Rotate{Key: s.rotate(stranger).first} }},
	{"log key revoked", "cannot be revoked", func(s *scene) body { return record.Revoke{KeyID: kid(s.LogKey)} }},
	{"wrong audience", "signed for the log", func(s *scene) body { return s.Directive("a", foreign) }},
	{"two holders", "is claimed", func(s *scene) body { return s.stage().hold().claim() }},
	{"time refunded", "ms are used", func(s *scene) body { return s.stage().hold().wait(second).heartbeat(second, 0) }},
	{"live lease lapsed", "no lease that has lapsed", func(s *scene) body { return s.stage().hold().lapse(record.Silence) }},
	{"ack after the lease", "is staged", func(s *scene) body { return s.stage().hold().wait(10 * second).ack() }},
	{"release after a say", "has begun", func(s *scene) body { return s.then(record.Say{Ref: s.stage().hold().ref()}).release() }},
	{"verdict on no run", "has no attempt 1", func(s *scene) body { return record.Judged{Ref: s.stage().ref(), Attempt: 1} }},
	{"nack after the lease", "is staged", func(s *scene) body { return s.stage().hold().wait(minute).nack(0) }},
	{"operator's ack when expired", "is expired", func(s *scene) body { return record.OperatorAck{Ref: s.stage().wait(day).ref()} }},
	{"cancel when acked", "is acked", func(s *scene) body { return record.Cancel{Ref: s.then(s.stage().hold().ack()).ref()} }},
	{"extend when acked", "is acked", func(s *scene) body { return s.then(s.stage().hold().ack()).extend(oneMore) }},
	{"statement for another run", "another run", func(s *scene) body {
		return s.stage().hold().signedAck(s.Worker, func(w *record.Statement) { w.Claim[0]++ })
	}},
	{"stop as delivered", "cannot be stopped", func(s *scene) body { return record.Stop{Ref: s.stage().hold().ref(), Cause: record.Delivered} }},
	{"empty torn write", "at least one byte", only(chain.Torn{})},
	{"negative loss", "negative count", only(record.Loss{HeadRecords: -1})},

	{"token with an unknown role", "the role is", only(record.Token{Role: "root"})},
	{"unknown token revoked", "no such live token", only(record.TokenRevoke{})},
	{"request that made the log", "come before it", only(record.Request{First: 1})},

	{"say with no run", "is staged", func(s *scene) body { return record.Say{Ref: s.stage().ref()} }},
	{"accept with no budget", "no limit", func(s *scene) body { return record.Accept{Ref: s.stage().hold().ref(), Amount: 1} }},
	{"attach with no run", "is staged", func(s *scene) body { return record.Attach{Ref: s.stage().ref(), Artifact: record.Artifact{Name: "a"}} }},
	{"notify without its verb", "does not grant", func(s *scene) body { return record.Notify{Ref: s.stage().hold().ref(), Text: "x"} }},
	{"review without its verb", "does not grant", func(s *scene) body { return record.Review{Ref: s.stage().hold().ref(), Text: "x"} }},
	{"escalate without its verb", "does not grant", func(s *scene) body { return record.Escalate{Ref: s.stage().hold().ref(), Text: "x"} }},
	{"output of a free hand", "a free hand's", func(s *scene) body { return record.Output{Ref: s.stage().hold().ref(), Attempt: 1} }},
	{"unknown document", "the document is", only(record.Doc{Tenant: "acme", Name: "diary"})},
	{"progress with no run", "is staged", func(s *scene) body { return record.Progress{Ref: s.stage().ref()} }},
	{"remember with no run", "is staged", func(s *scene) body { return record.Remember{Ref: s.stage().ref(), Shelf: "recall"} }},
	{"ruling on no request", "no request", only(record.Ruling{Request: 1})},
}
