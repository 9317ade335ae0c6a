package durability

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/recovery"
	"github.com/irin/irin/internal/testkit"
)

func (s site) recover(flags ...string) recovery.Result {
	return testkit.One[recovery.Result](s.T, s.OK(append([]string{"chain", "recover", "--json"}, flags...)...))
}

func TestRecoverLeavesASoundStoreAlone(t *testing.T) {
	t.Parallel()
	s := usedSite(t)
	sound := s.chain()
	for _, flags := range [][]string{nil, {"--from", s.file(firstLines(sound, 4))}} {
		require.Equal(t, recovery.Result{Outcome: recovery.Sound, Records: records(sound)}, s.recover(flags...))
		require.Equal(t, sound, s.chain())
	}
}

func TestAFullCopyMendsAnyDamage(t *testing.T) {
	t.Parallel()
	base := indexedSite(t)
	sound, foreign := base.chain(), base.file(usedSite(t, "IRIN_SEED=another").chain())
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			s := base.clone(t)
			damage.do(s)
			s.refuses("chain", "recover", "--from", foreign)
			s.refuses("chain", "recover", "--from", foreign, "--accept-loss")
			if name == "sealed by another, with its head" {
				s.refuses("chain", "recover", "--from", s.file(sound)) // no true copy reaches that head
				s.remove(chain.HeadFile)
			}
			result := s.recover("--from", s.file(sound))
			if damage.headless {
				require.Equal(t, recovery.Lost, result.Outcome)
				require.Len(t, s.verify().Losses, 1)
			} else {
				require.Equal(t, recovery.Mended, result.Outcome)
				require.Equal(t, s.verify().Records, records(sound))
			}
			require.Equal(t, sound, s.chain()[:len(sound)])
			s.claim()
		})
	}
}

func TestACopyAndTheChainMendEachOther(t *testing.T) {
	t.Parallel()
	base := usedSite(t)
	sound, later := base.chain(), base.clone(t)
	later.submit("later", 2)
	for name, c := range map[string]struct{ found, copied, want []byte }{
		"older copy":           {edit(sound, "first-2"), firstLines(sound, 9), sound},
		"newer copy":           {edit(sound, "first-2"), later.chain(), later.chain()},
		"copy damaged later":   {edit(sound, "first-2"), edit(sound, "second-1"), sound},
		"copy damaged earlier": {edit(sound, "second-1"), edit(sound, "first-2"), sound},
		"copy too old":         {edit(sound, "second-1"), firstLines(sound, 9), nil},
		"both in the one line": {edit(sound, "first-2"), edit(sound, "first-2"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := base.clone(t)
			s.write(chain.ChainFile, c.found)
			if c.want == nil {
				s.refuses("chain", "recover", "--from", s.file(c.copied))
				require.Equal(t, c.found, s.chain())
				return
			}
			require.Equal(t, recovery.Mended, s.recover("--from", s.file(c.copied)).Outcome)
			require.Equal(t, c.want, s.chain())
			require.Equal(t, c.found, s.read(chain.TornDir, chain.Sum(c.found).String()))
			require.Empty(t, s.verify().Losses)
		})
	}
}

func TestAnAcceptedLossEndsRunsAndShowsInEveryAudit(t *testing.T) {
	t.Parallel()
	s := usedSite(t)
	held := s.claim()
	s.submit("lost", 3)
	damaged := edit(s.chain(), "lost-1")
	s.write(chain.ChainFile, damaged)

	result := s.recover("--accept-loss")
	require.EqualValues(t, 3, result.Lost)
	require.Equal(t, 2, result.EndedRuns)
	s.requireSetAside(damaged)
	require.Equal(t, exitState, s.Run(ackOf(held)...).Status)
	require.Equal(t, client.Counts{Staged: 5, Acked: 1}, testkit.One[client.Summary](t, s.OK("status", "--json")).Directives)

	s.submit("later", 1)
	require.Equal(t, recovery.Sound, s.recover().Outcome)
	for _, args := range [][]string{nil, {s.file(s.chain()), "--key", s.Path("keys", "log.pub")}} {
		require.Contains(t, s.OK(append([]string{"chain", "verify"}, args...)...), "the loss of 3 acknowledged records")
	}
}

func TestLeasesThatLapsedSinceDoNotShrinkTheLoss(t *testing.T) {
	t.Parallel()
	s := site{usedSite(t).With("IRIN_NOW=" + nextWeek)}
	kept := records(s.chain()) - 2
	s.write(chain.ChainFile, firstLines(s.chain(), int(kept)))
	s.recover("--accept-loss")
	require.Contains(t, s.OK("chain", "verify"), fmt.Sprintf("line %d records the loss of 2 acknowledged records", kept+1))
}

func TestALossNeedsASoundStartToGoOnFrom(t *testing.T) {
	t.Parallel()
	base := usedSite(t)
	for _, name := range []string{"wiped", "deleted", "converted to CRLF", "sealed by another, with its head"} {
		s := base.clone(t)
		damages[name].do(s)
		require.Contains(t, s.refuses("chain", "recover", "--accept-loss"), "--from", name)
	}
}
