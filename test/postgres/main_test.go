package postgres_test

import (
	"testing"

	"github.com/irin/irin/internal/testkit"
)

func TestMain(m *testing.M) { testkit.SlowSuite(m) }
