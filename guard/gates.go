package guard

// Gates are the facts on which a producer's running depends. The strings are the values of its
// environment variables, as they are.
type Gates struct {
	SentinelLoaded    bool
	DispatcherEnabled string // WATCH_DISPATCHER_ENABLED
	Armed             bool   // there is an active arm

	// The boot triple-gate, for recovery and tests.
	ProducerEnabled string // WATCH_PRODUCER_ENABLED
	ExecutionMode   string // EXECUTION_MODE
	GatewayKey      string // WATCH_DISPATCHER_GATEWAY_KEY
}

// Boot reports whether all three boot variables are set. They stand in for the arm, and for no
// other gate.
func (g Gates) Boot() bool {
	return Enabled(g.ProducerEnabled) && g.ExecutionMode == "LIVE" && g.GatewayKey != ""
}

// A Gate is one condition, and what would open it.
type Gate struct {
	Name   string `json:"name"`
	Open   bool   `json:"open"`
	ToOpen string `json:"to_open,omitzero"`
}

// Each returns the three gates.
func (g Gates) Each() []Gate {
	gates := []Gate{
		{"sentinel", g.SentinelLoaded, "add one with `irin sentinel add NAME -- CMD`, or let one push alarms with `irin token create --role sentinel`"},
		{"dispatcher", Enabled(g.DispatcherEnabled), "set WATCH_DISPATCHER_ENABLED=1"},
		{"arm", g.Armed || g.Boot(), "run `irin arm`; or, to run unarmed and spend nothing, set all of " +
			"WATCH_PRODUCER_ENABLED=1, EXECUTION_MODE=LIVE and WATCH_DISPATCHER_GATEWAY_KEY"},
	}
	for i := range gates {
		if gates[i].Open {
			gates[i].ToOpen = ""
		}
	}
	return gates
}

// Closed returns the first gate that is closed, if one is.
func (g Gates) Closed() (Gate, bool) {
	for _, gate := range g.Each() {
		if !gate.Open {
			return gate, true
		}
	}
	return Gate{}, false
}

// Enabled reports whether the value of a switch such as WATCH_WORKER_ENABLED turns it on. Only "1"
// and "true" do, spelled just so.
func Enabled(value string) bool { return value == "1" || value == "true" }

// TenantAllowed reports whether a store may serve a tenant: any tenant while no canary is set, and
// then only the canary.
func TenantAllowed(canary, tenant string) bool {
	return tenant != "" && (canary == "" || canary == tenant)
}
