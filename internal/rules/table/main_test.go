package table_test

import (
	"flag"
	"testing"
)

// TestMain has rapid draw the same cases in every run. -rapid.seed=0 asks for new ones.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
