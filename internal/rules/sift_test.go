package rules_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// A diary is a history with a clock, which also stands in for the chain and counts the records read from that.
type diary struct {
	*history
	now    int64
	times  []int64
	bodies []record.Body
}

func newDiary(t *testing.T) *diary {
	h := newHistory(t)
	return &diary{history: h, now: now, times: slices.Repeat([]int64{now}, int(h.records)), bodies: make([]record.Body, h.records)}
}

func (d *diary) Records() int64                      { return d.records }
func (d *diary) TimeOf(seq int64) (int64, error)     { d.read++; return d.times[seq], nil }
func (d *diary) Body(seq int64) (record.Body, error) { d.read++; return d.bodies[seq], nil }
func (d *diary) HasText(record.File) bool            { return false }

func (d *diary) add(body record.Body) {
	require.NoError(d.t, rules.Apply(d, record.Step{Seq: d.records, At: d.now}, body))
	d.records, d.times, d.bodies = d.records+1, append(d.times, d.now), append(d.bodies, body)
}

func (d *diary) item(seq int64) *outbox.Item { return new(outbox.Load(d, seq, d.now)) }

func (d *diary) order(tenant, topic, subject, job string) int64 {
	body := &record.Directive{Key: d.signer, Signature: directive.Signature{KeyID: sig.KeyID(d.signer)}}
	order := &body.Order
	order.ID, order.Tenant, order.Verdict, order.Job = directive.NewID(tenant, fmt.Sprint(d.records)), tenant, fence.Act, job
	order.Scope, order.ExpiresAtMS, order.Terms = &fence.Scope{Subject: subject}, 1<<50, directive.DefaultTerms()
	order.Terms.Topic = topic
	d.add(body)
	return d.records - 1
}

func (d *diary) claim(seq int64) outbox.RunRef {
	it := d.item(seq)
	d.add(&record.Claim{Ref: it.Ref(), Attempt: it.Run.Attempt + 1, Hand: record.Free, LeaseUntilMS: d.now + 1000})
	return outbox.RunRef{Seq: seq, Attempt: it.Run.Attempt + 1}
}

// directives and runs read a whole list in pages, and return how many times it stopped short.
func (d *diary) directives(q outbox.Query, limit int) (all []int64, stops int) {
	if q.Statuses == nil {
		q.Statuses = record.Statuses()
	}
	for before := int64(math.MaxInt64); before != 0; {
		seqs, rest, err := outbox.Sift(d, d, q, before, limit, d.now)
		require.NoError(d.t, err)
		if all, before = append(all, seqs...), rest; len(seqs) == limit {
			before = seqs[limit-1]
		}
		stops += int(min(rest, 1))
	}
	return all, stops
}

func (d *diary) runs(q outbox.Query, limit int) (all []outbox.RunRef, stops int) {
	for before := int64(math.MaxInt64); before != 0; {
		refs, rest, err := outbox.SiftRuns(d, d, q, before, limit)
		require.NoError(d.t, err)
		if all, before = append(all, refs...), rest; len(refs) == limit {
			run, _ := d.item(refs[limit-1].Seq).Attempt(d, refs[limit-1].Attempt)
			before = run.ClaimSeq
		}
		stops += int(min(rest, 1))
	}
	return all, stops
}

func ofAcme(q outbox.Query) outbox.Query {
	q.Tenant = "acme"
	return q
}

func TestEveryMixOfConditionsFindsWhatAPlainReadingDoes(t *testing.T) {
	t.Parallel()
	d, random := newDiary(t), rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	deep := strings.Repeat("/d", 20)
	subjects := []string{"/", "/srv", "/srv/a", "/srv/ab", "host", "host-3", "src", "src/x.go", deep + "/1", deep + "/2", deep + "/1/x"}
	words := func() string {
		return pick("Alpha", "BETA", "gamma", "x", "y", "z", strings.Repeat("long ", 200)+"alpha")
	}

	var seqs []int64
	var runs []outbox.RunRef
	said := map[outbox.RunRef]string{} // attempt 0 is the directive, and -1 the operator
	d.now = 1_000_000
	for range 150 {
		d.now += random.Int64N(5000) - 2000
		job := words()
		seq := d.order(pick("acme", "acme", "beta"), pick("default", "rare"), pick(subjects...), job)
		seqs, said[outbox.RunRef{Seq: seq}] = append(seqs, seq), job
		for seq = seqs[random.IntN(len(seqs))]; d.item(seq).Status == record.StatusStaged && random.IntN(4) > 0; {
			run, text := d.claim(seq), words()
			switch ref := d.item(seq).Ref(); random.IntN(6) {
			case 0:
				d.add(&record.Release{Ref: ref})
				continue
			case 1:
				d.add(&record.Ack{Ref: ref, Account: record.Account{Report: text}})
			case 2:
				d.add(&record.Cancel{Ref: ref, Reason: text})
			case 3:
				d.now, text = d.now+1000, "the lease lapsed"
				d.add(d.item(seq).Lapse())
			default:
				d.add(&record.Nack{Ref: ref, Reason: text})
			}
			runs, said[run] = append(runs, run), text
		}
		if it := d.item(seq); it.Status == record.StatusReturned {
			said[outbox.RunRef{Seq: seq, Attempt: -1}] = "gamma"
			d.add(&record.OperatorAck{Ref: it.Ref(), Account: record.Account{Report: "gamma"}})
		}
	}
	slices.Reverse(seqs)
	slices.Reverse(runs)

	found := 0
	for range 400 {
		q := ofAcme(outbox.Query{Subject: pick("", pick(subjects...)), Text: pick("", "", "ALPHA", "eta", "gamma", "lapsed")})
		if from := 1_000_000 + random.Int64N(100_000); random.IntN(2) == 0 {
			q.Span = &table.Span{From: from, Until: from + random.Int64N(60_000)}
		}
		if random.IntN(3) == 0 {
			q.Topic, q.Statuses = pick("", "rare"), []record.Status{record.StatusStaged, record.StatusAcked}
			q.Causes = []record.Cause{record.Silence, record.Delivered}
		}
		passes := func(it *outbox.Item, at int64, attempts ...int64) bool {
			return it.Tenant == q.Tenant && (q.Span == nil || q.Span.From <= at && at < q.Span.Until) &&
				(q.Subject == "" || strings.HasPrefix(it.Subject()+"/", strings.TrimSuffix(q.Subject, "/")+"/")) &&
				slices.ContainsFunc(attempts, func(n int64) bool {
					return strings.Contains(strings.ToLower(said[outbox.RunRef{Seq: it.Seq, Attempt: n}]), strings.ToLower(q.Text))
				})
		}
		gotSeqs, _ := d.directives(q, 7)
		require.Equal(t, fmt.Sprint(slices.DeleteFunc(slices.Clone(seqs), func(seq int64) bool {
			it := d.item(seq)
			return !passes(it, it.AppendedAt, -1, 0, 1, 2, 3) || q.Topic != "" && it.Topic != q.Topic || q.Statuses != nil && !slices.Contains(q.Statuses, it.Status)
		})), fmt.Sprint(gotSeqs), "%+v", q)
		gotRuns, _ := d.runs(q, 7)
		require.Equal(t, fmt.Sprint(slices.DeleteFunc(slices.Clone(runs), func(ref outbox.RunRef) bool {
			it := d.item(ref.Seq)
			run, _ := it.Attempt(d, ref.Attempt)
			return !passes(it, run.OpenedAt, 0, ref.Attempt) || q.Causes != nil && !slices.Contains(q.Causes, run.Cause)
		})), fmt.Sprint(gotRuns), "%+v", q)
		found += len(gotSeqs) + len(gotRuns)
	}
	assert.Greater(t, found, 2000)
}

func TestALapseHasItsCauseBeforeAnyRecordSaysSo(t *testing.T) {
	d := newDiary(t)
	run := d.claim(d.order("acme", "default", "host", "job"))
	silent := func(at int64) []outbox.RunRef {
		d.now = at
		outbox.RefreshViews(d, d.now, 10)
		found, _ := d.runs(ofAcme(outbox.Query{Causes: []record.Cause{record.Silence}}), 10)
		return found
	}
	assert.Empty(t, silent(now))
	assert.Equal(t, []outbox.RunRef{run}, silent(now+1000))
	assert.Empty(t, silent(now+1), "the clock stepped back into the lease")
}

func TestSearchIgnoresCaseInAnyScriptAndSpansNoTwoTexts(t *testing.T) {
	d := newDiary(t)
	d.order("acme", "default", "host", "ΟΔΟΣ \"Straße\"\n<Ärger> C:\\Temp")
	for text, want := range map[string]int{"οδος": 1, "οδοσ": 1, `"straße"`: 1, "\n<äRGER>": 1, `c:\temp`: 1, `\n`: 0, "temphost": 0, ".*": 0} {
		found, _ := d.directives(ofAcme(outbox.Query{Text: text}), 10)
		assert.Len(t, found, want, text)
	}
}

func TestSubjectTimeAndCauseReadLittleOfALongChainAndASearchStopsShort(t *testing.T) {
	t.Parallel()
	const long = 2500
	d := newDiary(t)
	work := func(n int, subject string, end func(record.Ref) record.Body) {
		for range n {
			d.now += 10
			seq := d.order("acme", "default", subject, "job")
			d.claim(seq)
			d.add(end(d.item(seq).Ref()))
		}
	}
	report := strings.Repeat("many words ", 100)
	ack := func(ref record.Ref) record.Body {
		return &record.Ack{Ref: ref, Account: record.Account{Report: report}}
	}
	work(long/2, "/srv/common", ack)
	d.now -= 3 * long // The clock steps back.
	work(3, "/srv/rare/x", func(ref record.Ref) record.Body { return &record.Nack{Ref: ref, Reason: "needle"} })
	moment := d.now
	work(long/2, "/srv/common", ack)

	for name, q := range map[string]outbox.Query{
		"a folder":              {Subject: "/srv/rare"},
		"a time, twice":         {Span: &table.Span{From: moment, Until: moment + 20}},
		"a time and a search":   {Span: &table.Span{From: moment, Until: moment + 20}, Text: "job"},
		"a folder and a search": {Subject: "/srv/rare", Text: "needle"},
		"a cause or a status":   {Subject: "/srv", Causes: []record.Cause{record.Nacked}, Filter: outbox.Filter{Statuses: []record.Status{record.StatusStaged}}},
	} {
		assert.Less(t, d.cost(func() {
			directives, _ := d.directives(ofAcme(q), 50)
			runs, _ := d.runs(ofAcme(q), 50)
			assert.NotEmpty(t, directives, name)
			assert.Len(t, runs, len(directives), name)
		}), long/8, name)
	}
	directives, stops := d.directives(ofAcme(outbox.Query{Text: "needle"}), 50)
	runs, runStops := d.runs(ofAcme(outbox.Query{Text: "needle"}), 50)
	assert.Equal(t, []int{3, 3}, []int{len(directives), len(runs)})
	assert.Greater(t, min(stops, runStops), 2)
}
