package guard_test

import (
	"fmt"

	"github.com/irin/irin/guard"
)

func ExampleGates_Closed() {
	gate, closed := guard.Gates{SentinelLoaded: true, Armed: true, DispatcherEnabled: "yes"}.Closed()
	fmt.Println(closed, gate.Name+":", gate.ToOpen)
	// Output: true dispatcher: set WATCH_DISPATCHER_ENABLED=1
}

func ExampleChallenge_Text() {
	limits := guard.Limits{ChargeUnit: guard.Dollar / 4, DailyCeiling: 10 * guard.Dollar, ClaimsPerTick: 1}
	fmt.Print(guard.Challenge{LogID: "f1c7", Nonce: "9a0b", Limits: limits, WindowMS: 3_600_000, IssuedAt: 1_798_880_400_000}.Text())
	// Output:
	// irin.arm.challenge.v1
	// log: f1c7
	// nonce: 9a0b
	// issued_at_ms: 1798880400000
	// window_ms: 3600000
	// charge_unit: $0.25
	// daily_ceiling: $10.00
	// claims_per_tick: 1
}

func ExamplePurse_Reserve() {
	purse := guard.Purse{Limits: guard.Limits{ChargeUnit: 5 * guard.Dollar, DailyCeiling: 50 * guard.Dollar}, HasWriter: true}
	fmt.Println(purse.Reserve())
	purse.Armed = true
	fmt.Println(purse.Reserve())
	purse.Today = 46 * guard.Dollar
	fmt.Println(purse.Reserve())
	// Output:
	// a reserve above zero needs an active arm
	// <nil>
	// the daily ceiling is reached: $46.00 of $50.00 is used today, and a call reserves $5.00
}

func ExampleLimits_LossBound() {
	limits := guard.Limits{ChargeUnit: 5 * guard.Dollar, DailyCeiling: 12 * guard.Dollar, ClaimsPerTick: 2}
	fmt.Println(limits.LossBound(0), limits.LossBound(5*guard.Dollar))
	// Output: $10.00 $12.00
}

func ExampleMaySpend() {
	fmt.Println(guard.MaySpend(true, guard.Dollar), guard.MaySpend(true, 0), guard.MaySpend(false, guard.Dollar))
	// Output: true false false
}

func ExampleCharge() {
	reserved, reported := 5*guard.Dollar, 2*guard.Dollar
	fmt.Println("reported:", guard.Charge(reserved, &reported, true))
	fmt.Println("reported, then died:", guard.Charge(reserved, &reported, false))
	fmt.Println("said nothing:", guard.Charge(reserved, nil, true))
	// Output:
	// reported: $2.00
	// reported, then died: $5.00
	// said nothing: $5.00
}

func ExampleParseDollars() {
	amount, _ := guard.ParseDollars("0.0125")
	fmt.Println(int64(amount), amount)
	_, err := guard.ParseDollars("1e3")
	fmt.Println(err)
	// Output:
	// 12500 $0.0125
	// an amount of dollars such as 5 or 0.25, with at most six decimals
}
