package ops

import (
	"github.com/go-json-experiment/json"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
)

// Warm has the JSON library study the types that nearly every operation meets. A new process would
// otherwise do that on first use, while it holds the lock.
func Warm() {
	_, _ = json.Marshal([]any{
		&record.Claim{}, &record.Directive{}, &directive.Envelope{Scope: new(fence.Scope)}, &api.Row{Run: new(api.Run)},
	})
}
