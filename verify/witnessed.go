package verify

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/text"
)

// Witnessed says what the witnesses of a policy saw of a chain, and when. A witness that cosigned a
// checkpoint has seen every record before its end, so those of a quorum need not have cosigned the same one.
type Witnessed struct {
	Quorum      string `json:"quorum"`      // the policy's rule, as in "2 of (a, b, c)"
	Records     int64  `json:"records"`     // how many a quorum has seen, from the first on
	Unwitnessed int64  `json:"unwitnessed"` // how many come after those
	Unseen      int64  `json:"unseen"`      // how many of these have not one cosignature
	// AsOfMS is the latest time at which a quorum was shown nothing beyond the checkpoints. The log may have grown since.
	AsOfMS         int64           `json:"as_of_ms,omitzero"`
	Sightings      []Sighting      `json:"sightings"` // each has more records and a later time than the one before
	Witnesses      []Cosignature   `json:"witnesses"` // the newest of each that has any
	Contradictions []Contradiction `json:"contradictions,omitempty"`
	Ignored        []string        `json:"ignored,omitempty"` // why some cosignatures do not count
}

// A Contradiction is the record whose own time is furthest from what witnesses say, if that is over five minutes.
type Contradiction struct {
	Line int64 `json:"line"`
	AtMS int64 `json:"at_ms"` // the record's own time
	// Witness had seen the record at WitnessMS, before its own time. If there is no Witness, the record
	// looks backdated: at WitnessMS, after its own time, a quorum was still shown a chain without it.
	Witness   string `json:"witness,omitzero"`
	WitnessMS int64  `json:"witness_ms"`
}

func (c Contradiction) String() string {
	dated := fmt.Sprintf("line %d is dated %s", c.Line, text.Time(c.AtMS))
	if c.Witness == "" {
		return fmt.Sprintf("%s, but at %s a quorum of witnesses was still shown a chain without it", dated, text.Time(c.WitnessMS))
	}
	return fmt.Sprintf("%s, but the witness %s had seen it by %s", dated, text.Line(c.Witness), text.Time(c.WitnessMS))
}

func (c Contradiction) apartMS() int64 { return max(c.AtMS-c.WitnessMS, c.WitnessMS-c.AtMS) }

// A timeline collects what is needed to hold a chain to a policy, as the lines stream by.
type timeline struct {
	*Policy
	sealers []ed25519.PublicKey // unlike a key that a record merely names, each of these has signed
	periods []period
	current int
}

// A period is the records from the end of one checkpoint to the end of the next.
type period struct {
	end              int64
	earliest, latest moment
	cosignatures     []Cosignature // of the checkpoints that end it
}

// A moment is a record's line and its own time.
type moment struct{ line, atMS int64 }

// newTimeline returns nil if there is no policy.
func newTimeline(policy *Policy, checkpoints []Checkpoint) *timeline {
	if policy == nil {
		return nil
	}
	ends := map[int64]bool{1<<63 - 1: true}
	for _, c := range checkpoints {
		ends[c.Size] = true
	}
	t := &timeline{Policy: policy}
	for _, end := range slices.Sorted(maps.Keys(ends)) {
		t.periods = append(t.periods, period{end: end})
	}
	return t
}

func (t *timeline) add(e *chain.Entry) {
	if n := len(t.sealers); e.Sig != nil && (n == 0 || !t.sealers[n-1].Equal(e.Sealer)) {
		t.sealers = append(t.sealers, e.Sealer)
	}
	t.addTime(e.Seq, e.At)
}

func (t *timeline) addTime(seq, at int64) {
	for seq >= t.periods[t.current].end {
		t.current++
	}
	p, now := &t.periods[t.current], moment{seq + 1, at}
	if p.earliest.line == 0 || at < p.earliest.atMS {
		p.earliest = now
	}
	if p.latest.line == 0 || at > p.latest.atMS {
		p.latest = now
	}
}

// checkLog holds the chain to the policy's log lines. If the audit was given no key, it takes one from them.
func (a *audit) checkLog() error {
	t := a.timeline
	if t == nil {
		return nil
	}
	for _, sealer := range t.sealers {
		if err := t.CheckLog(a.report.Origin, sealer); err == nil && len(a.key) == 0 {
			a.key, a.report.Sealed = sealer, true
		}
	}
	return t.CheckLog(a.report.Origin, t.sealers...)
}

// checkQuorum runs once every checkpoint is known to be of the chain.
func (a *audit) checkQuorum() (err error) {
	if a.timeline != nil {
		a.report.Witnessed, err = a.timeline.conclude("this chain", a.Checkpoints, a.report.Tip.Records)
	}
	if err != nil || a.MaxAge <= 0 {
		return err
	}
	switch w := a.report.Witnessed; {
	case w == nil || w.AsOfMS == 0:
		return errorf(NoQuorum, "nobody vouches for the chain's age: that takes a policy with a quorum")
	case w.OlderThan(a.MaxAge):
		return errorf(NoQuorum, "no quorum has cosigned this chain in the last %s: its newest cosignatures are of %s",
			text.Duration(a.MaxAge.Milliseconds()), text.Time(w.AsOfMS))
	}
	return nil
}

// OlderThan reports whether a quorum has cosigned, but last did so over that long ago by this machine's clock.
func (w *Witnessed) OlderThan(age time.Duration) bool {
	return w.AsOfMS != 0 && time.Since(time.UnixMilli(w.AsOfMS)) > age
}

// conclude says what the witnesses of some checkpoints saw of a chain of so many records.
func (t *timeline) conclude(what string, checkpoints []Checkpoint, records int64) (*Witnessed, error) {
	w := &Witnessed{Quorum: t.quorum.String()}
	for _, c := range checkpoints {
		valid, ignored, err := t.cosignatures(c)
		if err != nil {
			return nil, err
		}
		i, _ := slices.BinarySearchFunc(t.periods, c.Size, func(p period, size int64) int { return cmp.Compare(p.end, size) })
		t.periods[i].cosignatures = append(t.periods[i].cosignatures, valid...)
		w.Ignored = append(w.Ignored, ignored...)
	}
	slices.Sort(w.Ignored)
	w.Ignored = slices.Compact(w.Ignored)
	seen := t.lookBack(w)
	t.lookForward(w)
	w.Unwitnessed, w.Unseen = records-w.Records, records
	for _, s := range w.Witnesses {
		w.Unseen = min(w.Unseen, records-s.Records)
	}
	if w.Records == 0 && t.quorum != nil {
		return w, t.errNoQuorum(what, seen, w.Ignored)
	}
	return w, nil
}

// lookBack finds by when each period had been seen, and returns when each witness first saw anything.
func (t *timeline) lookBack(w *Witnessed) witnessTimes {
	seen, worst := witnessTimes{}, map[string]Contradiction{}
	for _, p := range slices.Backward(t.periods) {
		for _, s := range p.cosignatures {
			seen[s.Witness] = min(cmp.Or(seen[s.Witness], s.AtMS), s.AtMS)
		}
		if s := t.sighting(p.end, seen); s != nil && (w.Records == 0 || s.ByMS < w.Sightings[len(w.Sightings)-1].ByMS) {
			w.Records, w.Sightings = max(w.Records, p.end), append(w.Sightings, *s)
		}
		for name, at := range seen {
			if p.latest.atMS-at > max(clockSkewMS, worst[name].apartMS()) {
				worst[name] = Contradiction{p.latest.line, p.latest.atMS, name, at}
			}
		}
	}
	slices.Reverse(w.Sightings)
	for _, name := range slices.Sorted(maps.Keys(worst)) {
		w.Contradictions = append(w.Contradictions, worst[name])
	}
	return seen
}

// lookForward finds until when the log showed a chain that lacked each period.
func (t *timeline) lookForward(w *Witnessed) {
	// Times are negated, so that the least that a quorum reaches is the latest.
	until, newest := witnessTimes{}, map[string]Cosignature{}
	var worst Contradiction
	for _, p := range t.periods {
		if p.earliest.line != 0 && w.AsOfMS-p.earliest.atMS > max(clockSkewMS, worst.apartMS()) {
			worst = Contradiction{Line: p.earliest.line, AtMS: p.earliest.atMS, WitnessMS: w.AsOfMS}
		}
		for _, s := range p.cosignatures {
			until[s.Witness] = min(until[s.Witness], -s.AtMS)
			if last := newest[s.Witness]; s.Records > last.Records || s.AtMS > last.AtMS {
				newest[s.Witness] = s
			}
		}
		at, _ := t.quorum.reached(until)
		w.AsOfMS = -at
	}
	if worst.Line != 0 {
		w.Contradictions = append(w.Contradictions, worst)
	}
	for _, witness := range t.Witnesses {
		if s, ok := newest[witness.Name]; ok {
			w.Witnesses = append(w.Witnesses, s)
		}
	}
}

// noteScope says in a report what the witnesses show, and what they leave open.
func (w *Witnessed) noteScope(add func(checked bool, what string)) {
	if w == nil || w.Records == 0 {
		return
	}
	add(true, fmt.Sprintf("that a quorum of witnesses had seen the first %d records by %s", w.Records, text.Time(w.Sightings[len(w.Sightings)-1].ByMS)))
	add(false, fmt.Sprintf("whether the witnesses were shown more records after %s", text.Time(w.AsOfMS)))
}
