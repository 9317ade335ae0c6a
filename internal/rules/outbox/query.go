package outbox

import (
	"encoding/hex"
	"iter"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// All of these read the views, which the caller has brought to now with [RefreshViews].

// topicLists returns the lists that together have a topic's directives. An empty topic means any.
func topicLists(topic string) []string {
	if topic == "" {
		return []string{directive.DefaultTopic, otherTopics}
	}
	return []string{topic}
}

// A Filter says which of a tenant's directives to list. An empty topic means any.
type Filter struct {
	Tenant, Topic string
	Statuses      []record.Status
}

// List returns up to limit directives that are older than before, newest first.
func List(t table.Tables, f Filter, before int64, limit int, now int64) []int64 {
	var keys []table.Key
	from := table.Key{}.Desc(before - 1)
	for _, topic := range topicLists(f.Topic) {
		for _, status := range f.Statuses {
			switch prefix := listPrefix(f.Tenant, topic, status); status {
			case record.StatusStaged:
				keys = append(keys, waitingList(f.Tenant, topic).Unended(t, from, limit, now)...)
			case record.StatusExpired:
				keys = append(keys, waitingList(f.Tenant, topic).Ended(t, from, limit, now)...)
			default:
				keys = append(keys, table.First(t, prefix, slices.Concat(prefix, from), limit)...)
			}
		}
	}
	return table.Highest(keys, limit)
}

// Lapses returns up to limit records for the leases that have lapsed with no record of that.
func Lapses(t table.Tables, now int64, limit int) (lapses []record.Body) {
	for _, key := range table.First(t, lapsed.Key(), nil, limit) {
		it := Load(t, key.IntAt(0), now)
		lapses = append(lapses, it.Lapse())
	}
	return lapses
}

// Count adds a tenant's directives to the counts of their statuses.
func Count(t table.Tables, tenant string, now int64, sum *record.Counts) {
	prefix := counts.Key().Text(tenant)
	for key, value := range t.Scan(prefix, nil) {
		*sum.Of(record.Status(key[len(prefix) : len(key)-1])) += table.DecodeInt(value)
	}
	for _, topic := range topicLists("") {
		expired := waitingList(tenant, topic).CountEnded(t, now)
		sum.Staged, sum.Expired = sum.Staged-expired, sum.Expired+expired
	}
}

// Tenants returns every tenant that has a directive.
func Tenants(t table.Tables) []string { return TenantsAfter(t, "", math.MaxInt) }

// TenantsAfter returns up to limit of the [Tenants] whose names come after the one given.
func TenantsAfter(t table.Tables, after string, limit int) (tenants []string) {
	for key := range t.Scan(counts.Key(), counts.Key().Text(after)) {
		if tenant, _, _ := strings.Cut(string(key[len(counts):]), "\x00"); tenant != after {
			if tenants, after = append(tenants, tenant), tenant; len(tenants) == limit {
				break
			}
		}
	}
	return tenants
}

// Claimed yields every directive that has an open run. The caller may change them as it goes.
func Claimed(t table.Tables, now int64) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for _, tenant := range Tenants(t) {
			for _, seq := range slices.Backward(List(t, Filter{Tenant: tenant, Statuses: []record.Status{record.StatusClaimed}}, math.MaxInt64, math.MaxInt, now)) {
				if !yield(Load(t, seq, now)) {
					return
				}
			}
		}
	}
}

// Matching returns the first two directives, by ID, whose IDs begin with the given lower-case hex
// digits. An empty tenant means any. records is the length of the chain, for estimating the matches.
func Matching(t table.Tables, tenant, digits string, records, now int64) (found []Item) {
	if sharing := records >> (4 * len(digits)); tenant != "" && sharing > 0 {
		// A scan of IDs finds two of a tenant's n directives within about records/n entries. For a
		// tenant with few directives it is cheaper to read them all.
		if n := total(t, tenant); n < sharing && n < records/(n+1) {
			return matchingOwn(t, tenant, digits, now)
		}
	}
	for seq := range withPrefix(t, digits) {
		if it := Load(t, seq, now); tenant == "" || it.Tenant == tenant {
			if found = append(found, it); len(found) == 2 {
				break
			}
		}
	}
	return found
}

func matchingOwn(t table.Tables, tenant, digits string, now int64) (found []Item) {
	for _, seq := range List(t, Filter{Tenant: tenant, Statuses: record.Statuses()}, math.MaxInt64, math.MaxInt, now) {
		if it := Load(t, seq, now); it.Tenant == tenant && strings.HasPrefix(it.ID.String(), digits) {
			found = append(found, it)
		}
	}
	slices.SortFunc(found, func(a, b Item) int { return slices.Compare(a.ID[:], b.ID[:]) })
	return found[:min(2, len(found))]
}

// total returns how many directives a tenant has.
func total(t table.Tables, tenant string) (n int64) {
	for _, value := range t.Scan(counts.Key().Text(tenant), nil) {
		n += table.DecodeInt(value)
	}
	return n
}

// withPrefix yields the directives of all tenants whose ID begins with the digits.
func withPrefix(t table.Tables, digits string) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		var id directive.ID
		if id.UnmarshalText([]byte(digits)) == nil {
			if seq := Find(t, id); seq != 0 {
				yield(seq)
			}
			return
		}
		lowest, err := hex.DecodeString(digits + strings.Repeat("0", len(digits)%2))
		if err != nil {
			return
		}
		for key, value := range t.Scan(ids.Key(), ids.Key().Bytes(lowest)) {
			if seq := table.DecodeInt(value); !strings.HasPrefix(hex.EncodeToString(key[len(ids):]), digits) || seq > 0 && !yield(seq) {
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
		for key := range t.Scan(history.Key().Int(seq), history.Key().Int(seq).Int(from)) {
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
