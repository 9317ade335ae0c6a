package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

// maxChanges is how many changes each history shows.
const maxChanges = 50

// A Change is a record by which somebody administered the store.
type Change struct {
	AtMS int64
	By   string
	Verb string // irin's word for it
	What string
	Why  string // in its author's words
	Tone string // the class that marks it

	Directive directive.ID // that it is about, if any
	Job       string       // that directive's
	tenants   []string     // that it is about; none means the whole store
}

// A History counts the changes of one sort, and keeps the last of them, the newest first.
type History struct {
	Count   int64
	Changes []Change
}

func (h *History) add(c Change) {
	h.Count++
	h.Changes = slices.Insert(h.Changes[:min(len(h.Changes), maxChanges-1)], 0, c)
}

// A historian reads the chain in order, and so knows what each change replaced.
type historian struct {
	*store.Tx
	settings, prices map[string]string
}

// A sort is the kinds of record that one history has, and the function that describes them.
type sort struct {
	history  *History
	describe func(*historian, record.Body) Change
}

func (v *Survey) sorts() map[string]sort {
	byKind := map[string]sort{}
	add := func(s sort, bodies ...record.Body) {
		for _, body := range bodies {
			byKind[body.Kind()] = s
		}
	}
	add(sort{&v.Actions, (*historian).action}, record.OperatorAck{}, record.Cancel{}, record.Extend{}, record.Done{}, record.CancelEscalation{})
	add(sort{&v.Keys, (*historian).key}, chain.Rotate{}, record.Enroll{}, record.Revoke{}, record.Token{}, record.TokenRevoke{}, record.ArmKey{})
	add(sort{&v.Settings, (*historian).setting}, record.Config{}, record.Price{})
	add(sort{&v.Drops, (*historian).drop}, record.Drop{}, record.Restore{})
	return byKind
}

// readChanges goes through the records that are not routine work.
func (v *Survey) readChanges(ctx context.Context, tx *store.Tx) error {
	h := &historian{Tx: tx, settings: map[string]string{}, prices: map[string]string{}}
	sorts, tenant := v.sorts(), cmp.Or(v.Tenant, settings.Get(tx, settings.CanaryTenant))
	predecessor := lineage.Load(tx)
	for seq := range lineindex.Notable(tx) {
		if ctx.Err() != nil {
			break
		}
		r, err := chain.ParseFrame(tx.Line(seq))
		if err != nil {
			return err
		}
		s, ok := sorts[r.Kind]
		if !ok {
			continue
		}
		body, err := rules.Decode(&r)
		if err != nil {
			return err
		}
		c := s.describe(h, body)
		author := access.Resolve(tx, r.By)
		if c.AtMS, c.By = r.At, "by "+author.String(); predecessor.Carries(seq) {
			c.By = "carried over from the previous log"
		}
		// One revocation can make irin cancel a million directives, which would bury what people did.
		unasked := author.Kind == client.ByIrin && s.history == &v.Actions
		if !unasked && v.covers(r.At) && (tenant == "" || len(c.tenants) == 0 || slices.Contains(c.tenants, tenant)) {
			s.history.add(c)
		}
	}
	return context.Cause(ctx)
}

// severalTenants is no tenant's name, so a change that has only it is left out of each tenant's page.
const severalTenants = "*"

func (h *historian) action(body record.Body) (c Change) {
	switch body := body.(type) {
	case *record.OperatorAck:
		c = Change{Verb: "operator's ack", Tone: "operator_ack", Why: body.Account.Report}
	case *record.Cancel:
		c = Change{Verb: "cancelled", Tone: "cancelled", Why: body.Reason}
	case *record.Extend:
		c = Change{Verb: "extended", Tone: "added", What: body.Flags()}
	case *record.Done:
		return h.clearing(body)
	case *record.CancelEscalation:
		return h.withdrawal(body)
	}
	c.Directive, _ = record.About(body)
	c.tenants = []string{outbox.Load(h, outbox.Find(h, c.Directive), h.Now).Tenant}
	return c
}

func (h *historian) withdrawal(w *record.CancelEscalation) Change {
	c := Change{Verb: "cancelled", Tone: "cancelled", What: "an escalation", Why: w.Reason, tenants: []string{escalation.Load(h, w.Escalation).Tenant}}
	body, _ := h.Body(w.Escalation) // the audit has decoded it
	if e, ok := body.(*record.Escalation); ok {
		c.What = fmt.Sprintf("the escalation %q", e.ID)
	}
	return c
}

func (h *historian) clearing(done *record.Done) Change {
	var counts client.InboxCounts
	tenant := inbox.Find(h, done.Items[0]).Tenant
	for _, id := range done.Items {
		item := inbox.Find(h, id)
		if *counts.Of(item.Concern)++; item.Tenant != tenant {
			tenant = severalTenants
		}
	}
	return Change{Verb: "cleared", Tone: "changed", What: "from the inbox: " + CountItems(counts), Why: done.Note, tenants: []string{tenant}}
}

func (h *historian) key(body record.Body) (c Change) {
	switch body := body.(type) {
	case *chain.Rotate:
		c = Change{Verb: "rotated", Tone: "changed", What: "the log key, to " + sig.KeyID(body.Key)}
	case *record.Enroll:
		what := fmt.Sprintf("the %s key %q (%s), for %s", body.Role, body.Name, sig.KeyID(body.Key), cmp.Or(text.Join(body.Tenants), "all tenants"))
		c = Change{Verb: "enrolled", Tone: "added", What: what, tenants: body.Tenants}
	case *record.Revoke:
		k, _ := keys.Find(h, body.KeyID)
		c = Change{Verb: "revoked", Tone: "removed", What: fmt.Sprintf("the %s key %q (%s)", k.Role, k.Name, body.KeyID), Why: body.Reason, tenants: k.Tenants}
	case *record.Token:
		c = h.token(body.SHA256, "created", "added")
	case *record.TokenRevoke:
		c = h.token(body.SHA256, "revoked", "removed")
	case *record.ArmKey:
		keyType, _, _ := strings.Cut(body.Key, " ")
		if c = (Change{Verb: "enrolled", Tone: "added", What: fmt.Sprintf("the arming key %q (%s)", body.Name, keyType)}); body.Revoked {
			c.Verb, c.Tone = "revoked", "removed"
		}
	}
	return c
}

func (h *historian) token(hash chain.Hash, verb, tone string) Change {
	k, _ := access.Find(h, hash)
	c := Change{Verb: verb, Tone: tone, What: client.Author{Kind: client.ByToken, Token: record.TokenID(hash), Name: k.Name, Role: k.Role}.String()}
	if k.Tenant != "" {
		c.What, c.tenants = c.What+", for "+k.Tenant, []string{k.Tenant}
	}
	return c
}

func (h *historian) setting(body record.Body) (c Change) {
	var before string
	switch body := body.(type) {
	case *record.Config:
		setting, _ := settings.Find(body.Key)
		value := cmp.Or(body.Value, setting.Default, "nothing")
		c, before = Change{Verb: "set", Tone: "changed", What: body.Key + " to " + value}, cmp.Or(h.settings[body.Key], setting.Default)
		h.settings[body.Key] = body.Value
	case *record.Price:
		c, before = Change{Verb: "removed", Tone: "removed", What: "the price of " + body.Model}, h.prices[body.Model]
		if delete(h.prices, body.Model); body.Rates != nil {
			h.prices[body.Model] = DescribeRates(body.Rates)
			c = Change{Verb: "priced", Tone: "changed", What: "a million tokens of " + body.Model + " at " + h.prices[body.Model]}
		}
	}
	if before != "" {
		c.Why = "Before: " + before
	}
	return c
}

func (h *historian) drop(body record.Body) (c Change) {
	var file record.File
	switch body := body.(type) {
	case *record.Drop:
		if c, file = (Change{Verb: "dropped", Tone: "removed", Why: body.Reason}), body.File; body.Lost {
			c.Verb = "declared lost"
		}
	case *record.Restore:
		c, file = Change{Verb: "restored", Tone: "added"}, body.File
	}
	c.What, c.tenants = fmt.Sprintf("%s with the SHA-256 %s", text.Size(file.Size), file.SHA256), []string{severalTenants}
	for seq := range evidence.Directives(h, file.SHA256) {
		if tenant := outbox.Load(h, seq, h.Now).Tenant; !slices.Contains(c.tenants, tenant) {
			c.tenants = append(c.tenants, tenant)
		}
	}
	return c
}

// readDrops finds which of the files that the page names are gone.
func (v *Survey) readDrops(tx *store.Tx) {
	var files []record.File
	for _, d := range v.Newest {
		if files = append(files, d.Account.Files()...); d.Run != nil {
			files = slices.Concat(files, d.Run.Gate.Files(), d.Run.Check.Files())
		}
	}
	for _, r := range slices.Concat(v.NewestRuns, v.FlaggedRuns) {
		files = slices.Concat(files, r.Gate.Files(), r.Check.Files())
	}
	v.dropped = map[chain.Hash]string{}
	for _, drop := range evidence.Drops(tx, files) {
		v.dropped[drop.SHA256] = evidence.Explain(&drop)
	}
}
