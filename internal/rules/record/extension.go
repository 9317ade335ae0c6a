package record

import (
	"strconv"
	"strings"

	"github.com/irin/irin/internal/base/text"
)

// Flags spells the extension as `irin outbox extend` takes it.
func (e Extension) Flags() string {
	var words []string
	add := func(flag string, amount int64, spelled string) {
		if amount > 0 {
			words = append(words, flag, "+"+spelled)
		}
	}
	add("--attempts", e.Attempts, strconv.FormatInt(e.Attempts, 10))
	add("--ceiling", e.CeilingMS, text.Duration(e.CeilingMS))
	add("--silence", e.SilenceMS, text.Duration(e.SilenceMS))
	add("--budget", e.Budget, strconv.FormatInt(e.Budget, 10))
	add("--ttl", e.TTLMS, text.Duration(e.TTLMS))
	return strings.Join(words, " ")
}
