package outbox

import (
	"math"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// The views. A directive that waits is in timetables, where its delay and its TTL pass by themselves.
// A lease's end changes more, so an item with an open run is filed under what it is at some moment,
// with the span of time for which that holds, and [RefreshViews] moves it once that is over. So every
// question costs only its answer, and no answer depends on when an item was filed.
const (
	listed   table.Name = "vl" // tenant, topic or otherTopics, status, ↓seq
	waiting  table.Name = "vw" // tenant, topic or otherTopics: a timetable of ↓seq, staged and then expired
	ready    table.Name = "vr" // tenant, topic, lane, queued: a timetable of ↓priority, seq
	counts   table.Name = "vc" // tenant, status → count; the expired count as staged
	delays   table.Name = "vd" // each moment at which one ends
	lapsed   table.Name = "vx" // seq, while no record notes the lapse
	spanEnds table.Name = "ve" // until, seq
	spanFrom table.Name = "vf" // ↓from, seq
	trail    table.Name = "vt" // seq, the seq of each later record about it
	runOrder table.Name = "vo" // tenant, ↓claim's seq, seq, attempt
)

// otherTopics lists a second time what is not in the default topic. With that topic's own list it
// makes up the whole, and so most directives are listed once.
const otherTopics = ""

// longAgo is before any clock's time.
const longAgo = 1

// A filing is where the views have an item.
type filing struct {
	status record.Status // never expired
	turn   table.Span    // when it can be claimed, if it is staged
	inLine bool          // no earlier step of its queue holds it back
	lapsed bool
	holds  table.Span // when the filing is true; 0 for no bound
}

func (f *filing) code(c *table.Codec) {
	table.Texts(c, &f.status)
	c.Bools(&f.inLine, &f.lapsed)
	f.turn.Code(c)
	f.holds.Code(c)
}

func (it *Item) filing(t table.Tables, now int64) filing {
	f := filing{status: it.at(t, now).Status}
	if f.status == record.StatusStaged || f.status == record.StatusExpired {
		f.status, f.inLine, f.turn = record.StatusStaged, !it.Behind, table.Span{From: it.NotBefore, Until: it.ExpiresAt}
		if it.outlived(t) {
			f.turn.Until = longAgo
		}
	}
	if it.Status != record.StatusClaimed {
		return f
	}
	f.lapsed = f.status != record.StatusClaimed
	switch from, until := it.Run.Lease.Span(); {
	case now < from:
		f.holds.Until = from
	case now < until:
		f.holds = table.Span{From: from, Until: until}
	default:
		f.holds.From = until
	}
	return f
}

// save stores an item, and files it as it stands at now.
func save(t table.Tables, it *Item, now int64) {
	if t.HasViews() {
		it.file(t, it.filing(t, now))
	}
	table.Save(t, items.Key().Int(it.Seq), it)
}

func (it *Item) file(t table.Tables, to filing) {
	from := it.filed
	it.filed = to
	if from.status != to.status || from.turn != to.turn || from.inLine != to.inLine {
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
	move(from.holds.Until, to.holds.Until, func(moment int64) table.Key { return spanEnds.Key().Int(moment).Int(it.Seq) })
	move(from.holds.From, to.holds.From, func(moment int64) table.Key { return spanFrom.Key().Desc(moment).Int(it.Seq) })
}

// list enters the item in the lists that a filing names, or takes it out of them.
func (it *Item) list(t table.Tables, f filing, present bool) {
	if f.status == "" {
		return
	}
	schedule, change := table.Timetable.Remove, int64(-1)
	if present {
		schedule, change = table.Timetable.Add, 1
	}
	for _, topic := range []string{it.Topic, otherTopics} {
		if f.status == record.StatusStaged {
			schedule(waitingList(it.Tenant, topic), t, table.Key{}.Desc(it.Seq), f.turn)
		} else {
			table.Mark(t, listPrefix(it.Tenant, topic, f.status).Desc(it.Seq), present)
		}
		if it.Topic == directive.DefaultTopic {
			break
		}
	}
	if f.status == record.StatusStaged {
		table.Mark(t, signed.Key().Text(it.Signer).Int(it.Seq), present)
	}
	if f.inLine {
		place := make(table.Key, 0, 16).Desc(it.Priority).Int(it.Seq)
		schedule(readyList(it.Tenant, it.Topic, it.Lane, it.Queue != ""), t, place, f.turn)
	}
	if present && f.turn.From != 0 {
		t.Put(delays.Key().Int(f.turn.From), nil)
	}
	key := counts.Key().Text(it.Tenant).Text(string(f.status))
	table.SaveInt(t, key, table.LoadInt(t, key)+change)
}

func listPrefix(tenant, topic string, status record.Status) table.Key {
	return listed.Key().Text(tenant).Text(topic).Text(string(status))
}

func waitingList(tenant, topic string) table.Timetable {
	return table.Timetable{Prefix: waiting.Key().Text(tenant).Text(topic)}
}

func readyList(tenant, topic string, lane directive.Lane, queued bool) table.Timetable {
	mark := []byte{0}
	if queued {
		mark[0] = 1
	}
	return table.Timetable{Prefix: ready.Key().Text(tenant).Text(topic).Text(string(lane)).Bytes(mark), UsualRank: noPriority}
}

var noPriority = table.Key{}.Desc(0)

func noteRecord(t table.Tables, seq, recordSeq int64) {
	if t.HasViews() {
		t.Put(trail.Key().Int(seq).Int(recordSeq), nil)
	}
}

// listRun enters the item's latest run in its tenant's list of runs, or takes it out.
func listRun(t table.Tables, it *Item, present bool) {
	if t.HasViews() {
		table.Mark(t, runOrder.Key().Text(it.Tenant).Desc(it.Run.ClaimSeq).Int(it.Seq).Int(it.Run.Attempt), present)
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
	return len(stale) < limit && sweepOutlived(t, now, limit)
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
