// Package lineage knows which log came before this one, and which records hold the state that was carried
// from it. Package succession says when a log may be closed, and what is carried.
package lineage

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(checkFollow, applyFollow) }

const earlier table.Name = "ne" // Predecessor

// FollowSeq is where a log's follow record is, if it has one.
const FollowSeq = 2

// A Predecessor is the log that this one follows. It is zero for a store's first log.
type Predecessor struct {
	ID      chain.Hash
	Origin  string
	Number  int64 // among the store's logs, from 1
	Records int64
	Carried int64
}

// Code implements [table.Value].
func (p *Predecessor) Code(c *table.Codec) {
	c.Fixed(p.ID[:])
	table.Texts(c, &p.Origin)
	c.Ints(&p.Number, &p.Records, &p.Carried)
}

// Load returns the log's predecessor.
func Load(t table.Tables) (p Predecessor) {
	table.Load(t, earlier.Key(), &p)
	return p
}

// Of returns what a follow record says.
func Of(f *record.Follow) Predecessor {
	origin, rest, _ := strings.Cut(f.Checkpoint, "\n")
	size, _, _ := strings.Cut(rest, "\n")
	records, _ := strconv.ParseInt(size, 10, 64)
	return Predecessor{ID: f.Log, Origin: origin, Number: f.Number - 1, Records: records, Carried: f.Carried}
}

// Name returns the name of the predecessor's folder in a store's archive. Names sort oldest first.
func (p Predecessor) Name() string { return fmt.Sprintf("%04d-%.12s", p.Number, p.ID) }

// Carries reports whether the record at seq holds state that was carried.
func (p Predecessor) Carries(seq int64) bool { return seq > FollowSeq && seq <= FollowSeq+p.Carried }

// NextOrigin returns the origin of the log that follows. Two logs with one origin would look like a fork
// to anyone who compares their checkpoints.
func (p Predecessor) NextOrigin() string { return fmt.Sprintf("%s/%d", p.stem(), p.Number+1) }

// maxStem leaves an origin room for a number.
const maxStem = 240

// stem returns the origin of the store's first log.
func (p Predecessor) stem() string {
	if p.Number > 1 {
		return strings.TrimSuffix(p.Origin, fmt.Sprint("/", p.Number))
	}
	return p.Origin[:min(len(p.Origin), maxStem)]
}

// Had reports whether the predecessor, or any log before it, had an origin.
func (p Predecessor) Had(origin string) bool {
	digits, numbered := strings.CutPrefix(origin, p.stem()+"/")
	if n, err := strconv.ParseInt(digits, 10, 64); numbered && err == nil {
		return 1 < n && n <= p.Number
	}
	return p.Number > 0 && origin[:min(len(origin), maxStem)] == p.stem()
}

func checkFollow(f *record.Follow) error {
	if p := Of(f); p.Number < 1 || p.Carried < 0 || p.Records <= FollowSeq || chain.CheckOrigin(p.Origin) != nil {
		return fault.Errorf(fault.OutOfRange, "a log that follows another has a number from 2 on, a count, and that log's checkpoint")
	}
	return fault.CheckText("the checkpoint", f.Checkpoint, record.MaxReason)
}

// applyFollow notes the predecessor. Only an audit of both logs can tell whether the record is true.
func applyFollow(t table.Tables, step record.Step, f *record.Follow) error {
	if step.Seq != FollowSeq {
		return fault.Errorf(fault.NotActionable, "only record %d can name an earlier log", FollowSeq)
	}
	table.Save(t, earlier.Key(), new(Of(f)))
	return nil
}

// AtStart makes the apply of a kind that only carries state, and so belongs nowhere else.
func AtStart[B any](apply func(table.Tables, record.Step, B)) kind.Apply[B] {
	return func(t table.Tables, step record.Step, body B) error {
		if !Load(t).Carries(step.Seq) {
			return fault.Errorf(fault.NotActionable, "state is carried only in the records that log.follow counts")
		}
		apply(t, step, body)
		return nil
	}
}

// CheckTotals refuses a carried total that no log could have reached.
func CheckTotals(totals ...int64) error {
	for _, total := range totals {
		if total < 0 || total > canon.MaxInt {
			return fault.Errorf(fault.OutOfRange, "a total cannot be %d", total)
		}
	}
	return nil
}

// A Blocker is unfinished work of one sort, which keeps a log from being closed.
type Blocker struct {
	What   string // how much there is, and of what
	Remedy string // a sentence, with the command that settles the first of it
}
