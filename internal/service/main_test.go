package service_test

import (
	"testing"

	"github.com/irin/irin/internal/hand/sandbox"
)

// A gate's command is started through this binary, which would otherwise run all the tests again.
func TestMain(m *testing.M) {
	sandbox.Main()
	m.Run()
}
