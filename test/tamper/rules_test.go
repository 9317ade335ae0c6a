package tamper_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// A breach sets a sound scene, and returns the one record that a rule must refuse for the cause.
type breach struct {
	name, cause string
	make        func(s *scene) body
}

type body = record.Body

func TestSealedBreachesAreRefusedAtTheirLine(t *testing.T) {
	t.Parallel()
	for group, breaches := range map[string][]breach{
		"shape": shapeBreaches, "keys": keyBreaches, "directive": directiveBreaches, "claim": claimBreaches,
		"lease": leaseBreaches, "ack": ackBreaches, "stop": stopBreaches, "operator": operatorBreaches, "access": accessBreaches,
	} {
		for _, b := range breaches {
			t.Run(group+"/"+b.name, func(t *testing.T) {
				t.Parallel()
				s := newScene(t)
				line := s.Seal(b.make(s)).Seq + 1
				report := s.audit(s.bytes())
				require.Equal(t, fault.BadChain, report.Error)
				assert.Equal(t, line, report.Line, report.Message)
				assert.Contains(t, report.Message, b.cause)
			})
		}
	}
}

func only(b body) func(*scene) body { return func(*scene) body { return b } }

func raw(kind, json string) func(*scene) body { return only(testkit.Raw{Name: kind, JSON: json}) }

var (
	stranger = newKey("stranger")
	long     = strings.Repeat("x", record.MaxInline+1)

	once     = terms(func(t *directive.Terms) { t.MaxAttempts = 1 })
	brief    = terms(func(t *directive.Terms) { t.CeilingMS = 15 * second })
	budgeted = terms(func(t *directive.Terms) { t.Budget = 10 })
	queued   = terms(func(t *directive.Terms) { t.Queue = "q" })
)

func pooled(c *record.Claim) { c.Hand = record.Confined }

func (s *scene) revokeSigner() *scene { return s.then(record.Revoke{KeyID: kid(s.Signer)}) }

func enroll(key []byte, role record.KeyRole, tenants ...string) body {
	return record.Enroll{Key: key, Name: "k", Role: role, Tenants: tenants}
}

var shapeBreaches = []breach{
	{"unknown kind", "unknown to this version", raw("grant", `{}`)},
	{"unknown member", "unknown object member", raw("config", `{"key":"lane.external","value":"1","x":1}`)},
	{"member in another case", "unknown object member", raw("config", `{"key":"lane.external","VALUE":"1"}`)},
	{"null member", "missing, null or empty", raw("config", `{"key":"lane.external","value":null}`)},
	{"missing member", "missing, null or empty", raw("config", `{"key":"lane.external"}`)},
	{"empty optional member", "missing, null or empty", raw("key.revoke", `{"kid":"k","reason":""}`)},
	{"member of the wrong type", "bad config record", raw("config", `{"key":"lane.external","value":1}`)},
	{"second init", "must be the init record", only(record.Init{Tenant: "acme"})},
	{"init with a bad tenant", "the tenant is", only(record.Init{Tenant: "a b"})},
	{"unknown setting", "no setting", only(record.Config{Key: "root", Value: "1"})},
	{"bad slots", "0 to 1000", only(record.Config{Key: "lane.external", Value: "01"})},
	{"bad canary", "canary_tenant is", only(record.Config{Key: "canary_tenant", Value: "*"})},
	{"blank gate", "a shell command", only(record.Config{Key: "gate.command", Value: " "})},
}

var keyBreaches = []breach{
	{"small order", "small order", only(enroll(make([]byte, 32), record.Signer))},
	{"unknown role", "signer or worker", only(enroll(sig.Public(stranger), "log"))},
	{"bad tenant", "the name", only(enroll(sig.Public(stranger), record.Signer, "*"))},
	{"second role", "has been a worker key", func(s *scene) body { return enroll(sig.Public(s.Worker), record.Signer) }},
	{"enrolled after revocation", "for good", func(s *scene) body { return enroll(sig.Public(s.revokeSigner().Signer), record.Signer) }},
	{"rotation to a signer", "has been a signer key", func(s *scene) body { return chain.Rotate{Key: sig.Public(s.Signer)} }},
	{"rotation back", "has been a log key", func(s *scene) body { return chain.Rotate{Key: s.rotate(stranger).first} }},
	{"unknown key revoked", "there is no key", only(record.Revoke{KeyID: kid(stranger)})},
	{"log key revoked", "cannot be revoked", func(s *scene) body { return record.Revoke{KeyID: kid(s.LogKey)} }},
	{"revoked twice", "revoked already", func(s *scene) body { return record.Revoke{KeyID: kid(s.revokeSigner().Signer)} }},
	{"long reason", "the reason", func(s *scene) body { return record.Revoke{KeyID: kid(s.Signer), Reason: long} }},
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

var directiveBreaches = []breach{
	{"unenrolled signer", "not enrolled as a signer", func(s *scene) body { s.Signer = stranger; return s.Directive("a") }},
	{"worker as signer", "not enrolled as a signer", func(s *scene) body { s.Signer = s.Worker; return s.Directive("a") }},
	{"revoked signer", "is revoked", func(s *scene) body { return s.revokeSigner().Directive("a") }},
	{"another tenant's signer", "not enrolled for the tenant", func(s *scene) body {
		return s.then(enroll(sig.Public(s.Signer), record.Signer, "other")).Directive("a")
	}},
	{"wrong audience", "signed for the log", func(s *scene) body { return s.Directive("a", foreign) }},
	{"not the canary", "canary", func(s *scene) body { return s.then(record.Config{Key: "canary_tenant", Value: "c"}).Directive("a") }},
	{"repeated", "on the chain already", func(s *scene) body { return s.then(s.Directive("a")).Directive("a") }},
	{"queue in two lanes", "unfinished steps", func(s *scene) body {
		return s.stage(queued).Directive("a", queued, terms(func(t *directive.Terms) { t.Lane = directive.Internal }))
	}},
	{"short key", "31 bytes", spoiled(func(d *record.Directive) { d.Key = d.Key[1:] })},
	{"another key", "names the key", spoiled(func(d *record.Directive) { d.Key = sig.Public(stranger) })},
	{"another algorithm", "alg is", spoiled(func(d *record.Directive) { d.Signature.Alg = "none" })},
	{"edited envelope", "is not what", spoiled(func(d *record.Directive) {
		d.Envelope = []byte(strings.Replace(string(d.Envelope), "host-3", "host-4", 1))
	})},
	{"around the fence", "disallowed verb", resigned(`"read"`, `"delete"`)},
	{"lasting grant", "recurring", resigned(`"job":`, `"cron":"@daily","job":`)},
	{"chosen ID", "does not follow", resigned(`"edited"`, `"other"`)},
	{"ceiling over 30m", "ceiling is", resigned(`"ceiling_ms":1800000`, `"ceiling_ms":1800001`)},
}

func claimWith(change func(*record.Claim), edits ...edit) func(*scene) body {
	return func(s *scene) body { return s.stage(edits...).claim(change) }
}

var claimBreaches = []breach{
	{"two holders", "is claimed", func(s *scene) body { return s.stage().hold().claim() }},
	{"no directive", "there is no directive", func(s *scene) body { return s.claim() }},
	{"wrong after", "follows seq", claimWith(func(c *record.Claim) { c.After-- })},
	{"skipped attempt", "cannot follow", claimWith(func(c *record.Claim) { c.Attempt++ })},
	{"unknown hand", "no kind of hand", claimWith(func(c *record.Claim) { c.Hand = "root" })},
	{"blank worker", "is blank", claimWith(func(c *record.Claim) { c.Worker = " " })},
	{"long worker", "worker's name", claimWith(func(c *record.Claim) { c.Worker = long })},
	{"negative estimate", "the estimate", claimWith(func(c *record.Claim) { c.Accepted = -1 })},
	{"over the budget", "of the budget is left", claimWith(func(c *record.Claim) { c.Accepted = 11 }, budgeted)},
	{"no limit under a budget", "of the budget is left", claimWith(pooled, budgeted)},
	{"empty lease", "a lease of 0 ms", claimWith(func(c *record.Claim) { c.LeaseUntilMS -= 10 * second })},
	{"lease over 300 s", "a lease of 300001 ms", claimWith(func(c *record.Claim) { c.LeaseUntilMS += 290*second + 1 })},
	{"lease past the ceiling", "a lease of 15001 ms", claimWith(func(c *record.Claim) { c.LeaseUntilMS += 5*second + 1 }, brief)},
	{"ceiling over two runs", "past the ceiling", func(s *scene) body { return s.then(s.stage(brief).hold().wait(6 * second).nack(0)).claim() }},
	{"too many attempts", "is returned", func(s *scene) body { return s.then(s.stage(once).hold().nack(0)).claim() }},
	{"expired", "is expired", func(s *scene) body { return s.stage().wait(day).claim() }},
	{"delayed", "is delayed", func(s *scene) body { return s.then(s.stage().hold().nack(second)).wait(second - 1).claim() }},
	{"unrecorded lapse", "no record says so", func(s *scene) body { return s.stage().hold().wait(minute).claim() }},
	{"acked", "is acked", func(s *scene) body { return s.then(s.stage().hold().ack()).claim() }},
	{"revoked signer", "is revoked", func(s *scene) body { return s.stage().revokeSigner().claim() }},
	{"not the canary", "canary", func(s *scene) body { return s.stage().then(record.Config{Key: "canary_tenant", Value: "c"}).claim() }},
	{"free hand in a queue", "only pool hands", func(s *scene) body { return s.stage(queued).claim() }},
	{"queue out of order", "an earlier step", func(s *scene) body { return s.stage(queued).stage(queued).claim(pooled) }},
	{"full lane", "slots of the lane", func(s *scene) body {
		return s.then(record.Config{Key: "lane.external", Value: "1"}).stage().hold(pooled).stage().claim(pooled)
	}},
}

func (s *scene) heartbeat(lease, used int64) body {
	return record.Heartbeat{Ref: s.ref(), LeaseUntilMS: s.Now + lease, UsedMS: used}
}

func (s *scene) lapse(cause record.Cause) body {
	return record.Lapse{Ref: s.ref(), Cause: cause, ClosedAtMS: s.Now}
}

var leaseBreaches = []breach{
	{"heartbeat with no run", "is staged", func(s *scene) body { return s.stage().heartbeat(second, 0) }},
	{"revived", "is staged", func(s *scene) body { return s.stage().hold().wait(10*second).heartbeat(second, 10*second) }},
	{"time refunded", "ms are used", func(s *scene) body { return s.stage().hold().wait(second).heartbeat(second, 0) }},
	{"renewed past the ceiling", "past the ceiling", func(s *scene) body { return s.stage(brief).hold().wait(second).heartbeat(15*second, second) }},
	{"live lease lapsed", "no lease that has lapsed", func(s *scene) body { return s.stage().hold().lapse(record.Silence) }},
	{"lapse at another time", "not as the record says", func(s *scene) body { return s.stage().hold().wait(minute).lapse(record.Silence) }},
	{"lapse for another cause", "not as the record says", func(s *scene) body { return s.stage().hold().wait(10 * second).lapse(record.Ceiling) }},
}

func ackWith(change func(*record.Ack)) func(*scene) body {
	return func(s *scene) body {
		ack := s.stage().hold().ack()
		change(ack)
		return ack
	}
}

func artifacts(all ...record.Artifact) func(*scene) body {
	return ackWith(func(a *record.Ack) { a.Account.Artifacts = all })
}

func stated(change func(*record.Statement)) func(*scene) body {
	return func(s *scene) body { return s.stage().hold().signedAck(s.Worker, change) }
}

func readOnly(_ *order, p *fence.Proposal) { p.Scope.AllowedActions = []fence.Action{fence.Read} }

var ackBreaches = []breach{
	{"no run", "is staged", func(s *scene) body { return s.stage().ack() }},
	{"after the lease", "is staged", func(s *scene) body { return s.stage().hold().wait(10 * second).ack() }},
	{"over a minute before the lease", "is staged", func(s *scene) body { return s.stage().hold().wait(-minute - 1).ack() }},
	{"twice", "is acked", func(s *scene) body { return s.then(s.stage().hold().ack()).ack() }},
	{"after a cancel", "is cancelled", func(s *scene) body { return s.then(record.Cancel{Ref: s.stage().hold().ref()}).ack() }},
	{"gate skipped", "gate.command", func(s *scene) body {
		return s.then(record.Config{Key: "gate.command", Value: "true"}).stage().hold().ack()
	}},
	{"gate refused", "the gate refused", ackWith(func(a *record.Ack) { a.Gate = &record.Verdict{} })},
	{"long verdict", "the gate's output", ackWith(func(a *record.Ack) { a.Gate = &record.Verdict{Output: long, Passed: true} })},
	{"long report", "the report", ackWith(func(a *record.Ack) { a.Account.Report = long })},
	{"two reports", "both as text and as a file", ackWith(func(a *record.Ack) { a.Account.ReportFile = &record.File{Size: 1} })},
	{"artifact without the verb", "does not grant", func(s *scene) body { return s.stage(readOnly).hold().ack(record.Artifact{Name: "a"}) }},
	{"artifact named by a path", "artifact's name", artifacts(record.Artifact{Name: "../a"})},
	{"artifacts of one name", "two artifacts", artifacts(record.Artifact{Name: "a"}, record.Artifact{Name: "a"})},
	{"artifact of no size", "cannot be evidence", artifacts(record.Artifact{Name: "a", File: record.File{Size: -1}})},
	{"too many artifacts", "100 artifacts", artifacts(make([]record.Artifact, 101)...)},
	{"statement for another log", "another log", stated(func(w *record.Statement) { w.Log[0]++ })},
	{"statement for another run", "another run", stated(func(w *record.Statement) { w.Claim[0]++ })},
	{"statement by another key", "did not sign", stated(func(w *record.Statement) { w.Key = sig.Public(stranger) })},
	{"statement by a signer", "not enrolled as a worker", func(s *scene) body {
		return s.stage().hold().signedAck(s.Signer, func(*record.Statement) {})
	}},
}

func stop(with record.Stop) func(*scene) body {
	return func(s *scene) body {
		with.Ref, with.Reason = s.stage(budgeted, readOnly).hold(func(c *record.Claim) { c.Accepted = 5 }).ref(), "why"
		return with
	}
}

func (s *scene) release() body { return record.Release{Ref: s.ref(), Reason: "unseen"} }

var stopBreaches = []breach{
	{"release with no run", "is staged", func(s *scene) body { return s.stage().release() }},
	{"release after the lease", "is staged", func(s *scene) body { return s.stage().hold().wait(minute).release() }},
	{"release after a say", "has begun", func(s *scene) body { return s.then(record.Say{Ref: s.stage().hold().ref()}).release() }},
	{"release after a heartbeat", "has begun", func(s *scene) body {
		return s.then(record.Heartbeat{Ref: s.stage().hold().ref(), LeaseUntilMS: s.Now + second}).release()
	}},
	{"verdict on no run", "has no attempt 1", func(s *scene) body { return record.Judged{Ref: s.stage().ref(), Attempt: 1} }},
	{"verdict before a lapse", "no record says so", func(s *scene) body {
		return record.Judged{Ref: s.stage().hold().wait(minute).ref(), Attempt: 1}
	}},
	{"long late verdict", "the gate's output", func(s *scene) body {
		return record.Judged{Ref: s.stage().hold().ref(), Attempt: 1, Gate: record.Verdict{Output: long}}
	}},
	{"nack after the lease", "is staged", func(s *scene) body { return s.stage().hold().wait(minute).nack(0) }},
	{"negative delay", "the delay", func(s *scene) body { return s.stage().hold().nack(-1) }},
	{"no reason", "is blank", func(s *scene) body { return record.Nack{Ref: s.stage().hold().ref()} }},
	{"delivered", "cannot be stopped", stop(record.Stop{Cause: record.Delivered})},
	{"gate passed", "only a gate's refusal", stop(record.Stop{Cause: record.GateRefused, Gate: &record.Verdict{Passed: true}})},
	{"budget with no spend", "says what was spent", stop(record.Stop{Cause: record.Budget})},
	{"within the budget", "within what the run accepted", stop(record.Stop{Cause: record.Budget, Spent: 5})},
	{"long report", "the report", stop(record.Stop{Cause: record.Exited, Account: &record.Account{Report: long}})},
	{"artifact without the verb", "does not grant", stop(record.Stop{Cause: record.Exited, Account: &record.Account{Artifacts: []record.Artifact{{Name: "a"}}}})},
}

func extend(e record.Extension, edits ...edit) func(*scene) body {
	return func(s *scene) body { return s.stage(edits...).extend(e) }
}

var oneMore = record.Extension{Attempts: 1}

var operatorBreaches = []breach{
	{"ack when expired", "is expired", func(s *scene) body { return record.OperatorAck{Ref: s.stage().wait(day).ref()} }},
	{"ack over a lapse", "no record says so", func(s *scene) body { return record.OperatorAck{Ref: s.stage().hold().wait(minute).ref()} }},
	{"cancel when acked", "is acked", func(s *scene) body { return record.Cancel{Ref: s.then(s.stage().hold().ack()).ref()} }},
	{"cancel with a long reason", "the reason", func(s *scene) body { return record.Cancel{Ref: s.stage().ref(), Reason: long} }},
	{"extend when acked", "is acked", func(s *scene) body { return s.then(s.stage().hold().ack()).extend(oneMore) }},
	{"extend for a revoked signer", "is revoked", func(s *scene) body { return s.stage().revokeSigner().extend(oneMore) }},
	{"extend and leave expired", "no ttl left", func(s *scene) body { return s.stage().wait(day).extend(oneMore) }},
	{"extend by nothing", "must add", extend(record.Extension{})},
	{"extend by less", "take from none", extend(record.Extension{Attempts: 1, TTLMS: -1})},
	{"extend no budget", "no budget", extend(record.Extension{Budget: 1})},
	{"ceiling over 30m", "30m is the most", extend(record.Extension{CeilingMS: 1})},
	{"silence over 30m", "silence of over", extend(record.Extension{SilenceMS: 25*minute + 1})},
	{"over 50 attempts", "over 50 attempts", extend(record.Extension{Attempts: 46})},
	{"budget past 2^53", "past 2^53", extend(record.Extension{Budget: canon.MaxInt}, budgeted)},
}
