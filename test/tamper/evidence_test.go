package tamper_test

import "github.com/irin/irin/internal/rules/record"

func init() {
	handBreaches = append(handBreaches,
		breach{"drop of a file that no record names", "no record names", only(record.Drop{Reason: "leaked"})},
		breach{"restoring a file that was never dropped", "is not dropped", only(record.Restore{})},
	)
}
