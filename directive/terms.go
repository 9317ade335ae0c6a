package directive

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
)

// A Lane is a class of work with its own number of slots for pool hands.
type Lane string

// The lanes.
const (
	External     Lane = "external"     // jobs on the machine
	Internal     Lane = "internal"     // housekeeping of the store and its documents
	Conversation Lane = "conversation" // a person is waiting
)

// Lanes returns every lane.
func Lanes() []Lane { return []Lane{External, Internal, Conversation} }

// Defaults and limits of the terms.
const (
	DefaultTTL   = 24 * time.Hour
	DefaultTopic = "default"
	MaxCeiling   = 30 * time.Minute
	MaxAttempts  = 50
)

// Terms are the limits on a directive's runs. The signer sets them; a proposal cannot.
type Terms struct {
	// Budget is the most that all its runs may accept, in whole BudgetUnits. Zero means none is set.
	Budget     int64  `json:"budget,omitzero"`
	BudgetUnit string `json:"budget_unit,omitzero"`
	// CeilingMS is the time that all its runs have together: 1 s to 30 min, the default.
	CeilingMS int64 `json:"ceiling_ms"`
	Lane      Lane  `json:"lane"`
	// MaxAttempts is counted at the claim, so 1 means at most once. The default is 5.
	MaxAttempts int64 `json:"max_attempts"`
	// Priority orders claims: higher first, then first in, first out.
	Priority int64 `json:"priority"`
	// Queue, if set, names a queue whose directives run one at a time, in order.
	Queue string `json:"queue,omitzero"`
	// SilenceMS is how long a pool hand may say nothing: 1 s to 30 min. The default is 5 min.
	SilenceMS int64 `json:"silence_ms"`
	// Topic says which workers it is for.
	Topic string `json:"topic"`
}

// DefaultTerms returns the terms of a signer who chooses none.
func DefaultTerms() Terms {
	return Terms{
		CeilingMS:   MaxCeiling.Milliseconds(),
		Lane:        External,
		MaxAttempts: 5,
		SilenceMS:   (5 * time.Minute).Milliseconds(),
		Topic:       DefaultTopic,
	}
}

// Validate names the first term that is out of range.
func (t Terms) Validate() error {
	switch {
	case t.MaxAttempts < 1 || t.MaxAttempts > MaxAttempts:
		return fmt.Errorf("max-attempts is %d, but must be 1 to %d", t.MaxAttempts, MaxAttempts)
	case t.Budget < 0 || t.Budget > canon.MaxInt:
		return fmt.Errorf("budget is %d, but must be 1 to 2^53-1", t.Budget)
	case t.Budget == 0 && t.BudgetUnit != "":
		return fmt.Errorf("budget-unit is %+q, but there is no budget", t.BudgetUnit)
	case t.Priority < -canon.MaxInt || t.Priority > canon.MaxInt:
		return fmt.Errorf("priority is %d, but must be within 2^53-1 of zero", t.Priority)
	case !slices.Contains(Lanes(), t.Lane):
		return fmt.Errorf("lane is %+.80q, but must be one of %q", t.Lane, Lanes())
	}
	return cmp.Or(
		checkSpan("ceiling", t.CeilingMS),
		checkSpan("silence", t.SilenceMS),
		checkName("topic", t.Topic),
		checkName("queue", cmp.Or(t.Queue, "none")),
		checkName("budget-unit", cmp.Or(t.BudgetUnit, "none")),
	)
}

func checkSpan(term string, ms int64) error {
	if ms < time.Second.Milliseconds() || ms > MaxCeiling.Milliseconds() {
		return fmt.Errorf("%s is %v, but must be 1s to 30m", term, time.Duration(ms)*time.Millisecond)
	}
	return nil
}

func checkName(term, name string) error {
	if !fence.ValidName(name) {
		return fmt.Errorf("%s is %+.80q, but must be %s", term, name, fence.NameRule)
	}
	return nil
}
