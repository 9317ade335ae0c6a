// Package settings holds the rules for a store as a whole: its configuration (start with [All]), its ID,
// and the records that note a torn write or a loss.
package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/irin/irin/chain"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(CheckConfig, applyConfig)
	kind.Define(checkInit, applyInit)
	kind.Define(checkTorn, nil)
	kind.Define(checkLoss, nil)
}

const (
	logID   table.Name = "ci"
	values  table.Name = "cv" // key → value
	changed table.Name = "cc" // key → the seq of its last change; a view
)

// The keys of the settings, but for the lanes'.
const (
	CanaryTenant     = "canary_tenant"
	GateCommand      = "gate.command"
	ChargeUnit       = "charge_unit"
	DailyCeiling     = "daily_ceiling"
	ClaimsPerTick    = "claims_per_tick"
	RetryDelay       = "retry.delay"
	RetryMaxDelay    = "retry.max_delay"
	HandsDailyCap    = "hands.daily_cap"
	HandsDailyTokens = "hands.daily_tokens"
)

const (
	maxSlots       = 1000 // in a lane
	maxDailyTokens = 1_000_000_000_000
	maxRetryDelay  = 24 * time.Hour
)

// A Setting is one thing that the operator can configure.
type Setting struct {
	Key     string
	Default string
	About   string
	check   func(value string) error
}

// All returns every setting.
func All() []Setting {
	checkSlots := wholeNumber(0, maxSlots)
	return []Setting{
		{CanaryTenant, "", "if set, the only tenant that is served", checkTenant},
		{GateCommand, "", "if set, a shell command that must pass each account", checkCommand},
		{laneKey(directive.External), "4", "pool hands at once, for jobs on the machine", checkSlots},
		{laneKey(directive.Internal), "2", "pool hands at once, for housekeeping", checkSlots},
		{laneKey(directive.Conversation), "2", "pool hands at once, for a waiting person", checkSlots},
		{RetryDelay, "1s", "the wait after a pool hand's first failure, which then doubles", checkDelay},
		{RetryMaxDelay, "5m", "the longest that this wait becomes", checkDelay},
		{HandsDailyCap, "", "if set, dollars that all hands' model calls may cost in a UTC day", checkAnyDollars},
		{HandsDailyTokens, "", "if set, tokens that all hands' model calls may use in a UTC day", wholeNumber(0, maxDailyTokens)},
		{ChargeUnit, "5", "dollars reserved before each council call", checkDollars},
		{DailyCeiling, "50", "dollars that the producer may reserve in a UTC day", checkDollars},
		{ClaimsPerTick, "1", "escalations that the producer takes in one round", wholeNumber(1, guard.MaxClaimsPerTick)},
	}
}

func laneKey(lane directive.Lane) string { return "lane." + string(lane) }

// listed is made once, since every directive and every claim asks for a default.
var listed = sync.OnceValue(All)

// Find returns the setting with a key.
func Find(key string) (Setting, bool) {
	all := listed()
	if i := slices.IndexFunc(all, func(s Setting) bool { return s.Key == key }); i >= 0 {
		return all[i], true
	}
	return Setting{}, false
}

func checkTenant(value string) error {
	if !fence.ValidName(value) {
		return errors.New(fence.NameRule)
	}
	return nil
}

func checkCommand(value string) error {
	if fence.Blank(value) || len(value) > record.MaxReason || strings.ContainsRune(value, 0) {
		return errors.New("a shell command of at most 4 KiB")
	}
	return nil
}

func wholeNumber(least, most int64) func(string) error {
	return func(value string) error {
		if n, err := strconv.ParseInt(value, 10, 64); err != nil || n < least || n > most || strconv.FormatInt(n, 10) != value {
			return fmt.Errorf("a whole number from %d to %d", least, most)
		}
		return nil
	}
}

func checkDollars(value string) error {
	amount, err := guard.ParseDollars(value)
	if err == nil && amount > guard.MaxDailyCeiling {
		return fmt.Errorf("%v or less", guard.MaxDailyCeiling)
	}
	return err
}

func checkAnyDollars(value string) error {
	_, err := guard.ParseDollars(value)
	return err
}

func checkDelay(value string) error {
	if d, err := time.ParseDuration(value); err != nil || d < 0 || d > maxRetryDelay {
		return errors.New("a duration from 0s to 24h, such as 30s")
	}
	return nil
}

// Get returns the value of a setting, which is its default until it is set.
func Get(t table.Tables, key string) string {
	if value, ok := table.Get(t, values.Key().Text(key)); ok {
		return string(value)
	}
	setting, _ := Find(key)
	return setting.Default
}

// ChangedAt returns the seq of the record that last changed a setting, or 0.
func ChangedAt(t table.Tables, key string) int64 { return table.LoadInt(t, changed.Key().Text(key)) }

// Slots returns how many pool hands a lane has room for.
func Slots(t table.Tables, lane directive.Lane) int {
	n, _ := strconv.Atoi(Get(t, laneKey(lane))) // checked when it was set
	return n
}

// Limits returns the spend settings.
func Limits(t table.Tables) (l guard.Limits) {
	// Each was checked when it was set.
	l.ChargeUnit, _ = guard.ParseDollars(Get(t, ChargeUnit))
	l.DailyCeiling, _ = guard.ParseDollars(Get(t, DailyCeiling))
	l.ClaimsPerTick, _ = strconv.ParseInt(Get(t, ClaimsPerTick), 10, 64)
	return l
}

// Backoff returns the first and the longest wait after a pool hand's failure. The first is never cut short.
func Backoff(t table.Tables) (first, longest time.Duration) {
	// Each was checked when it was set.
	first, _ = time.ParseDuration(Get(t, RetryDelay))
	longest, _ = time.ParseDuration(Get(t, RetryMaxDelay))
	return first, max(first, longest)
}

// DailyCost returns the most that all hands' calls may cost in a day, if that is set.
func DailyCost(t table.Tables) (most guard.Micros, set bool) {
	most, err := guard.ParseDollars(Get(t, HandsDailyCap))
	return most, err == nil
}

// DailyTokens is [DailyCost] for their tokens.
func DailyTokens(t table.Tables) (most int64, set bool) {
	most, err := strconv.ParseInt(Get(t, HandsDailyTokens), 10, 64)
	return most, err == nil
}

// Admit refuses any other tenant while canary_tenant is set.
func Admit(t table.Tables, tenant string) error {
	if canary := Get(t, CanaryTenant); !guard.TenantAllowed(canary, tenant) {
		return fault.Errorf(fault.SingleTenant, "this store serves only its canary tenant, not %q", tenant)
	}
	return nil
}

// CheckConfig is the stateless rule of a config record.
func CheckConfig(c *record.Config) error {
	setting, ok := Find(c.Key)
	if !ok {
		return fault.Errorf(fault.Usage, "there is no setting %+.80q", c.Key)
	}
	if c.Value == "" {
		return nil
	}
	if err := setting.check(c.Value); err != nil {
		return fault.Errorf(fault.OutOfRange, "%s is %+.80q, but must be %v", c.Key, c.Value, err)
	}
	return nil
}

// applyConfig changes a setting.
func applyConfig(t table.Tables, step record.Step, c *record.Config) error {
	if t.HasViews() {
		table.SaveInt(t, changed.Key().Text(c.Key), step.Seq)
	}
	if key := values.Key().Text(c.Key); c.Value == "" {
		t.Delete(key)
	} else {
		t.Put(key, []byte(c.Value))
	}
	return nil
}

func checkInit(init *record.Init) error { return fault.CheckName("tenant", init.Tenant) }

// applyInit learns the log's ID, which is the hash of the line before.
func applyInit(t table.Tables, step record.Step, _ *record.Init) error {
	SetLogID(t, step.Prev)
	return nil
}

// SetLogID tells the tables which log they belong to.
func SetLogID(t table.Tables, id chain.Hash) { t.Put(logID.Key(), id[:]) }

// LogID returns the hash of the log's first line.
func LogID(t table.Tables) (id chain.Hash) {
	data, _ := table.Get(t, logID.Key())
	copy(id[:], data)
	return id
}

func checkTorn(t *chain.Torn) error {
	if t.Size < 1 {
		return errors.New("a torn write has at least one byte")
	}
	return nil
}

func checkLoss(l *record.Loss) error {
	if l.HeadRecords < 0 || l.SetAside != nil && l.SetAside.Size < 1 {
		return errors.New("a loss cannot have a negative count, or set nothing aside")
	}
	return nil
}
