package outbox

import (
	"math"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// The views are secondary indexes, so that a query reads little more than its answer.
//
// A waiting directive is listed in timetables, which need no update when its delay or its TTL passes.
// The end of a lease changes more than a timetable can express. So an item with an open run is listed
// under its status at one moment, along with the span of time in which that stays true, and
// [RefreshViews] lists it again once the clock has left that span.
const (
	listed   table.Name = "vl" // tenant, topic or otherTopics, status, ↓seq
	waiting  table.Name = "vw" // tenant, topic or otherTopics: a timetable of ↓seq, staged and then expired
	ready    table.Name = "vr" // a readyList: a timetable of ↓priority, seq
	counts   table.Name = "vc" // tenant, status → count; the expired count as staged
	delays   table.Name = "vd" // each moment at which a delay ends
	lapsed   table.Name = "vx" // seq, while no record notes the lapse
	spanEnds table.Name = "ve" // until, seq
	spanFrom table.Name = "vf" // ↓from, seq
	history  table.Name = "vt" // seq, the seq of each later record about it
	runOrder table.Name = "vo" // tenant, ↓claim's seq, seq, attempt
	byCause  table.Name = "vy" // tenant, end cause: a set of claims' seqs
)

// otherTopics names a list of every directive outside the default topic. It and the default topic's list
// together hold all of a tenant's directives, while most directives are listed only once.
const otherTopics = ""

// longAgo is before any clock's time.
const longAgo = 1

// A placement says which views list an item, so that it can be taken out of them again.
type placement struct {
	status    record.Status // never expired
	claimable table.Span    // when it can be claimed, if it is staged
	unblocked bool          // no earlier step of its queue holds it back
	lapsed    bool
	cause     record.Cause // of its latest run, if that has ended
	claim     int64        // of that run
	overdue   bool         // it is the expired head of a queue
	stuck     int64        // the ID of its item in the inbox, or 0
	valid     table.Span   // when this placement is correct; 0 for no bound
}

func (f *placement) code(c *table.Codec) {
	table.Texts(c, (*string)(&f.status), (*string)(&f.cause))
	c.Bools(&f.unblocked, &f.lapsed, &f.overdue)
	c.Ints(&f.stuck, &f.claim)
	f.claimable.Code(c)
	f.valid.Code(c)
}

func (it *Item) placementAt(t table.Tables, now int64) placement {
	present := it.at(t, now)
	f := placement{status: present.Status, cause: present.Run.Cause}
	if f.cause != "" {
		f.claim = it.Run.ClaimSeq
	}
	if f.status == record.StatusStaged || f.status == record.StatusExpired {
		f.status, f.unblocked, f.claimable = record.StatusStaged, !it.Behind, table.Span{From: it.NotBefore, Until: it.ExpiresAt}
		if it.everExpired(t) {
			f.claimable.Until = longAgo
		}
	}
	if it.Status != record.StatusClaimed {
		return f
	}
	f.lapsed = f.status != record.StatusClaimed
	switch from, until := it.Run.Lease.Span(); {
	case now < from:
		f.valid.Until = from
	case now < until:
		f.valid = table.Span{From: from, Until: until}
	default:
		f.valid.From = until
	}
	return f
}

// save stores an item, and lists it in the views as it stands at now.
func save(t table.Tables, it *Item, now int64) { saveAfter(t, it, it.Last, now) }

// saveAfter is save for a change that the record at cause has made, which may be about another directive.
func saveAfter(t table.Tables, it *Item, cause, now int64) {
	from := it.placed
	if t.HasViews() {
		to := it.placementAt(t, now)
		it.watchExpiry(t, &to, now)
		it.placed = to
		it.listCause(t, from)
		it.noteStuck(t, from, cause, now)
	}
	if replay, ok := t.(*Replay); ok {
		replay.hold(it, from)
	} else {
		it.write(t, from)
	}
}

// write stores an item that is listed by an earlier placement.
func (it *Item) write(t table.Tables, from placement) {
	if it.placed != from {
		it.relist(t, from)
	}
	table.Save(t, items.Key().Int(it.Seq), it)
}

// listCause lists the item's latest run under the cause of its end.
func (it *Item) listCause(t table.Tables, from placement) {
	to := &it.placed
	if from.cause == to.cause && from.claim == to.claim || !t.Searchable() {
		return
	}
	if from.lapsed { // Any other end of a run is final.
		causeList(it.Tenant, from.cause).Mark(t, from.claim, false)
	}
	if to.cause != "" {
		causeList(it.Tenant, to.cause).Mark(t, to.claim, true)
	}
}

// relist moves the item from the lists of an earlier placement to those of its own.
func (it *Item) relist(t table.Tables, from placement) {
	to := it.placed
	if from.status != to.status || from.claimable != to.claimable || from.unblocked != to.unblocked {
		it.list(t, from, false)
		it.list(t, to, true)
	}
	if from.lapsed != to.lapsed {
		table.Mark(t, lapsed.Key().Int(it.Seq), to.lapsed)
	}
	move := func(from, to int64, key func(moment int64) table.Key) {
		if from != to && from != 0 {
			t.Delete(key(from))
		}
		if from != to && to != 0 {
			t.Put(key(to), nil)
		}
	}
	move(from.valid.Until, to.valid.Until, func(moment int64) table.Key { return spanEnds.Key().Int(moment).Int(it.Seq) })
	move(from.valid.From, to.valid.From, func(moment int64) table.Key { return spanFrom.Key().Desc(moment).Int(it.Seq) })
}

// list enters the item in the lists that a placement names, or takes it out of them.
func (it *Item) list(t table.Tables, f placement, present bool) {
	if f.status == "" {
		return
	}
	schedule, change := table.Timetable.Remove, int64(-1)
	if present {
		schedule, change = table.Timetable.Add, 1
	}
	for _, topic := range []string{it.Topic, otherTopics} {
		if f.status == record.StatusStaged {
			schedule(waitingList(it.Tenant, topic), t, table.Key{}.Desc(it.Seq), f.claimable)
		} else {
			table.Mark(t, listPrefix(it.Tenant, topic, f.status).Desc(it.Seq), present)
		}
		if it.Topic == directive.DefaultTopic {
			break
		}
	}
	if f.status == record.StatusStaged {
		table.Mark(t, bySigner.Key().Text(it.Signer).Int(it.Seq), present)
	}
	if f.unblocked {
		rank := make(table.Key, 0, 16).Desc(it.Priority).Int(it.Seq)
		for _, list := range it.readyLists() {
			schedule(list, t, rank, f.claimable)
		}
	}
	if present && f.claimable.From != 0 {
		t.Put(delays.Key().Int(f.claimable.From), nil)
	}
	key := counts.Key().Text(it.Tenant).Text(string(f.status))
	table.SaveInt(t, key, table.LoadInt(t, key)+change)
}

func listPrefix(tenant, topic string, status record.Status) table.Key {
	return listed.Key().Text(tenant).Text(topic).Text(string(status))
}

func causeList(tenant string, cause record.Cause) table.SeqSet {
	return table.SeqSet{Prefix: byCause.Key().Text(tenant).Text(string(cause))}
}

func waitingList(tenant, topic string) table.Timetable {
	return table.Timetable{Prefix: waiting.Key().Text(tenant).Text(topic)}
}

func addToHistory(t table.Tables, seq, recordSeq int64) {
	if t.HasViews() {
		table.Mark(t, history.Key().Int(seq).Int(recordSeq), true)
	}
}

// listNew enters a new item in the views that it never leaves.
func (it *Item) listNew(t table.Tables, d *record.Directive) {
	if !t.HasViews() {
		return
	}
	if scope := d.Order.Scope; scope != nil && scope.Subject != it.Path {
		it.spelled = scope.Subject
	}
	if t.Searchable() {
		it.listBySubject(t, bySubject, it.Seq, true)
		it.listWords(t, it.Seq, d)
	}
}

// listRun enters the item's latest run in the lists of runs, or takes it out.
func listRun(t table.Tables, it *Item, present bool) {
	if t.Searchable() {
		table.Mark(t, runOrder.Key().Text(it.Tenant).Desc(it.Run.ClaimSeq).Int(it.Seq).Int(it.Run.Attempt), present)
		it.listBySubject(t, runsBySubject, it.Run.ClaimSeq, present)
	}
}

// RefreshViews brings the views to now. It moves at most limit items, and reports whether it is done.
func RefreshViews(t table.Tables, now int64, limit int) bool {
	var stale []int64
	for key := range t.Scan(spanEnds.Key(), nil) {
		if key.IntAt(1) > now || len(stale) == limit {
			break
		}
		stale = append(stale, key.IntAt(0))
	}
	for key := range t.Scan(spanFrom.Key(), nil) {
		if key.DescAt(1) <= now || len(stale) == limit {
			break
		}
		stale = append(stale, key.IntAt(0))
	}
	for _, seq := range stale {
		save(t, stored(t, seq), now)
	}
	return len(stale) < limit && sweepExpired(t, now, limit)
}

// NextChange returns the next moment at which time alone may end a run or let a claim through.
func NextChange(t table.Tables, now int64) int64 {
	next := int64(math.MaxInt64)
	for _, key := range table.First(t, spanEnds.Key(), nil, 1) {
		next = key.IntAt(1)
	}
	for _, key := range table.First(t, delays.Key(), delays.Key().Int(now+1), 1) {
		next = min(next, key.IntAt(0))
	}
	// A queue gives up its slot when its head expires.
	for _, lane := range directive.Lanes() {
		for head := range slotHeads(t, Slots(t, lane, now), now) {
			if head.Status == record.StatusStaged {
				next = min(next, head.ExpiresAt)
			}
		}
	}
	return next
}
