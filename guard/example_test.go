package guard_test

import (
	"fmt"

	"github.com/irin/irin/guard"
)

// A lease never reaches past the ceiling, and a clock that steps back refunds nothing.
func ExampleGrant() {
	const now, second = 1_798_880_400_000, 1000
	lease := guard.Grant(now, 300*second, 50*second, 60*second) // 50 s of a 60 s ceiling are used

	fmt.Println("granted:", lease.Until-now)
	fmt.Println("4 s on:", lease.Live(now+4*second), lease.UsedAt(now+4*second))
	fmt.Println("4 s back:", lease.Live(now-4*second), lease.UsedAt(now-4*second))
	fmt.Println("10 s on:", lease.Live(now+10*second), lease.UsedAt(now+10*second))
	// Output:
	// granted: 10000
	// 4 s on: true 54000
	// 4 s back: true 50000
	// 10 s on: false 60000
}

func ExampleProof_Provenance() {
	fmt.Println(guard.Proof{}.Provenance())
	fmt.Println(guard.Proof{Claimed: true}.Provenance())
	fmt.Println(guard.Proof{Claimed: true, WorkerSigned: true}.Provenance())
	// Output:
	// unavailable
	// opaque_handle_only
	// verified_exact
}

func ExampleTenantAllowed() {
	fmt.Println(guard.TenantAllowed("", "globex"), guard.TenantAllowed("acme", "acme"), guard.TenantAllowed("acme", "globex"))
	// Output: true true false
}
