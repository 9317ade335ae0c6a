package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/guard"
)

func TestEveryCombinationOfGates(t *testing.T) {
	// Sentinel, dispatcher, arm, and the three boot variables. Only these rows are open.
	open := map[int]bool{0b110_111: true}
	for boot := range 8 {
		open[0b111_000|boot] = true
	}
	for row := range 64 {
		set := func(bit int, value string) string { return []string{"", value}[row>>bit&1] }
		gates := guard.Gates{
			SentinelLoaded: row>>5&1 == 1, DispatcherEnabled: set(4, "1"), Armed: row>>3&1 == 1,
			ProducerEnabled: set(2, "true"), ExecutionMode: set(1, "LIVE"), GatewayKey: set(0, "key"),
		}
		_, closed := gates.Closed()
		assert.Equal(t, open[row], !closed, "%+v", gates)
		for _, gate := range gates.Each() {
			assert.Equal(t, gate.Open, gate.ToOpen == "", "%+v", gate)
		}
	}
}

func TestNearMissesOpenNothing(t *testing.T) {
	for _, value := range []string{"", "0", "false", "TRUE", "True", "yes", "on", " 1", "1\n", "01", "live", "Live", "LIVE "} {
		for name, gates := range map[string]guard.Gates{
			"dispatcher": {DispatcherEnabled: value, Armed: true},
			"producer":   {DispatcherEnabled: "1", ProducerEnabled: value, ExecutionMode: "LIVE", GatewayKey: "key"},
			"mode":       {DispatcherEnabled: "1", ProducerEnabled: "1", ExecutionMode: value, GatewayKey: "key"},
		} {
			gates.SentinelLoaded = true
			_, closed := gates.Closed()
			assert.True(t, closed, "%s is %q", name, value)
		}
	}
}
