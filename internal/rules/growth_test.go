package rules_test

import (
	"crypto/ed25519"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const now, later = 1000, 100_000

// A history is tables that count the entries that are read from them.
type history struct {
	table.Tables
	t       *testing.T
	signer  ed25519.PublicKey
	records int64
	read    int
	largest int // of the values that were got
}

func newHistory(t *testing.T) *history {
	tables := index.Scratch(true)
	t.Cleanup(tables.Close)
	h := &history{Tables: tables, t: t, signer: make(ed25519.PublicKey, ed25519.PublicKeySize), records: 2}
	h.add(&record.Enroll{Key: h.signer, Name: "signer", Role: record.Signer})
	return h
}

func (h *history) Get(key table.Key) ([]byte, bool) {
	h.read++
	value, ok := h.Tables.Get(key)
	h.largest = max(h.largest, len(value))
	return value, ok
}

func (h *history) Scan(prefix, from table.Key) iter.Seq2[table.Key, []byte] {
	return func(yield func(table.Key, []byte) bool) {
		for key, value := range h.Tables.Scan(prefix, from) {
			if h.read++; !yield(key, value) {
				return
			}
		}
	}
}

// cost returns how many entries f reads.
func (h *history) cost(f func()) int {
	before := h.read
	f()
	return h.read - before
}

func (h *history) add(body record.Body) {
	require.NoError(h.t, rules.Apply(h, record.Step{Seq: h.records, At: now}, body))
	h.records++
}

// stage adds n directives, and returns the last.
func (h *history) stage(n int, tenant, topic, queue string, edits ...func(*directive.Envelope)) outbox.Item {
	for range n {
		d := &record.Directive{Key: h.signer}
		d.Signature.KeyID = sig.KeyID(h.signer)
		order := &d.Order
		order.ID, order.Tenant, order.Verdict = directive.NewID(tenant, fmt.Sprint(h.records)), tenant, fence.Act
		order.ExpiresAtMS, order.Terms = later, directive.DefaultTerms()
		order.Terms.Topic, order.Terms.Queue = topic, queue
		for _, edit := range edits {
			edit(order)
		}
		h.add(d)
	}
	return outbox.Load(h, h.records-1, now)
}

func (h *history) run(it outbox.Item) {
	h.add(&record.Claim{Ref: it.Ref(), Attempt: 1, Hand: record.Confined, LeaseUntilMS: later})
}

func TestADrainingPoolReadsTheShorterOfAQueueAndItsTopic(t *testing.T) {
	const long, few = 3000, 500
	for name, c := range map[string]struct {
		// The running queue has steps in another topic before and after those in ours.
		before, ours, after int
		elsewhere           int // of our topic, in a queue that is stopped
		short               bool
	}{
		"a long queue":                {before: long, short: true},
		"a long topic":                {before: 1, elsewhere: long, short: true},
		"the next step":               {ours: 1, after: long, elsewhere: long, short: true},
		"deep in the queue":           {before: long, ours: 1, after: long, short: true},
		"deep in both":                {before: long, ours: 1, after: long, elsewhere: 128},
		"both long, and none is ours": {before: long, elsewhere: long},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			h.run(h.stage(1, "acme", "theirs", "running"))
			h.stage(c.before, "acme", "theirs", "running")
			h.stage(c.ours, "acme", "ours", "running")
			h.stage(c.after, "acme", "theirs", "running")
			head := h.stage(1, "acme", "theirs", "stopped")
			h.run(head)
			head = outbox.Load(h, head.Seq, now)
			h.add(&record.Stop{Ref: head.Ref(), Cause: record.Exited, Return: true})
			h.stage(c.elsewhere, "acme", "ours", "stopped")

			cost := h.cost(func() {
				assert.Equal(t, c.ours > 0, outbox.HasUpcoming(h, outbox.Search{Tenant: "acme", Topic: "ours"}, directive.External, now, now))
			})
			if c.short {
				assert.Less(t, cost, few)
			}
		})
	}
}

func TestAClaimDoesNotReadWhatItPassesOver(t *testing.T) {
	h := newHistory(t)
	stage := func(n int, folder string, verbs ...fence.Action) outbox.Item {
		return h.stage(n, "acme", "default", "", func(e *directive.Envelope) {
			e.Scope = &fence.Scope{Subject: fmt.Sprint(folder, "/", h.records), AllowedActions: verbs}
		})
	}
	stage(2000, "/home/ann/theirs", fence.Read, fence.Report)
	stage(2000, "/home/ann/ours", fence.Read)
	search := outbox.Search{Tenant: "acme", Topic: "default", Filter: record.Filter{Within: []string{"/home/ann/ours"}, Workspace: true}}
	assert.Less(t, h.cost(func() {
		assert.Empty(t, outbox.NextForPool(h, search, directive.Lanes(), now))
		assert.False(t, outbox.HasUpcoming(h, search, directive.External, now, now))
	}), 30)
	first := stage(1, "/home/ann/ours", fence.Read, fence.Report)
	stage(2000, "/home/ann/ours", fence.Read, fence.Report)
	assert.Less(t, h.cost(func() { assert.Equal(t, []int64{first.Seq}, outbox.NextForPool(h, search, directive.Lanes(), now)) }), 30)
}

func TestOneSlotIsJudgedWithoutTheOthers(t *testing.T) {
	h := newHistory(t)
	h.add(&record.Config{Key: "lane.external", Value: "100"})
	for i := range 100 {
		h.run(h.stage(1, "acme", "default", fmt.Sprint("queue-", i)))
	}
	h.stage(1, "acme", "default", "waiting")
	taken := func(queue string, at int64) bool {
		return outbox.Slot{Tenant: "acme", Queue: queue}.Taken(h, directive.External, at)
	}
	assert.Less(t, h.cost(func() { assert.True(t, taken("queue-50", now)) }), 10)
	assert.False(t, taken("waiting", now))
	assert.False(t, taken("queue-50", later), "its head has expired")
}

func TestAShortIDDoesNotReadOtherTenantsDirectives(t *testing.T) {
	h, own := newHistory(t), map[string][]string{"none": nil}
	for tenant, n := range map[string]int{"one": 1, "small": 40, "large": 8000} {
		for range n {
			own[tenant] = append(own[tenant], h.stage(1, tenant, fmt.Sprint("topic-", h.records%2), "").ID.String())
		}
		slices.Sort(own[tenant])
	}
	for tenant, ids := range own {
		for digits := range strings.FieldsSeq("0 1 2 3 4 5 6 7 8 9 a b c d e f 7f x " + own["one"][0][:2] + " " + own["one"][0]) {
			var want, got []string
			for _, id := range ids {
				if strings.HasPrefix(id, digits) && len(want) < 2 {
					want = append(want, id)
				}
			}
			cost := h.cost(func() {
				for _, it := range outbox.Matching(h, tenant, digits, h.records, now) {
					got = append(got, it.ID.String())
				}
			})
			assert.Equal(t, want, got, "%s of %s", digits, tenant)
			assert.Less(t, cost, 150, "%s of %s", digits, tenant)
		}
	}
}

func TestWorkDoesNotReadItsSignersTenants(t *testing.T) {
	h := newHistory(t)
	enroll := func(tenants ...string) {
		h.add(&record.Enroll{Key: h.signer, Name: "signer", Role: record.Signer, Tenants: tenants})
	}
	allowed := func(tenant string) bool { return keys.Authorize(h, h.signer, record.Signer, tenant) == nil }
	var tenants []string
	for i := range 1000 {
		tenants = append(tenants, fmt.Sprint("tenant-", i))
	}
	enroll(tenants...)
	h.run(h.stage(1, "tenant-999", "default", ""))
	assert.Less(t, h.largest, 500)
	assert.False(t, allowed("tenant-"))

	enroll("tenant-1", "acme")
	assert.True(t, allowed("tenant-1"))
	assert.True(t, allowed("acme"))
	assert.False(t, allowed("tenant-999"))
	enroll()
	assert.True(t, allowed("tenant-999"))
}

func TestATokenIsFoundWithoutReadingTheRevoked(t *testing.T) {
	h := newHistory(t)
	hashes := make([]chain.Hash, 2000)
	for i := range hashes {
		hashes[i] = chain.Sum(fmt.Append(nil, i))
		h.add(&record.Token{Name: "ci", Role: record.AsOperator, SHA256: hashes[i]})
		if i != 7 {
			h.add(&record.TokenRevoke{SHA256: hashes[i]})
		}
	}
	hashesOf := func(tokens []access.Token) (found []chain.Hash) {
		for _, k := range tokens {
			found = append(found, k.SHA256)
		}
		return found
	}
	assert.Less(t, h.cost(func() {
		assert.Equal(t, []chain.Hash{hashes[7], hashes[1999]}, hashesOf(access.Named(h, "ci", 2)))
		assert.Empty(t, access.Named(h, "c", 2))
		assert.Equal(t, hashes[9:10], hashesOf(access.WithPrefix(h, hashes[9].String()[:15])))
		assert.Empty(t, access.WithPrefix(h, ""))
		assert.Empty(t, access.WithPrefix(h, "nobody"))
	}), 10)
	assert.Equal(t, hashes[7], access.WithPrefix(h, hashes[7].String()[:1])[0].SHA256, "the live one is first")
}

func TestAShelfIsReadWithoutTheOther(t *testing.T) {
	h := newHistory(t)
	it := h.stage(1, "acme", "default", "")
	h.run(it)
	remember := func(shelf string, rulings ...bool) int64 {
		it, request := outbox.Load(h, it.Seq, now), h.records
		h.add(&record.Remember{Ref: it.Ref(), Shelf: shelf})
		for _, approved := range rulings {
			h.add(&record.Ruling{Request: request, Approved: approved})
		}
		return request
	}
	for range 90 {
		remember("recall", true)
	}
	remember("identity")
	remember("identity", true, false)
	kept := remember("identity", true)
	assert.Less(t, h.cost(func() {
		shelf := docs.Shelved(h, "acme", "identity")
		require.Len(t, shelf, 1)
		assert.Equal(t, kept, shelf[0].Request)
	}), 10)
}

func TestATenantsEscalationsAreFoundWithoutTheOthers(t *testing.T) {
	h := newHistory(t)
	raise := func(tenant, urgency string) int64 {
		h.add(&record.Escalation{Tenant: tenant, Alarm: record.Alarm{ID: fmt.Sprint(h.records), Urgency: urgency}})
		return h.records - 1
	}
	low := raise("acme", "low")
	for range 100 {
		raise("globex", "medium")
	}
	high := raise("acme", "high")
	inLine := func(tenant string) (seqs []int64) {
		for e := range escalation.Pending(h, tenant) {
			seqs = append(seqs, e.Seq)
		}
		return seqs
	}
	assert.Less(t, h.cost(func() { assert.Equal(t, []int64{high, low}, inLine("acme")) }), 10)
	all := inLine("")
	require.Len(t, all, 102)
	assert.Equal(t, []int64{high, low + 1, low}, []int64{all[0], all[1], all[101]})
}
