package settings_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/testkit/ruletest"
)

type (
	scene = ruletest.Scene
	body  = record.Body
)

var (
	refused  = ruletest.Refused
	accepted = ruletest.Accepted
	only     = ruletest.Only
	text     = ruletest.Text
)

func set(key, value string) ruletest.Setup { return only(record.Config{Key: key, Value: value}) }

func TestConfig(t *testing.T) {
	ruletest.Run(t,
		accepted("no slots", set("lane.external", "0"), func(s *scene) { s.Zero(settings.Slots(s, directive.External)) }),
		accepted("the most slots", set("lane.internal", "1000"), func(s *scene) { s.Equal(1000, settings.Slots(s, directive.Internal)) }),
		refused("more slots", fault.OutOfRange, "0 to 1000", set("lane.internal", "1001")),
		refused("negative slots", fault.OutOfRange, "0 to 1000", set("lane.internal", "-1")),
		accepted("back to the default", func(s *scene) body { s.Set("lane.external", "9"); return record.Config{Key: "lane.external"} }, func(s *scene) {
			s.Equal(4, settings.Slots(s, directive.External))
		}),
		accepted("a canary", set("canary_tenant", "c"), func(s *scene) {
			require.NoError(s.T, settings.Admit(s, "c"))
			s.True(fault.Is(settings.Admit(s, "acme"), fault.SingleTenant))
		}),
		accepted("the longest gate", set("gate.command", text(4096))),
		refused("a longer gate", fault.OutOfRange, "a shell command", set("gate.command", text(4097))),
		accepted("the highest charge", set("charge_unit", "50"), func(s *scene) {
			s.Equal(guard.Limits{ChargeUnit: 50 * guard.Dollar, DailyCeiling: 50 * guard.Dollar, ClaimsPerTick: 1}, settings.Limits(s))
		}),
		refused("a higher charge", fault.OutOfRange, "$50.00 or less", set("charge_unit", "50.000001")),
		refused("raised ceiling", fault.OutOfRange, "$50.00 or less", set("daily_ceiling", "51")),
		refused("negative charge", fault.OutOfRange, "an amount of dollars", set("charge_unit", "-5")),
		accepted("the most claims", set("claims_per_tick", "100")),
		refused("more claims", fault.OutOfRange, "1 to 100", set("claims_per_tick", "101")),
		refused("no claims", fault.OutOfRange, "1 to 100", set("claims_per_tick", "0")),
		refused("unknown setting", fault.Usage, "no setting", only(record.Config{Key: "root", Value: "1"})),
		refused("bad slots", fault.OutOfRange, "0 to 1000", only(record.Config{Key: "lane.external", Value: "01"})),
		refused("bad canary", fault.OutOfRange, "canary_tenant is", only(record.Config{Key: "canary_tenant", Value: "*"})),
		refused("blank gate", fault.OutOfRange, "a shell command", only(record.Config{Key: "gate.command", Value: " "})),
	)
}

// These errors have no code of their own, since only a chain that is being verified can meet them.
func TestLifecycle(t *testing.T) {
	ruletest.Run(t,
		refused("second init", fault.IO, "must be the init record", only(record.Init{Tenant: "acme"})),
		accepted("a torn byte", only(chain.Torn{Size: 1}), func(s *scene) { s.Equal(s.LogID, settings.LogID(s)) }),
		refused("nothing torn", fault.IO, "at least one byte", only(chain.Torn{})),
		accepted("a loss", only(record.Loss{SetAside: &record.File{Size: 1}})),
		refused("a negative loss", fault.IO, "negative count", only(record.Loss{HeadRecords: -1})),
		refused("nothing set aside", fault.IO, "nothing aside", only(record.Loss{SetAside: &record.File{}})),
		refused("init with a bad tenant", fault.OutOfRange, "the tenant is", only(record.Init{Tenant: "a b"})),
	)
}
