package outbox

import (
	"cmp"
	"encoding/hex"
	"iter"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/table"
)

// All of these read the views, which the caller has brought to now with [Refile].

func listPrefix(tenant, topic string, status api.Status) table.Key {
	return listed.Key().Text(tenant).Text(topic).Text(string(status))
}

func readyPrefix(tenant, topic string, lane directive.Lane, queued bool) table.Key {
	key := ready.Key().Text(tenant).Text(topic).Text(string(lane))
	if queued {
		return append(key, 1)
	}
	return append(key, 0)
}

// List returns up to limit directives of a tenant that are older than before, newest first.
// An empty topic means any.
func List(t table.Tables, tenant, topic string, statuses []api.Status, before int64, limit int) []int64 {
	var prefixes []table.Key
	for _, status := range statuses {
		prefixes = append(prefixes, listPrefix(tenant, topic, status))
	}
	return table.Newest(t, prefixes, before, limit)
}

// Staged yields the staged directives of a topic, newest first.
func Staged(t table.Tables, tenant, topic string, now int64) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for key := range t.Scan(listPrefix(tenant, topic, api.Staged), nil) {
			if !yield(Load(t, key.DescAt(0), now)) {
				return
			}
		}
	}
}

// A turn is a ready directive's place in line.
type turn struct{ priority, seq int64 }

func inTurn(turns []turn, limit int) []int64 {
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.seq, b.seq)) })
	seqs := make([]int64, min(limit, len(turns)))
	for i := range seqs {
		seqs[i] = turns[i].seq
	}
	return seqs
}

func appendTurns(turns []turn, t table.Tables, prefix table.Key, limit int) []turn {
	for _, key := range table.First(t, prefix, nil, limit) {
		turns = append(turns, turn{priority: key.DescAt(1), seq: key.IntAt(0)})
	}
	return turns
}

// FreeList returns up to limit directives that a free hand can claim now, in their turn.
func FreeList(t table.Tables, tenant, topic string, limit int) []int64 {
	var turns []turn
	for _, lane := range directive.Lanes() {
		turns = appendTurns(turns, t, readyPrefix(tenant, topic, lane, false), limit)
	}
	return inTurn(turns, limit)
}

// NextForPool returns the directive that a pool hand should claim now in one of the lanes, if any.
func NextForPool(t table.Tables, tenant, topic string, lanes []directive.Lane, now int64) []int64 {
	var turns []turn
	for _, lane := range lanes {
		taken := Slots(t, lane, now)
		for _, slot := range taken {
			if slot.Queue == "" || slot.Tenant != tenant {
				continue
			}
			q := LoadQueue(t, tenant, slot.Queue)
			if head, _ := q.Head(t, tenant, now); head.filed.ready && head.Topic == topic {
				turns = append(turns, turn{priority: head.Priority, seq: head.Seq})
			}
		}
		if len(taken) < settings.Slots(t, lane) {
			turns = appendTurns(turns, t, readyPrefix(tenant, topic, lane, false), 1)
			turns = appendTurns(turns, t, readyPrefix(tenant, topic, lane, true), 1)
		}
	}
	return inTurn(turns, 1)
}

// Unrecorded returns up to limit directives whose lease has lapsed with no record of that.
func Unrecorded(t table.Tables, limit int) []int64 {
	var seqs []int64
	for _, key := range table.First(t, lapsed.Key(), nil, limit) {
		seqs = append(seqs, key.IntAt(0))
	}
	return seqs
}

// Count returns how many of a tenant's directives have a status.
func Count(t table.Tables, tenant string, status api.Status) int64 {
	return table.LoadInt(t, counts.Key().Text(tenant).Text(string(status)))
}

// Counts yields each tenant's count of each status.
func Counts(t table.Tables) iter.Seq2[api.Status, int64] {
	return func(yield func(api.Status, int64) bool) {
		for key, value := range t.Scan(counts.Key(), nil) {
			if parts := strings.Split(string(key), "\x00"); !yield(api.Status(parts[1]), table.DecodeInt(value)) {
				return
			}
		}
	}
}

// Tenants returns every tenant that has a directive.
func Tenants(t table.Tables) []string {
	var tenants []string
	for key := range t.Scan(counts.Key(), nil) {
		tenant, _, _ := strings.Cut(string(key[len(counts):]), "\x00")
		tenants = append(tenants, tenant)
	}
	return slices.Compact(tenants)
}

// Having yields every directive that has one of the statuses. The caller may change them as it goes.
func Having(t table.Tables, now int64, statuses ...api.Status) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for _, tenant := range Tenants(t) {
			for _, seq := range slices.Backward(List(t, tenant, "", statuses, math.MaxInt64, math.MaxInt)) {
				if !yield(Load(t, seq, now)) {
					return
				}
			}
		}
	}
}

// WithPrefix yields the directives whose ID begins with the given lower-case hex digits.
func WithPrefix(t table.Tables, digits string) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		lowest, err := hex.DecodeString(digits + strings.Repeat("0", len(digits)%2))
		if err != nil {
			return
		}
		for key, value := range t.Scan(ids.Key(), ids.Key().Bytes(lowest)) {
			if !strings.HasPrefix(hex.EncodeToString(key[len(ids):]), digits) || !yield(table.DecodeInt(value)) {
				return
			}
		}
	}
}

// Records yields the seq of each record about the directive at seq, its own first, from a seq on.
func Records(t table.Tables, seq, from int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		if seq >= from && !yield(seq) {
			return
		}
		for key := range t.Scan(trail.Key().Int(seq), trail.Key().Int(seq).Int(from)) {
			if !yield(key.IntAt(0)) {
				return
			}
		}
	}
}

// RecordBefore returns the seq of the last record about the directive at seq that comes before end.
// Tables are only read forwards, so it bisects.
func RecordBefore(t table.Tables, seq, end int64) int64 {
	return seq + int64(sort.Search(int(end-seq), func(i int) bool {
		for next := range Records(t, seq, seq+int64(i)+1) {
			return next >= end
		}
		return true
	}))
}

// A RunRef names a run.
type RunRef struct{ Seq, Attempt int64 }

// Runs returns up to limit of a tenant's runs that were claimed before a seq, newest first.
func Runs(t table.Tables, tenant string, before int64, limit int) []RunRef {
	var refs []RunRef
	for _, key := range table.First(t, runOrder.Key().Text(tenant), runOrder.Key().Text(tenant).Desc(before-1), limit) {
		refs = append(refs, RunRef{Seq: key.IntAt(1), Attempt: key.IntAt(0)})
	}
	return refs
}

// Queues returns up to limit of a tenant's queues whose names come after the one given.
func Queues(t table.Tables, tenant, after string, limit int) []Queue {
	var found []Queue
	for _, data := range t.Scan(queues.Key().Text(tenant), append(queues.Key().Text(tenant).Text(after), 0)) {
		var q Queue
		table.Decode(data, &q)
		found = append(found, q)
		if len(found) == limit {
			break
		}
	}
	return found
}
