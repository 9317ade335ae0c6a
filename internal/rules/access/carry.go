package access

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(checkCarried, lineage.AtStart(applyCarried)) }

// maxCarried is how many of the latest requests the next log knows. They fit in one record.
const maxCarried = 10_000

// Carry returns the records that give the next log every token, and the latest requests.
func Carry(t table.Tables) (carried []record.Body) {
	for _, k := range All(t) {
		if carried = append(carried, &k.Token); k.Revoked {
			carried = append(carried, &record.TokenRevoke{SHA256: k.SHA256})
		}
	}
	if latest := latestRequests(t); len(latest) > 0 {
		carried = append(carried, &record.CarriedRequests{Requests: latest})
	}
	return carried
}

func latestRequests(t table.Tables) (digits []string) {
	type request struct {
		Span
		id [requestID]byte
	}
	var latest []request
	trim := func() {
		slices.SortFunc(latest, func(a, b request) int { return cmp.Compare(a.First, b.First) })
		latest = slices.Delete(latest, 0, max(0, len(latest)-maxCarried))
	}
	for key, data := range t.Scan(requests.Key(), nil) {
		r := request{id: [requestID]byte(key[len(requests):])}
		table.Decode(data, &r.Span)
		if latest = append(latest, r); len(latest) == 4*maxCarried {
			trim()
		}
	}
	trim()
	for _, r := range latest {
		digits = append(digits, hex.EncodeToString(r.id[:]))
	}
	return digits
}

// Earlier reports whether the request was made to an earlier log, which has its records.
func (s Span) Earlier() bool { return s.First < 0 }

func checkCarried(c *record.CarriedRequests) error {
	misspelled := func(digits string) bool {
		id, _ := hex.DecodeString(digits)
		return len(id) != requestID || hex.EncodeToString(id) != digits
	}
	if len(c.Requests) > maxCarried || slices.ContainsFunc(c.Requests, misspelled) {
		return fault.Errorf(fault.OutOfRange, "up to %d requests are carried, each as %d hex digits", maxCarried, 2*requestID)
	}
	return nil
}

// applyCarried numbers the requests from below 0, which keeps their order.
func applyCarried(t table.Tables, step record.Step, c *record.CarriedRequests) {
	if !t.HasViews() {
		return
	}
	for i, digits := range c.Requests {
		id, _ := hex.DecodeString(digits) // checked
		table.Save(t, requests.Key().Bytes(id), &Span{First: int64(i - len(c.Requests)), End: step.Seq})
	}
}
