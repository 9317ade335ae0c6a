package verify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/internal/base/text"
)

// clockSkewMS is how far apart two clocks may be before one of them counts as wrong.
const clockSkewMS = 5 * 60_000

// A Cosignature is a witness's word, in the form of c2sp.org/tlog-cosignature, that at some time the
// log had shown it so many records, and never a history that they contradict.
type Cosignature struct {
	Witness string `json:"witness"` // its name in the policy
	Records int64  `json:"records"`
	AtMS    int64  `json:"at_ms"` // by its clock, to the second
	// Line is the cosignature as it stands in a checkpoint, with its LF.
	Line string `json:"-"`
}

// Cosignature returns the witness's cosignature on a checkpoint. It fails with [BadSignature] if that is
// false, and with [NoQuorum] if there is none, or it has no time or one in the future.
func (w *Witness) Cosignature(c Checkpoint) (Cosignature, error) {
	signed, err := note.Open(c.Note, note.VerifierList(w.verifier))
	if _, absent := errors.AsType[*note.UnverifiedNoteError](err); absent {
		return Cosignature{}, ErrNotCosigned
	}
	if err != nil || !strings.HasPrefix(signed.Text, c.text()) {
		return Cosignature{}, errorf(BadSignature, "the cosignature of the witness %s does not verify", text.Line(w.Name))
	}
	switch at, err := cosignature.CoSigV1Timestamp(signed.Sigs[0]); {
	case err != nil || at.Unix() <= 0:
		return Cosignature{}, errorf(NoQuorum, "the cosignature of the witness %s has no time", text.Line(w.Name))
	case at.Unix() > (time.Now().UnixMilli()+clockSkewMS)/1000:
		return Cosignature{}, errorf(NoQuorum, "the cosignature of the witness %s is dated in the future, by this machine's clock", text.Line(w.Name))
	default:
		return Cosignature{Witness: w.Name, Records: c.Size, AtMS: at.UnixMilli(), Line: signatureLine(signed.Sigs[0])}, nil
	}
}

// ErrNotCosigned says that a checkpoint has no line with the witness's name and key.
var ErrNotCosigned = &Error{Code: NoQuorum, Message: "the witness has not cosigned the checkpoint"}

func signatureLine(s note.Signature) string { return "— " + s.Name + " " + s.Base64 + "\n" }

// A Sighting says by what time a quorum of witnesses had seen a log's first records.
type Sighting struct {
	Records int64 `json:"records"`
	// ByMS is the earliest time that a whole quorum vouches for, so that fewer witnesses cannot make it earlier.
	ByMS      int64    `json:"by_ms"`
	Witnesses []string `json:"witnesses"` // who had seen them by then
}

// Check fails with [NoQuorum] unless a quorum has cosigned the checkpoint. It does not check the log's
// own signature. Under "quorum none" nobody vouches for a time, and the sighting is nil.
func (p *Policy) Check(c Checkpoint) (*Sighting, error) {
	valid, ignored, err := p.cosignatures(c)
	if err != nil || p.quorum == nil {
		return nil, err
	}
	times := witnessTimes{}
	for _, s := range valid {
		times[s.Witness] = s.AtMS
	}
	if sighting := p.sighting(c.Size, times); sighting != nil {
		return sighting, nil
	}
	return nil, p.errNoQuorum("the checkpoint", times, ignored)
}

// Satisfied reports whether the witnesses with these names are a quorum.
func (p *Policy) Satisfied(names ...string) bool {
	times := witnessTimes{}
	for _, name := range names {
		times[name] = 0
	}
	_, ok := p.quorum.reached(times)
	return ok
}

// cosignatures returns those of the policy's witnesses on a checkpoint, and why any others of theirs do not count.
func (p *Policy) cosignatures(c Checkpoint) (valid []Cosignature, ignored []string, _ error) {
	for i := range p.Witnesses {
		s, err := p.Witnesses[i].Cosignature(c)
		switch failure, _ := errors.AsType[*Error](err); {
		case err == nil:
			valid = append(valid, s)
		case errors.Is(err, ErrNotCosigned):
		case failure.Code == NoQuorum:
			ignored = append(ignored, failure.Message)
		default:
			return nil, nil, err
		}
	}
	return valid, ignored, nil
}

// witnessTimes has a time for each witness that has seen something.
type witnessTimes map[string]int64

// reached returns the least time by which the group had enough members.
func (g *group) reached(times witnessTimes) (at int64, ok bool) {
	if g == nil {
		return 0, true
	}
	if len(g.members) == 0 {
		at, ok = times[g.name]
		return at, ok
	}
	var reached []int64
	for _, member := range g.members {
		if at, ok := member.reached(times); ok {
			reached = append(reached, at)
		}
	}
	if len(reached) < g.needs {
		return 0, false
	}
	slices.Sort(reached)
	return reached[g.needs-1], true
}

// String spells the rule out, as in "2 of (a, b, c)".
func (g *group) String() string {
	if g == nil {
		return "none"
	}
	if len(g.members) == 0 {
		return text.Line(g.name)
	}
	members := make([]string, len(g.members))
	for i, member := range g.members {
		members[i] = member.String()
	}
	return fmt.Sprintf("%d of (%s)", g.needs, text.Join(members))
}

// sighting returns nil if the witnesses are no quorum.
func (p *Policy) sighting(records int64, times witnessTimes) *Sighting {
	by, ok := p.quorum.reached(times)
	if !ok || p.quorum == nil {
		return nil
	}
	s := &Sighting{Records: records, ByMS: by}
	for _, w := range p.Witnesses {
		if at, ok := times[w.Name]; ok && at <= by {
			s.Witnesses = append(s.Witnesses, w.Name)
		}
	}
	return s
}

func (p *Policy) errNoQuorum(what string, times witnessTimes, ignored []string) *Error {
	var have []string
	for _, w := range p.Witnesses {
		if _, ok := times[w.Name]; ok {
			have = append(have, text.Line(w.Name))
		}
	}
	return errorf(NoQuorum, "no quorum has cosigned %s: the policy needs %s, and has %s",
		what, p.quorum, strings.Join(append([]string{cmp.Or(text.Join(have), "nobody")}, ignored...), "; "))
}

// Merge returns the checkpoint with the signatures of another copy of it too. Where one key has signed
// both, it keeps its own. It checks no signature, and fails with [BadCheckpoint] if their texts differ.
func (c *Checkpoint) Merge(other Checkpoint) (Checkpoint, error) {
	own, theirs := unverified(c.Note), unverified(other.Note)
	if own == nil || theirs == nil || own.Text != theirs.Text {
		return *c, errorf(BadCheckpoint, "the two checkpoints do not say the same")
	}
	merged := slices.Clone(c.Note)
	for _, s := range theirs.UnverifiedSigs {
		if !slices.ContainsFunc(own.UnverifiedSigs, func(o note.Signature) bool { return o.Name == s.Name && o.Hash == s.Hash }) {
			merged = append(merged, signatureLine(s)...)
		}
	}
	return ParseCheckpoint(merged)
}

// unverified returns nil for what is no signed note.
func unverified(signed []byte) *note.Note {
	_, err := note.Open(signed, nil)
	if failure, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		return failure.Note
	}
	return nil
}
