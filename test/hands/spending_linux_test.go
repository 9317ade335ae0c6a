package hands

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
)

func TestAmountsAddUpAcrossConcurrentCallers(t *testing.T) {
	t.Parallel()
	bothHands(t, func(s *site, play func(id, script string) string) {
		id := s.submit("job")
		assert.Empty(s.t, play(id, `irin hand say --spent 5; for i in $(seq 25); do irin hand say --spent +10 & done; wait`))
		assert.EqualValues(s.t, 255, s.row(id).Run.Spent)
		says := s.records("say")
		assert.Contains(s.t, string(says[len(says)-1].Body), `"spent":255`)
	})
}

func TestATotalThatFallsIsPointedOut(t *testing.T) {
	t.Parallel()
	bothHands(t, func(s *site, play func(id, script string) string) {
		id := s.submit("job")
		printed := play(id, `for n in 60 60 0 50 +1; do irin hand say --spent $n || exit; done`)
		assert.Regexp(s.t, `^the total spent fell from 60 to 50, so 60 still counts; .*\+N.*\n$`, printed)
		assert.EqualValues(s.t, 61, s.row(id).Run.Spent)
	})
}

func TestAFallIsPointedOutThoughItsSayIsHeldBack(t *testing.T) {
	s := newSite(t)
	s.submit("job")
	printed := s.run(rawCall + `for i in $(seq 30); do rawCall '{"say":{"add_spent":2}}'; done; irin hand say --spent 50`).Exits(0)
	assert.Contains(t, printed, "fell from 60 to 50")
}

func TestAnAmountPastTheBudgetStopsTheRun(t *testing.T) {
	s := newSite(t)
	pooled, free := s.submit("pooled", "--budget", "100"), s.submit("free", "--budget", "100")
	s.run(`irin hand say --spent +60; irin hand say --spent +50`+forever, "--id", pooled).Exits(7)
	hand := s.claim(free)
	hand.OK("hand", "say", "--spent", "+60")
	assert.Equal(t, 2, hand.Run("hand", "say", "--spent", "+"+strconv.Itoa(1<<63-1)).Status)
	assert.Equal(t, 3, hand.Run("hand", "say", "--spent", "+50").Status)
	for _, id := range []string{pooled, free} {
		assert.EqualValues(t, 110, s.ended(id, client.Returned, record.Budget).Spent)
	}
}

func TestAKilledIrinHasRecordedWhatMattersToTheBudget(t *testing.T) {
	s := newSite(t)
	id := s.submit("job", "--budget", "1000")
	irin := s.run(rawCall + strings.Repeat(`rawCall '{"say":{}}'; `, 25) + `irin hand say --spent +6; ` + held)
	s.awaitStart(id)
	irin.Signal(syscall.SIGKILL).Exits(-1)
	assert.EqualValues(t, 6, s.row(id).Run.Spent)
	s.await("the reaper has cleaned up", func() bool { return len(s.scratchFolders()) == 0 })
}
