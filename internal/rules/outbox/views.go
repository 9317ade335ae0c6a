package outbox

import (
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/table"
)

// The views. Each item is filed under what it is at some moment, together with the span of time for
// which that holds. [Refile] moves those whose span does not hold now. So every question costs only
// its answer, however many items have expired, and no answer depends on when an item was filed.
const (
	listed   table.Name = "vl" // tenant, topic or "", status, ↓seq
	ready    table.Name = "vr" // tenant, topic, lane, queued, ↓priority, seq
	counts   table.Name = "vc" // tenant, status → count
	lapsed   table.Name = "vx" // seq, while no record notes the lapse
	spanEnds table.Name = "ve" // until, seq
	spanFrom table.Name = "vf" // ↓from, seq
	trail    table.Name = "vt" // seq, the seq of each later record about it
	runOrder table.Name = "vo" // tenant, ↓claim's seq, seq, attempt
)

// A filing is where the views have an item.
type filing struct {
	status      api.Status
	ready       bool
	lapsed      bool
	from, until int64 // 0 for no bound
}

func (f *filing) code(c *table.Codec) {
	table.Texts(c, &f.status)
	c.Bools(&f.ready, &f.lapsed)
	c.Ints(&f.from, &f.until)
}

func (it *Item) filing(t table.Tables, now int64) filing {
	f := filing{status: it.at(t, now).Status}
	var changes []int64
	if it.Status.Active() {
		changes = append(changes, it.ExpiresAt, it.NotBefore)
	}
	if it.Status == api.Claimed {
		from, until := it.Run.Lease.Span()
		changes = append(changes, from, until)
		f.lapsed = f.status != api.Claimed
	}
	f.ready = f.status == api.Staged && now >= it.NotBefore && !it.Behind
	for _, moment := range changes {
		if moment <= now {
			f.from = max(f.from, moment)
		} else if f.until == 0 || moment < f.until {
			f.until = moment
		}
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
	if from.status != to.status {
		it.list(t, from.status, -1)
		it.list(t, to.status, 1)
	}
	if from.ready != to.ready {
		table.Mark(t, readyPrefix(it.Tenant, it.Topic, it.Lane, it.Queue != "").Desc(it.Priority).Int(it.Seq), to.ready)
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
	move(from.until, to.until, func(moment int64) table.Key { return spanEnds.Key().Int(moment).Int(it.Seq) })
	move(from.from, to.from, func(moment int64) table.Key { return spanFrom.Key().Desc(moment).Int(it.Seq) })
}

func (it *Item) list(t table.Tables, status api.Status, change int64) {
	if status == "" {
		return
	}
	table.Mark(t, listPrefix(it.Tenant, "", status).Desc(it.Seq), change > 0)
	table.Mark(t, listPrefix(it.Tenant, it.Topic, status).Desc(it.Seq), change > 0)
	key := counts.Key().Text(it.Tenant).Text(string(status))
	table.SaveInt(t, key, table.LoadInt(t, key)+change)
}

func noteRecord(t table.Tables, seq, recordSeq int64) {
	if t.HasViews() {
		t.Put(trail.Key().Int(seq).Int(recordSeq), nil)
	}
}

func noteRun(t table.Tables, it *Item) {
	if !t.HasViews() {
		return
	}
	t.Put(runOrder.Key().Text(it.Tenant).Desc(it.Run.ClaimSeq).Int(it.Seq).Int(it.Run.Attempt), nil)
}

// Refile brings the views to now. It moves at most limit items, and reports whether it is done.
func Refile(t table.Tables, now int64, limit int) bool {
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
		it := stored(t, seq)
		save(t, &it, now)
	}
	return len(stale) < limit
}

// NextChange returns the next moment at which time alone may change an item, or 0 for never.
func NextChange(t table.Tables) int64 {
	for key := range t.Scan(spanEnds.Key(), nil) {
		return key.IntAt(1)
	}
	return 0
}
