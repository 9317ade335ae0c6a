package fence

import (
	"cmp"
	"errors"
	"slices"

	"github.com/irin/irin/internal/base/canon"
)

// MaxProposal is the most bytes that a proposal may have in RFC 8785 form, so that indenting or
// escaping one never changes the answer.
const MaxProposal = 64 << 10

// Check returns the proposal in data, which is one JSON object, if it passes the fence. The
// expected tenant is the caller's to know, and must never be taken from the proposal.
func Check(data []byte, tenant string) (Proposal, error) {
	d, err := Carrier{}.parse(data)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == UnexpectedKey {
		err = explainWrapper(err, data)
	}
	if err != nil {
		return Proposal{}, err
	}
	return d.admit(Schema, value{kind: '"', text: tenant}, len(data))
}

// A Carrier describes a JSON object that holds a proposal's keys beside some of its own, as a
// directive's envelope does.
type Carrier struct {
	Schema    string   // stands in place of the proposal's schema
	TenantKey string   // the carrier's key that gives the expected tenant
	Keys      []string // its other keys, whose values the fence leaves to the caller
}

// Check is [Check] for the proposal that data carries.
func (c Carrier) Check(data []byte) (Proposal, error) {
	d, err := c.parse(data)
	if err != nil {
		return Proposal{}, err
	}
	return d.admit(c.Schema, d.carrierTenant, len(data))
}

// CheckDecoded is [Carrier.Check] for a proposal and a tenant that were decoded from size bytes.
// It takes an empty string for an absent member, and cannot see an unknown or repeated one, so the
// caller must have shown that those bytes are just what encoding the two again would give.
func (c Carrier) CheckDecoded(p Proposal, tenant string, size int) error {
	d := draftOf(p)
	return d.check(c.Schema, written(tenant), size)
}

func (d *draft) admit(schema string, tenant value, size int) (Proposal, error) {
	if err := d.check(schema, tenant, size); err != nil {
		return Proposal{}, err
	}
	return d.proposal(), nil
}

func (d *draft) check(schema string, tenant value, size int) error {
	if !ValidName(tenant.text) {
		return refuse(TenantMismatch, "the expected tenant is %s, but a tenant is %s", tenant, NameRule)
	}
	err := cmp.Or(
		exactly(BadSchema, "schema", d.schema, schema),
		exactly(BadAuthority, "authority", d.authority, Authority),
		d.checkVerdict(),
		required("in_response_to", d.inResponseTo),
		required("rationale", d.rationale),
		d.checkWork(tenant.text),
	)
	// Canonical bytes are never more than written ones.
	if err != nil || size <= MaxProposal {
		return err
	}
	return checkSize(d.proposal())
}

func (d *draft) checkVerdict() error {
	if v := Verdict(d.verdict.text); v != Act && v != Dismiss {
		return refuse(BadVerdict, "verdict is %s, but must be %q or %q", d.verdict, Act, Dismiss)
	}
	return nil
}

func (d *draft) checkWork(tenant string) error {
	if Verdict(d.verdict.text) == Dismiss {
		return cmp.Or(
			unwanted("job", d.job),
			unwanted("stop_condition", d.stopCondition),
			unwanted("return_expectation", d.returnExpectation),
			unwanted("scope", d.scope),
		)
	}
	return cmp.Or(
		required("job", d.job),
		required("stop_condition", d.stopCondition),
		required("return_expectation", d.returnExpectation),
		d.checkScope(tenant),
	)
}

func (d *draft) checkScope(tenant string) error {
	if d.scope.kind != '{' {
		return refuse(MissingField, "scope is %s, but must be an object", d.scope)
	}
	if d.tenant.kind != '"' {
		return required("scope.tenant", d.tenant)
	}
	return cmp.Or(
		exactly(TenantMismatch, "scope.tenant", d.tenant, tenant),
		required("scope.subject", d.subject),
		d.checkVerbs(),
	)
}

func (d *draft) checkVerbs() error {
	if d.actions.kind != '[' {
		return refuse(DisallowedVerb, "scope.allowed_actions is %s, but must be an array of verbs", d.actions)
	}
	if len(d.verbs) == 0 {
		return refuse(DisallowedVerb, "scope.allowed_actions is empty, but must hold a verb")
	}
	for i, verb := range d.verbs {
		if !slices.Contains(AllowedActions(), Action(verb.text)) {
			return refuse(DisallowedVerb, "disallowed verb in scope.allowed_actions[%d]: %s", i, verb)
		}
	}
	return nil
}

func exactly(code Code, key string, v value, want string) error {
	if v.text != want {
		return refuse(code, "%s is %s, but must be %q", key, v, want)
	}
	return nil
}

func required(key string, v value) error {
	if Blank(v.text) {
		return refuse(MissingField, "%s is %s, but must be a string that is not blank", key, v)
	}
	return nil
}

func unwanted(key string, v value) error {
	if v.given() {
		return refuse(ActFieldOnDismiss, "%s is %s, but a Dismiss orders no work", key, v)
	}
	return nil
}

func checkSize(p Proposal) error {
	canonical, err := canon.Marshal(p)
	if err == nil && len(canonical) > MaxProposal {
		return refuse(TooLarge, "the proposal has %d bytes, over the limit of 64 KiB", len(canonical))
	}
	return err
}

func (d *draft) proposal() Proposal {
	p := Proposal{
		Schema:            Schema,
		Authority:         Authority,
		Verdict:           Verdict(d.verdict.text),
		InResponseTo:      d.inResponseTo.text,
		Rationale:         d.rationale.text,
		Job:               d.job.text,
		StopCondition:     d.stopCondition.text,
		ReturnExpectation: d.returnExpectation.text,
	}
	if d.scope.given() {
		p.Scope = &Scope{Tenant: d.tenant.text, Subject: d.subject.text}
		for _, verb := range d.verbs {
			p.Scope.AllowedActions = append(p.Scope.AllowedActions, Action(verb.text))
		}
	}
	return p
}
