package model_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/internal/testkit"
)

// TestMain gives rapid defaults that repeat. The command line overrides them:
//
//	go test ./test/model -rapid.seed=0 -rapid.checks=1000
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"seed": "1", "checks": "150", "steps": "80", "nofailfile": "true"} {
		if err := flag.Set("rapid."+name, value); err != nil {
			panic(err)
		}
	}
	testkit.SlowSuite(m)
}

func TestStoreAgreesWithTheModel(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(rt *rapid.T) {
		m := &machine{model: model{now: 1798880400000, began: 1798880400000}, ctx: t.Context(), dir: t.TempDir(), seen: seen}
		var err error
		m.store, err = store.Create(m.dir, store.Plan{Tenant: "acme", Test: true}, m.options())
		require.NoError(rt, err)
		m.ops, m.forge = service.New(m.store), testkit.NewForge(t, m.dir)
		rt.Repeat(map[string]func(*rapid.T){
			"append": m.doAppend, "claim": m.doClaim, "claim by ID": m.doClaimByID, "heartbeat": m.doHeartbeat,
			"ack": m.doAck, "nack": m.doNack, "operator": m.doOperator, "extend": m.doExtend,
			"clock": m.moveClock, "deadline": m.goToDeadline, "restart": m.restart, "read": m.read,
			"release": m.doRelease, "": m.noteWrites,
		})
		m.requireList(rt, "", record.Statuses(), client.MaxPage)
		_, err = new(audit.Audit).Store(m.dir)
		require.NoError(rt, err)
	})
	t.Log(seen)
}

// A machine does each thing to both the model and the store.
type machine struct {
	model
	ctx   context.Context
	dir   string
	store *store.Store
	ops   *service.Local
	forge *testkit.Forge // only signs
	size  int64          // of the chain, after the last step
	seen  map[string]int // how often each answer came, for whoever tunes the draws
}

// noteWrites follows each step, and tells the jobs if it wrote anything.
func (m *machine) noteWrites(t *rapid.T) {
	info, err := os.Stat(filepath.Join(m.dir, "chain.jsonl"))
	require.NoError(t, err)
	for _, j := range m.jobs {
		if info.Size() > m.size {
			j.latest = max(j.latest, m.now)
		}
	}
	m.size = info.Size()
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	if len(from) == 0 {
		t.Skip("there is no " + label)
	}
	return rapid.SampledFrom(from).Draw(t, label)
}

func drawLease(t *rapid.T) int64 { return pick(t, "lease", 20*second, 300*second, second, 90*second) }

func drawTopic(t *rapid.T) string { return pick(t, "topic", "default", "default", "default.b") }

// drawJob mostly takes a job with one of the statuses, since most requests about others are refused.
func (m *machine) drawJob(t *rapid.T, likely ...client.Status) *job {
	var places []int
	anyJob := pick(t, "any job", false, false, false, true)
	for i, j := range slices.Backward(m.jobs) {
		if anyJob || m.is(j, likely...) {
			places = append(places, i)
		}
	}
	return m.jobs[pick(t, "job", places...)]
}

func (m *machine) drawHold(t *rapid.T) (*job, client.Hold) {
	j := m.drawJob(t, client.Claimed)
	var handles []string
	for _, r := range slices.Backward(j.runs) {
		handles = append(handles, r.handle, r.handle)
	}
	return j, client.Hold{Target: j.target(), Handle: pick(t, "handle", append(handles, "a guess")...)}
}

func (j *job) target() client.Target {
	return client.Target{ID: directive.NewID("acme", j.Name).String()}
}

func (m *machine) requireCode(t *rapid.T, what string, want fault.Code, err error) {
	got := ok
	if err != nil {
		got = fault.Classify(err).Code
	}
	require.Equal(t, want, got, "%s: %v", what, err)
	m.seen[what+":"+string(got)]++
}

func (m *machine) requireEntry(t *rapid.T, j *job, got client.Entry) {
	require.Equal(t, m.facts(j), factsOf(got.Row))
	require.Equal(t, client.Limits{
		MaxAttempts: j.maxAttempts, CeilingMS: j.ceiling, UsedMS: m.usedNow(j), SilenceMS: 5 * minute, NotBeforeMS: j.notUntil,
	}, got.Limits)
}

// change holds the store's answer to the model's.
func (m *machine) change(t *rapid.T, what string, j *job, got client.Changed, err error, expect func() fault.Code) {
	m.write()
	if m.requireCode(t, what, expect(), err); err == nil {
		m.requireEntry(t, j, got.Entry)
	}
}

func (m *machine) drawAsk(t *rapid.T, name string) ask {
	kind := pick(t, "kind", "new", "new", "new", "retry", "new", "dismiss", "altered")
	if len(m.jobs) > 0 && (kind == "retry" || kind == "altered") {
		a := m.jobs[rapid.IntRange(0, len(m.jobs)-1).Draw(t, "earlier")].ask
		if kind == "altered" {
			a.TTL++
		}
		return a
	}
	return ask{
		Name: name, Topic: drawTopic(t), Dismiss: kind == "dismiss", Priority: pick[int64](t, "priority", 0, 1, -1),
		Attempts: pick[int64](t, "attempts", 2, 5, 1), Ceiling: pick(t, "ceiling", 30*second, 30*minute, 2*minute),
		TTL: pick(t, "ttl", 1440*minute, 10*minute, 45*second),
	}
}

func (m *machine) doAppend(t *rapid.T) {
	req := client.AppendRequest{RequireNew: pick(t, "require new", false, false, true)}
	var asks []ask
	m.forge.Now = m.now
	for i := range pick(t, "batch", 1, 2, 3) {
		a := m.drawAsk(t, fmt.Sprint("job ", len(m.jobs), ".", i))
		data, err := json.Marshal(m.forge.Directive(a.Name, a.edit).Signed())
		require.NoError(t, err)
		asks, req.Items = append(asks, a), append(req.Items, client.Input{Directive: data})
	}
	got, err := client.Append.Do(m.ctx, m.ops, req)
	m.write()
	before := len(m.jobs)
	if m.requireCode(t, "append", m.append(asks, req.RequireNew), err); err != nil {
		return
	}
	require.Len(t, got.Old, len(asks)-(len(m.jobs)-before))
	for i, a := range asks {
		j := m.jobs[slices.IndexFunc(m.jobs, func(j *job) bool { return j.ask == a })]
		require.Equal(t, m.facts(j), factsOf(got.Rows[i]))
	}
}

func (a ask) edit(o *directive.Order, p *fence.Proposal) {
	o.TTL = time.Duration(a.TTL) * time.Millisecond
	o.Terms.Topic, o.Terms.Priority, o.Terms.MaxAttempts, o.Terms.CeilingMS = a.Topic, a.Priority, a.Attempts, a.Ceiling
	if a.Dismiss {
		p.Verdict, p.Job, p.StopCondition, p.ReturnExpectation, p.Scope = fence.Dismiss, "", "", "", nil
	}
}

func (m *machine) doClaim(t *rapid.T) { m.claimInTurn(t, drawTopic(t), pick(t, "limit", 1, 2, 200)) }

func (m *machine) claimInTurn(t *rapid.T, topic string, limit int) {
	req := client.ClaimRequest{Topic: topic, Limit: limit, LeaseMS: drawLease(t)}
	m.write()
	m.requireClaims(t, req, m.inTurn(req.Topic, req.Limit), fault.NothingToClaim)
}

func (m *machine) doClaimByID(t *rapid.T) {
	j := m.drawJob(t, client.Staged)
	req := client.ClaimRequest{ID: j.target().ID, Limit: 1, LeaseMS: drawLease(t)}
	m.write()
	m.requireClaims(t, req, slices.DeleteFunc([]*job{j}, func(j *job) bool { return !m.ready(j) }), fault.NotActionable)
}

func (m *machine) requireClaims(t *rapid.T, req client.ClaimRequest, want []*job, ifNone fault.Code) {
	req.Worker, req.Hand = "w", record.Free
	got, err := client.Claim.Do(m.ctx, m.ops, req)
	if len(want) > 0 {
		ifNone = ok
	}
	m.requireCode(t, "claim", ifNone, err)
	require.Len(t, got.Entries, len(want))
	for i, j := range want {
		m.claim(j, req.LeaseMS, got.Entries[i].Row.WorkerProvenance.OpaqueHandle)
		m.requireEntry(t, j, got.Entries[i])
	}
}

func (m *machine) doHeartbeat(t *rapid.T) {
	j, hold := m.drawHold(t)
	lease := drawLease(t)
	got, err := client.Heartbeat.Do(m.ctx, m.ops, client.HeartbeatRequest{Hold: hold, LeaseMS: lease})
	m.change(t, "heartbeat", j, got, err, func() fault.Code { return m.heartbeat(j, hold.Handle, lease) })
}

func (m *machine) doAck(t *rapid.T) {
	j, hold := m.drawHold(t)
	report := pick(t, "report", "one", "two")
	got, err := client.Ack.Do(m.ctx, m.ops, client.AckRequest{Hold: hold, Account: record.Account{Report: report}})
	m.change(t, "ack", j, got, err, func() fault.Code { return m.ack(j, hold.Handle, report) })
}

func (m *machine) doNack(t *rapid.T) {
	j, hold := m.drawHold(t)
	delay := pick(t, "delay", 10*second, 0, 2*minute)
	got, err := client.Nack.Do(m.ctx, m.ops, client.NackRequest{Hold: hold, Reason: "busy", DelayMS: delay})
	m.change(t, "nack", j, got, err, func() fault.Code { return m.nack(j, hold.Handle, delay) })
}

func (m *machine) doRelease(t *rapid.T) {
	j, hold := m.drawHold(t)
	got, err := client.Release.Do(m.ctx, m.ops, client.ReleaseRequest{Hold: hold, Reason: "unseen"})
	m.change(t, "release", j, got, err, func() fault.Code { return m.release(j, hold.Handle) })
}

func (m *machine) doOperator(t *rapid.T) {
	j := m.drawJob(t, client.Claimed, client.Returned, client.Expired, client.Acked)
	if rapid.Bool().Draw(t, "cancel") {
		got, err := client.Cancel.Do(m.ctx, m.ops, client.CancelRequest{Target: j.target()})
		m.change(t, "cancel", j, got, err, func() fault.Code { return m.cancel(j) })
		return
	}
	got, err := client.OperatorAck.Do(m.ctx, m.ops, client.OperatorAckRequest{Target: j.target(), Account: record.Account{Report: "by hand"}})
	m.change(t, "operator ack", j, got, err, func() fault.Code { return m.operatorAck(j, "by hand") })
}

func (m *machine) doExtend(t *rapid.T) {
	j := m.drawJob(t, client.Claimed, client.Returned, client.Expired)
	by := pick(t, "extension", record.Extension{Attempts: 1, CeilingMS: 10 * second, TTLMS: minute}, record.Extension{Attempts: 1},
		record.Extension{TTLMS: minute}, record.Extension{CeilingMS: second}, record.Extension{Attempts: 49})
	got, err := client.Extend.Do(m.ctx, m.ops, client.ExtendRequest{Target: j.target(), Extension: by})
	m.change(t, "extend", j, got, err, func() fault.Code { return m.extend(j, by) })
}

func (m *machine) options() store.Options {
	return store.Options{Now: time.UnixMilli(m.now).UTC().Format(time.RFC3339Nano), Seed: "model"}
}

func (m *machine) setClock(t *rapid.T, now int64) {
	var err error
	m.now = now
	m.store.Source, err = m.options().Source(true)
	require.NoError(t, err)
}

func (m *machine) moveClock(t *rapid.T) {
	m.setClock(t, m.now+pick(t, "step", 7*second, -5*second, 1, 25*second, -59*second, -61*second, 6*minute, -10*minute, 1500*minute))
}

// goToDeadline lands on, or just before, a moment at which time alone changes a job.
func (m *machine) goToDeadline(t *rapid.T) {
	j := m.drawJob(t, client.Claimed, client.Staged)
	moments := []int64{j.expires}
	switch {
	case j.status == client.Claimed:
		moments = []int64{j.run().until, j.run().renewed - minute, j.expires}
	case j.notUntil > 0:
		moments = []int64{j.notUntil, j.expires}
	}
	m.setClock(t, pick(t, "moment", moments...)-pick[int64](t, "early", 0, 1))
	if rapid.Bool().Draw(t, "claim at once") {
		m.claimInTurn(t, j.Topic, client.MaxPage)
	}
}

// restart forgets all that a process holds in memory, and perhaps the index too.
func (m *machine) restart(t *rapid.T) {
	if rapid.Bool().Draw(t, "delete the index") {
		require.NoError(t, os.RemoveAll(filepath.Join(m.dir, "index.db")))
	}
	var err error
	m.store, err = store.Open(m.dir, m.options())
	require.NoError(t, err)
	m.ops = service.New(m.store)
}

func (m *machine) read(t *rapid.T) {
	j := m.drawJob(t, record.Statuses()...)
	shown, err := client.Show.Do(m.ctx, m.ops, client.ShowRequest{Target: j.target()})
	require.NoError(t, err)
	m.requireEntry(t, j, shown)
	for i, r := range m.view(j).runs {
		row, err := client.ShowRun.Do(m.ctx, m.ops, client.RunRequest{Target: j.target(), Attempt: int64(i) + 1})
		require.NoError(t, err)
		require.Equal(t, r.facts(), factsOfRun(row.Run))
	}
	statuses := rapid.SliceOfN(rapid.SampledFrom(record.Statuses()), 1, 5).Draw(t, "statuses")
	m.requireList(t, pick(t, "topic", "", "default", "default.b"), statuses, pick(t, "page", 2, 200, 1))
}

// requireList compares a list, over all its pages, and the counts.
func (m *machine) requireList(t *rapid.T, topic string, statuses []client.Status, limit int) {
	var want, got []facts
	var counts client.Counts
	for _, j := range slices.Backward(m.jobs) {
		f := m.facts(j)
		*counts.Of(f.Status)++
		if m.is(j, statuses...) && (topic == "" || topic == j.Topic) {
			want = append(want, f)
			m.seen["listed:"+string(f.Status)+"/"+string(f.Run.Cause)]++
		}
	}
	req := client.ListRequest{Page: client.Page{Limit: limit}, Statuses: statuses, Topic: topic}
	for more := true; more; more = req.Cursor != "" {
		page, err := client.ListDirectives.Do(m.ctx, m.ops, req)
		require.NoError(t, err)
		for _, row := range page.Items {
			require.Empty(t, row.WorkerProvenance.OpaqueHandle)
			got = append(got, factsOf(row))
		}
		req.Cursor = page.Next
	}
	require.Equal(t, want, got)
	summary, err := client.Summarize.Do(m.ctx, m.ops, client.Scope{})
	require.NoError(t, err)
	require.Equal(t, counts, summary.Directives)
}
