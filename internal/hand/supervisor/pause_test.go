package supervisor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
)

// An outage is a breaker with a clock that only the test moves.
type outage struct {
	*breaker
	now time.Time
}

func (o *outage) end(job string, cause record.Cause, took time.Duration) time.Duration {
	row := client.Row{ID: directive.NewID("acme", job), Status: client.Staged, Run: &client.Run{EndCause: &cause}}
	return o.note(&row, o.now.Add(-took), o.now)
}

func TestThePauseDoublesWithEachFailedTryUntilADelivery(t *testing.T) {
	o := outage{newBreaker(), time.Now()}
	assert.Zero(t, o.end("a", record.Exited, 0))
	assert.Zero(t, o.end("b", record.Silence, 0))
	assert.Equal(t, firstPause, o.end("c", record.GateRefused, 0))
	assert.Zero(t, o.end("d", record.Exited, time.Second), "it began before the pause")
	assert.Len(t, o.hadTheirTurn(), 4)

	pause := firstPause
	for _, seconds := range []time.Duration{10, 20, 40, 80, 160, 300, 300} {
		assert.False(t, o.admit(o.now.Add(pause-1)))
		o.now = o.now.Add(pause)
		assert.True(t, o.admit(o.now))
		assert.False(t, o.admit(o.now), "one is tried at a time")
		pause = o.end("a", record.Exited, 0)
		assert.Equal(t, seconds*time.Second, pause)
	}

	o.end("b", record.Delivered, 0)
	for range 2 {
		assert.True(t, o.admit(o.now))
	}
	assert.Empty(t, o.hadTheirTurn())
}

func TestWhatIsNoOutageBeginsNoPause(t *testing.T) {
	o := outage{newBreaker(), time.Now()}
	for _, job := range []string{"a", "b", "c"} {
		assert.Zero(t, o.end(job, record.Exited, 0))
		o.end("good", record.Delivered, 0)
	}
	for _, retried := range []string{"a", "b", "c", "a", "b", "c"} {
		assert.Zero(t, o.end(retried, record.Exited, 0))
	}
	assert.Empty(t, o.hadTheirTurn())
	for _, cause := range []record.Cause{record.Limit, record.Budget, record.Ceiling, record.Cancelled, record.Interrupted} {
		assert.Zero(t, o.end(string(cause), cause, 0))
	}
}
