package irin

import (
	"fmt"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/cosigned"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/verify"
)

var maxAgeFlag = &cmdline.Duration{Name: "max-age", Positive: true, Usage: "with --policy, fail unless a quorum has cosigned in the last `D`"}

// staleAfter is the age at which cosignatures get a warning, unless --max-age says what is acceptable.
const staleAfter = time.Hour

// demandWitnesses gives an audit the line's --policy and --max-age.
func (s *session) demandWitnesses(o *verify.Options) (err error) {
	if maxAgeFlag.IsSet() && !backend.PolicyFlag.IsSet() {
		return s.Usage("--max-age goes with --policy")
	}
	o.MaxAge = maxAgeFlag.Value()
	o.Policy, err = backend.Policy()
	return err
}

// keptCheckpoints returns the cosigned checkpoints of the store or the server. They must be read before
// the chain is, or the newest could be longer than that.
func (s *session) keptCheckpoints() (all []verify.Checkpoint, _ error) {
	if s.remote() {
		if err := s.connect(); err != nil {
			return nil, err
		}
		kept, err := client.ListCosigned.Do(s.Ctx, s.conn, client.Empty{})
		for _, item := range kept.Items {
			c, err := verify.ParseCheckpoint([]byte(item.Note))
			if err != nil {
				return nil, err
			}
			all = append(all, c)
		}
		return all, err
	}
	dir, err := s.dir()
	if err == nil {
		err = store.FinishSuccession(dir)
	}
	if err != nil {
		return nil, err
	}
	st, err := store.Open(dir, s.options())
	if err != nil {
		return nil, nil //nolint:nilerr // The audit says what is wrong with the store.
	}
	return cosigned.Read(dir, st.Identity().Origin)
}

// describeWitnessed says who saw which lines by when. Of many sightings it shows the first and the newest.
func describeWitnessed(f *text.Fields, w *verify.Witnessed) {
	const mostShown = 8
	if w == nil {
		return
	}
	var sightings []string
	from := int64(1)
	for i, s := range w.Sightings {
		// A sighting covers all before it, so one that is left out only makes some lines' time later.
		if i == 0 || i > len(w.Sightings)-mostShown {
			sightings, from = append(sightings, lineRange(from, s.Records)+" "+describeSighting(&s)), s.Records+1
		}
	}
	f.Add("quorum", "%s", w.Quorum)
	f.Add("witnessed", "%s", strings.Join(sightings, "\n"))
	end := w.Records + w.Unwitnessed
	if w.Unwitnessed > w.Unseen {
		f.Add("no quorum", "%s, with too few cosignatures here", lineRange(w.Records+1, end-w.Unseen))
	}
	if w.Unseen > 0 {
		f.Add("unwitnessed", "%s, with no cosignature here", lineRange(end-w.Unseen+1, end))
	}
}

func describeSighting(s *verify.Sighting) string {
	return fmt.Sprintf("by %s (%s)", text.Time(s.ByMS), text.Line(text.Join(s.Witnesses)))
}

func lineRange(first, last int64) string {
	if first == last {
		return fmt.Sprintf("line %d", first)
	}
	return fmt.Sprintf("lines %d to %d", first, last)
}

func witnessWarnings(w *verify.Witnessed) (all []string) {
	if w == nil {
		return nil
	}
	if !maxAgeFlag.IsSet() && w.OlderThan(staleAfter) {
		all = append(all, fmt.Sprintf("the newest cosignatures are of %s, so a rollback to that time would not show; --max-age demands newer ones",
			text.Time(w.AsOfMS)))
	}
	for _, c := range w.Contradictions {
		all = append(all, c.String())
	}
	return append(all, w.Ignored...)
}
