package testkit

import (
	"flag"
	"fmt"
	"testing"
)

// Slow skips a test under -short. It is for one that takes over a second, or waits on the real clock.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow, and -short is set")
	}
}

// SlowSuite runs a package's tests, or under -short none of them. It is the TestMain of suites that
// drive many real processes. A test that -run selects still runs.
func SlowSuite(m *testing.M) {
	flag.Parse()
	if testing.Short() && flag.Lookup("test.run").Value.String() == "" {
		fmt.Println("skipped: the suite is slow, and -short is set")
		return
	}
	m.Run()
}
