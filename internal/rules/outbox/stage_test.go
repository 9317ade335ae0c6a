package outbox_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

const (
	second = ruletest.Second
	minute = ruletest.Minute
	day    = ruletest.Day
	start  = ruletest.Start
)

var (
	refused      = ruletest.Refused
	accepted     = ruletest.Accepted
	refusedIfNew = ruletest.RefusedIfNew
	text         = ruletest.Text
	pooled       = ruletest.Pooled
	budgeted     = ruletest.Budgeted
	accepting    = ruletest.Accepting
)

var (
	stranger = ruletest.Key("stranger")
	long     = text(record.MaxInline + 1)

	once     = ruletest.Terms(func(t *directive.Terms) { t.MaxAttempts = 1 })
	brief    = ruletest.Terms(func(t *directive.Terms) { t.CeilingMS = 15 * second })
	queued   = ruletest.Terms(func(t *directive.Terms) { t.Queue = "q" })
	internal = ruletest.Terms(func(t *directive.Terms) { t.Lane = directive.Internal })
	readOnly = ruletest.Granting(fence.Read)
)

// is checks the status of the scene's directive, and why its latest run ended.
func is(status record.Status, cause record.Cause) func(*scene) {
	return func(s *scene) {
		s.Equal(status, s.Item().Status)
		s.Equal(cause, s.Item().Run.Cause)
	}
}

func enroll(key []byte, role record.KeyRole, tenants ...string) body {
	return record.Enroll{Key: key, Name: "k", Role: role, Tenants: tenants}
}

func resigned(from, to string) ruletest.Setup {
	return func(s *scene) body {
		d := s.Directive("edited")
		s.Contains(string(d.Envelope), from)
		d.Envelope = []byte(strings.Replace(string(d.Envelope), from, to, 1))
		require.NoError(s.T, d.Envelope.Canonicalize())
		d.Signature.Value = base64.StdEncoding.EncodeToString(sig.Sign(s.Signer, d.Envelope))
		return d
	}
}

func spoiled(spoil func(*record.Directive)) func(*scene) body {
	return func(s *scene) body {
		d := s.Directive("a")
		spoil(d)
		return d
	}
}

func foreign(o *directive.Order, _ *fence.Proposal) { o.Audience = chain.Hash{1} }

func dismissed(_ *directive.Order, p *fence.Proposal) {
	p.Verdict, p.Job, p.StopCondition, p.ReturnExpectation, p.Scope = fence.Dismiss, "", "", "", nil
}

// dated returns a directive whose signer's clock was ahead by skew, when the log's has moved by wait.
func dated(wait, skew int64) ruletest.Setup {
	return func(s *scene) body {
		defer s.Wait(-skew)
		return s.Wait(wait + skew).Directive("a")
	}
}

func subject(edits ...ruletest.Edit) ruletest.Setup {
	return func(s *scene) body {
		d := s.Directive("a", edits...)
		s.ID = d.Order.ID
		return d
	}
}

func TestDirective(t *testing.T) {
	ruletest.Run(t,
		accepted("an Act is staged with its terms", subject(budgeted, brief), is(record.StatusStaged, ""), func(s *scene) {
			it := s.Item()
			s.Equal([]int64{s.Seq, start + day, 5, 15 * second, 10}, []int64{it.Seq, it.ExpiresAt, it.MaxAttempts, it.Ceiling, it.Budget})
			require.NoError(s.T, it.RequireVerb(fence.Report))
			require.Error(s.T, it.RequireVerb(fence.Notify))
			s.Equal(record.StatusStaged, s.Wait(day-1).Item().Status)
			s.Equal(record.StatusExpired, s.Wait(1).Item().Status)
		}),
		accepted("a Dismiss is only noted", subject(dismissed), is(record.StatusDismissed, "")),
		accepted("a second step waits", func(s *scene) body { return subject(queued)(s.Stage(queued)) }, func(s *scene) { s.True(s.Item().Behind) }),
		accepted("a finished queue changes its lane", func(s *scene) body {
			return s.Then(s.Stage(queued).Hold(pooled).Ack()).Directive("a", queued, internal)
		}),
		accepted("the canary", func(s *scene) body { return s.Set("canary_tenant", "acme").Directive("a") }),
		refused("unenrolled signer", fault.UnknownKey, "not enrolled as a signer", func(s *scene) body { s.Signer = stranger; return s.Directive("a") }),
		refused("worker as signer", fault.UnknownKey, "not enrolled as a signer", func(s *scene) body { s.Signer = s.Worker; return s.Directive("a") }),
		refused("revoked signer", fault.UnknownKey, "is revoked", func(s *scene) body { return s.RevokeSigner().Directive("a") }),
		refused("another tenant's signer", fault.UnknownKey, "not enrolled for the tenant", func(s *scene) body {
			return s.Then(enroll(sig.Public(s.Signer), record.Signer, "other")).Directive("a")
		}),
		refused("wrong audience", fault.WrongAudience, "signed for the log", func(s *scene) body { return s.Directive("a", foreign) }),
		refused("not the canary", fault.SingleTenant, "canary", func(s *scene) body { return s.Set("canary_tenant", "c").Directive("a") }),
		refused("repeated", fault.Conflict, "on the chain already", func(s *scene) body { return s.Then(s.Directive("a")).Directive("a") }),
		refused("queue in two lanes", fault.Conflict, "unfinished steps", func(s *scene) body {
			return s.Stage(queued).Directive("a", queued, ruletest.Terms(func(t *directive.Terms) { t.Lane = directive.Internal }))
		}),
		refused("short key", fault.BadKey, "31 bytes", spoiled(func(d *record.Directive) { d.Key = d.Key[1:] })),
		refused("another key", fault.BadSignature, "names the key", spoiled(func(d *record.Directive) { d.Key = sig.Public(stranger) })),
		refused("another algorithm", fault.BadSignature, "alg is", spoiled(func(d *record.Directive) { d.Signature.Alg = "none" })),
		refused("edited envelope", fault.BadSignature, "is not what", spoiled(func(d *record.Directive) {
			d.Envelope = []byte(strings.Replace(string(d.Envelope), "host-3", "host-4", 1))
		})),
		refused("around the fence", fault.DisallowedVerb, "disallowed verb", resigned(`"read"`, `"delete"`)),
		refused("lasting grant", fault.Code(fence.ForbiddenGrant), "recurring", resigned(`"job":`, `"cron":"@daily","job":`)),
		refused("chosen ID", fault.BadEnvelope, "does not follow", resigned(`"edited"`, `"other"`)),
		refused("ceiling over 30m", fault.BadEnvelope, "ceiling is", resigned(`"ceiling_ms":1800000`, `"ceiling_ms":1800001`)),

		accepted("dated 5m ahead", dated(0, 5*minute)),
		refusedIfNew("dated further ahead", fault.BadEnvelope, "in the future", dated(0, 5*minute+1)),
		accepted("dated 5m before the log", dated(day, -day-5*minute)),
		refusedIfNew("dated earlier", fault.BadEnvelope, "before this log began", dated(day, -day-5*minute-1)),
		accepted("the log began a day ahead", dated(-day, -5*minute)),
		refusedIfNew("the log began further ahead", fault.BadEnvelope, "before this log began", dated(-day-1, -5*minute)),
	)
}
