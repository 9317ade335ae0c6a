package escalation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkSentinel, applySentinel)
	kind.Define(nil, applyUnload)
	kind.Define(checkFiring, applyFiring)
}

const (
	sentinels table.Name = "ps" // name → Sentinel
	unloaded  table.Name = "pu" // name → the last Sentinel that was removed; a view
)

// MaxAlarms is the most alarms that a sentinel may give at once.
const MaxAlarms = 100

// A Sentinel is one that is loaded, and the alarms that it last gave.
type Sentinel struct {
	record.Sentinel
	Firing []chain.Hash
}

// Code implements [table.Value].
func (s *Sentinel) Code(c *table.Codec) {
	table.Texts(c, &s.Name, &s.Tenant)
	c.Ints(&s.EveryMS, &s.TimeoutMS)
	table.List(c, &s.Command, func(word *string) { table.Texts(c, word) })
	table.List(c, &s.Firing, func(alarm *chain.Hash) { c.Fixed(alarm[:]) })
}

// Sentinels returns those that are loaded, by name.
func Sentinels(t table.Tables) []Sentinel { return table.All[Sentinel](t, sentinels.Key()) }

// FindSentinel returns a sentinel that is loaded.
func FindSentinel(t table.Tables, name string) (s Sentinel, err error) {
	if !table.Load(t, sentinels.Key().Text(name), &s) {
		err = fault.Errorf(fault.NotFound, "there is no sentinel %+.80q", name)
	}
	return s, err
}

func checkSentinel(s *record.Sentinel) error {
	command := strings.Join(s.Command, " ")
	switch second := time.Second.Milliseconds(); {
	case len(s.Command) == 0 || s.Command[0] == "" || strings.ContainsRune(command, 0):
		return fault.Errorf(fault.OutOfRange, "a sentinel needs a command")
	case s.EveryMS < second || s.EveryMS > (24*time.Hour).Milliseconds():
		return fault.Errorf(fault.OutOfRange, "a sentinel's interval must be 1s to 24h")
	case s.TimeoutMS < second || s.TimeoutMS > (10*time.Minute).Milliseconds():
		return fault.Errorf(fault.OutOfRange, "a sentinel's time limit must be 1s to 10m")
	}
	return cmp.Or(fault.CheckName("name", s.Name), fault.CheckName("tenant", s.Tenant),
		fault.CheckText("the command", command, record.MaxInline))
}

// applySentinel loads a sentinel under a name that is free.
func applySentinel(t table.Tables, _ record.Step, s *record.Sentinel) error {
	if _, err := FindSentinel(t, s.Name); err == nil {
		return fault.Errorf(fault.Conflict, "there is a sentinel %q already", s.Name)
	}
	table.Save(t, sentinels.Key().Text(s.Name), &Sentinel{Sentinel: *s})
	return settings.Admit(t, s.Tenant)
}

// applyUnload removes a sentinel.
func applyUnload(t table.Tables, _ record.Step, u *record.Unload) error {
	s, err := FindSentinel(t, u.Name)
	if err == nil && t.HasViews() {
		table.Save(t, unloaded.Key().Text(u.Name), &s)
	}
	endFailure(t, u.Name)
	t.Delete(sentinels.Key().Text(u.Name))
	return err
}

// Unloaded returns the last sentinel of a name that was removed.
func Unloaded(t table.Tables, name string) record.Sentinel {
	var s Sentinel
	table.Load(t, unloaded.Key().Text(name), &s)
	return s.Sentinel
}

func checkFiring(f *record.Firing) error {
	if len(f.Alarms) > MaxAlarms {
		return fault.Errorf(fault.TooLarge, "a sentinel may give %d alarms at once", MaxAlarms)
	}
	return nil
}

// applyFiring notes the alarms that a sentinel gives, which are not escalated again while it does.
func applyFiring(t table.Tables, _ record.Step, f *record.Firing) error {
	s, err := FindSentinel(t, f.Sentinel)
	if err == nil {
		s.Firing = slices.Clone(f.Alarms)
		table.Save(t, sentinels.Key().Text(s.Name), &s)
	}
	return err
}
