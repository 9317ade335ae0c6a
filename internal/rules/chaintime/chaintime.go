// Package chaintime tracks the times of the chain's records, so that a deadline which has passed stays
// passed when the clock steps back. Start with [Passed].
//
// Only a writer refuses a record on this ground. An audit does not, because released versions accepted
// such records after a step back.
package chaintime

import (
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const (
	clocks table.Name = "tc" // Clock
	// A peak is the last record before the clock stepped back. A new peak replaces all that are no
	// higher, so the lower a stored peak is, the more recent it is.
	peaks table.Name = "tp" // its time → its seq
)

// A Clock sums up the times of a chain's records.
type Clock struct {
	Began, Last, Highest int64
	// Unswept is the latest time of a record since [Swept] was called.
	Unswept int64
	// Stopped says that the log is closed. It is kept here, since every record loads the clock anyway.
	Stopped bool
}

// Code implements [table.Value].
func (c *Clock) Code(codec *table.Codec) {
	codec.Ints(&c.Began, &c.Last, &c.Highest, &c.Unswept)
	codec.Bools(&c.Stopped)
}

// Load returns the chain's clock.
func Load(t table.Tables) (c Clock) {
	table.Load(t, clocks.Key(), &c)
	return c
}

// Note takes in the time of a record, or refuses one that comes after [Stop].
func Note(t table.Tables, step record.Step) error {
	c := Load(t)
	if c.Stopped {
		return fault.Errorf(fault.NotActionable, "the log is closed, and no record can follow")
	}
	if step.At == c.Last && step.At <= c.Unswept {
		return nil
	}
	if step.Seq == 0 {
		c.Began = step.At
	}
	if step.At < c.Last {
		addPeak(t, step.Seq-1, c.Last)
		noteStepBack(t, step)
	}
	c.Last, c.Highest, c.Unswept = step.At, max(c.Highest, step.At), max(c.Unswept, step.At)
	table.Save(t, clocks.Key(), &c)
	return nil
}

// Stop makes the present record the last.
func Stop(t table.Tables) {
	c := Load(t)
	c.Stopped = true
	table.Save(t, clocks.Key(), &c)
}

func addPeak(t table.Tables, seq, at int64) {
	var topped []int64
	for key := range t.Scan(peaks.Key(), nil) {
		if key.IntAt(0) > at {
			break
		}
		topped = append(topped, key.IntAt(0))
	}
	for _, old := range topped {
		t.Delete(peaks.Key().Int(old))
	}
	table.SaveInt(t, peaks.Key().Int(at), seq)
}

// Passed reports whether the record at since, or any after it, was written at or after the deadline.
func Passed(t table.Tables, since, deadline int64) bool {
	c := Load(t)
	if c.Highest < deadline || c.Last >= deadline {
		return c.Last >= deadline
	}
	for _, seq := range t.Scan(peaks.Key(), peaks.Key().Int(deadline)) {
		return table.DecodeInt(seq) >= since
	}
	return false
}

// Swept resets [Clock.Unswept]. The caller has handled every deadline that lies after now and has
// nevertheless [Passed].
func Swept(t table.Tables, now int64) {
	c := Load(t)
	c.Unswept = now
	table.Save(t, clocks.Key(), &c)
}
