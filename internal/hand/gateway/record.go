package gateway

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/base/text"
)

// The list has room of its own for each sort of entry, so that a flood of one hides no other.
const (
	maxCallEntries       = 1000
	maxConnectionEntries = 500
	maxRefusalEntries    = 500

	maxName   = 128
	maxReason = 200
)

// The kinds of entry.
const (
	callKind       = "call"
	connectionKind = "connection"
)

// A Record is what passed through a gateway, without its content.
type Record struct {
	Calls                     int64 // those that were reserved, which leaves out counting tokens and listing models
	InputTokens, OutputTokens int64
	Refused                   int64
	// Entries are in the order of their starts. Repeats of a refusal or a connection are added up in one
	// entry, and so is whatever finds the list full. So their sums are exact, though their number is bounded.
	Entries []client.NetEntry
}

type journal struct {
	secrets secret.Set

	mu                           sync.Mutex
	record                       Record
	alike                        map[client.NetEntry]int // the index of the entry to which more like it are added
	calls, connections, refusals int
}

// add notes a call or connection that has just ended. A metered one gets an entry of its own while there is room.
func (j *journal) add(e client.NetEntry, metered bool) {
	e.Host, e.Path, e.Model = j.clean(e.Host, maxName), j.clean(e.Path, maxName), j.clean(e.Model, maxName)
	e.Reason, e.DurationMS = j.clean(e.Reason, maxReason), max(0, time.Now().UnixMilli()-e.AtMS)

	j.mu.Lock()
	defer j.mu.Unlock()
	j.record.InputTokens += e.InputTokens
	j.record.OutputTokens += e.OutputTokens
	listed, room := &j.calls, maxCallEntries
	switch {
	case !e.Allowed:
		j.record.Refused++
		listed, room = &j.refusals, maxRefusalEntries
	case metered:
		j.record.Calls++
	default:
		listed, room = &j.connections, maxConnectionEntries
	}

	likeness := client.NetEntry{Kind: e.Kind, Allowed: e.Allowed, Host: e.Host, Reason: e.Reason, API: e.API, Path: e.Path, Model: e.Model, Status: e.Status}
	_, known := j.alike[likeness]
	if *listed >= room && !known {
		likeness = client.NetEntry{Kind: e.Kind, Allowed: e.Allowed, Reason: "too many to list"}
		e.Host, e.Reason, e.API, e.Path, e.Model, e.Status, e.AtReserve = "", likeness.Reason, "", "", "", 0, false
		metered = false
	}
	if i, known := j.alike[likeness]; known {
		sum := &j.record.Entries[i]
		sum.Count, sum.DurationMS = max(1, sum.Count)+1, sum.DurationMS+e.DurationMS
		sum.InputTokens, sum.OutputTokens = sum.InputTokens+e.InputTokens, sum.OutputTokens+e.OutputTokens
		sum.BytesSent, sum.BytesReceived = sum.BytesSent+e.BytesSent, sum.BytesReceived+e.BytesReceived
		return
	}
	if !metered {
		j.alike[likeness] = len(j.record.Entries)
	}
	*listed++
	j.record.Entries = append(j.record.Entries, e)
}

// clean makes a hand's text fit to keep. The copy lets go of the request that it was a part of.
func (j *journal) clean(s string, most int) string {
	return strings.Clone(text.Clip(strings.ToValidUTF8(j.secrets.Mask(s), "\uFFFD"), most))
}

func (j *journal) snapshot() Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	record := j.record
	record.Entries = slices.Clone(record.Entries)
	slices.SortStableFunc(record.Entries, func(a, b client.NetEntry) int { return cmp.Compare(a.AtMS, b.AtMS) })
	return record
}
