package standing_test

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/testkit"
)

func TestOnlyWhatIsNewIsRead(t *testing.T) {
	s := newSite(t)
	s.submit("disk")
	s.submit("net")
	first := s.passes(ofStore...)
	s.submit("fan")
	s.show(bytes.Replace(s.chain(), []byte("disk"), []byte("dusk"), 1))
	got := s.passes(ofFile...)
	require.Equal(t, []int64{first.Records, first.Records + 1, 3}, []int64{got.AuditedBefore, got.Records, got.Directives})
	require.Contains(t, got.NotChecked[0], "whether the file still has those records intact")
	require.Equal(t, s.chain(), s.read("state/log-1/chain.jsonl"))
}

func TestAThirdPartyChecksTheProof(t *testing.T) {
	s := newSite(t)
	restored := s.fork()
	s.submit("disk")
	s.passes(ofStore...)
	restored.OK("chain", "recover", "--accept-loss")
	auditor := site{restored.Serve().Client(restored.Token("auditor"))}
	auditor.Work = s.Work
	require.Contains(t, auditor.fails(6, "chain_rewritten", ofStore...), "records a loss")

	require.NoError(t, os.Rename(s.abs("state/proof"), s.abs("proof")))
	s.fails(6, "chain_rewritten", ofStore...)
	s.OK("chain", "verify", "proof/seen.jsonl", "--key", "log.pub", "--state", "judge")
	s.fails(6, "chain_rewritten", "chain", "verify", "proof/shown.jsonl", "--key", "log.pub", "--state", "judge")
}

func TestMistakesAreNotRemembered(t *testing.T) {
	s, other := newSite(t), site{testkit.NewStore(t)}
	s.submit("disk")
	wrongKey := []string{"chain", "verify", "--state", "state", "--key", other.Path("keys", "log.pub")}
	s.show(other.chain())
	s.fails(6, "never sealed", ofFile...)
	s.passes(ofStore...)
	s.fails(6, "another_log", ofFile...)
	s.fails(6, "never sealed", wrongKey...)
	s.show(bytes.Replace(s.chain(), []byte("disk"), []byte("dusk"), 1))
	s.fails(6, "bad_chain", ofFile...)
	s.fails(2, "usage", with(ofStore, "--quick")...)
	s.fails(2, "not an auditor's state", "chain", "verify", "--state", s.Dir)
	s.fails(2, "need a --state", "chain", "verify", "--follow")
	s.OK("key", "rotate")
	s.submit("net")
	s.OK("chain", "verify", "--state", "state") // with the new key
	require.Equal(t, lines(s.chain()), s.passes(ofStore...).AuditedBefore)
}

func TestALostMemoryIsNoFreshStart(t *testing.T) {
	s := newSite(t)
	s.passes(ofStore...)
	s.write("state/seen", []byte("{}\n"))
	require.NoError(t, os.Remove(s.abs("state/seen.copy")))
	s.fails(1, "cannot tell what it has seen", ofStore...)
	require.NoError(t, os.Remove(s.abs("state/seen")))
	s.fails(1, "cannot tell what it has seen", ofStore...)
}

func TestTablesOfAnotherVersionOrLogAreReplayed(t *testing.T) {
	s, other := newSite(t), site{testkit.NewStore(t)}
	s.submit("disk")
	s.passes(ofStore...)
	other.OK("chain", "verify", "--state", "state")
	for _, spoil := range []func(){
		func() {
			s.write("state/log-1/index.stamp", append([]byte{1}, s.read("state/log-1/index.stamp")[1:]...))
		},
		func() {
			s.copy(other.abs("state/log-1/index.db"), "state/log-1")
			s.copy(other.abs("state/log-1/index.stamp"), "state/log-1")
		},
	} {
		spoil()
		got := s.passes(ofStore...)
		require.Equal(t, []int64{0, 1}, []int64{got.AuditedBefore, got.Directives})
	}
}

// hurtAt runs an audit from the same state once for each of its calls that is picked, with a fault there.
func (s site) hurtAt(pick func(testkit.Call) bool, fault func(at int) testkit.Fault, then func(testkit.Result)) {
	s.copy("state", "before")
	_, calls := s.Intercept(s.Command(ofFile...), testkit.NoFault)
	for at, call := range calls {
		if pick(call) {
			require.NoError(s.T, os.RemoveAll(s.abs("state")))
			s.copy("before", "state")
			hurt, _ := s.Intercept(s.Command(ofFile...), fault(at))
			then(hurt)
		}
	}
}

func anyCall(testkit.Call) bool { return true }

func killAt(at int) testkit.Fault { return testkit.FailAt(at, testkit.ErrKill) }

func TestAKillOrAFullDiskAtEveryCall(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(int) testkit.Fault{"kill": killAt, "full": testkit.FullFrom} {
		t.Run(name+" as it grows", func(t *testing.T) {
			s := newSite(t)
			s.passes(ofStore...)
			s.submit("disk")
			s.show(s.chain())
			s.hurtAt(anyCall, fault, func(hurt testkit.Result) {
				require.NotEqual(t, 6, hurt.Status, hurt.Stderr)
				require.EqualValues(t, 1, s.passes(ofFile...).Directives)
			})
		})
		t.Run(name+" at a rewrite", func(t *testing.T) {
			s := newSite(t)
			fork := s.fork()
			s.submit("disk")
			s.passes(ofStore...)
			fork.submit("net")
			s.show(fork.chain())
			s.hurtAt(anyCall, fault, func(hurt testkit.Result) {
				require.NotZero(t, hurt.Status)
				s.fails(6, "chain_rewritten", ofFile...)
				require.Equal(t, s.chain(), s.read("state/proof/seen.jsonl"))
				require.Equal(t, fork.chain(), s.read("state/proof/shown.jsonl"))
			})
		})
	}
}

func TestAKillBetweenTheStepsOfAFlush(t *testing.T) {
	s := newSite(t)
	s.passes(ofStore...)
	s.grow(6000)
	s.show(s.chain())
	var replayed bool
	s.hurtAt(func(call testkit.Call) bool {
		return call.Op == testkit.Flush && strings.HasSuffix(call.Path, "index.db")
	}, killAt, func(testkit.Result) {
		got := s.passes(ofFile...)
		require.EqualValues(t, 6000, got.Directives)
		replayed = replayed || got.AuditedBefore == 0
	})
	require.True(t, replayed, "some kill left half a flush")
}

func TestAuditorsShareAState(t *testing.T) {
	s := newSite(t)
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			for range 5 {
				got := s.Run(ofStore...)
				assert.Zero(t, got.Status, got.Stderr)
			}
		})
	}
	for i := range 10 {
		s.submit(strconv.Itoa(i))
	}
	wg.Wait()
	require.EqualValues(t, 10, s.passes(ofStore...).Directives)
}

func TestEvidenceOfNewRecords(t *testing.T) {
	s := newSite(t)
	s.passes(ofStore...)
	s.write("notes", []byte("the notes"))
	s.OK("doc", "put", "plan", "notes")
	file := s.Path("evidence", chain.Sum([]byte("the notes")).String())
	require.NoError(t, os.Rename(file, s.abs("away")))
	s.fails(6, "bad_evidence", ofStore...)
	s.fails(6, "bad_evidence", ofStore...)
	require.NoError(t, os.Rename(s.abs("away"), file))
	s.passes(ofStore...)
}

func TestFollowAFile(t *testing.T) {
	s := newSite(t)
	old := s.fork()
	s.show(s.chain())
	follower := s.Start(s.Command("chain", "verify", "shown.jsonl", "--key", "log.pub", "--state", "state", "--follow"))
	awaits(t, follower, "not checked")
	s.submit("disk")
	s.show(old.chain()[:len(old.chain())-10])
	awaits(t, follower, "keeps trying")
	s.show(s.chain())
	awaits(t, follower, "1 of them new")
	old.submit("net")
	s.show(old.chain())
	require.Contains(t, follower.Exits(6), "chain_rewritten")
}

func TestFollowAServerThatGoesAwayAndIsSucceeded(t *testing.T) {
	s := newSite(t)
	address, token := testkit.QuietAddress(t), s.Token("auditor")
	server := s.Serve("--listen", address)
	auditor := server.Client(token)
	auditor.Work = s.Work
	follower := auditor.Start(auditor.Command("chain", "verify", "--key", "log.pub", "--state", "state", "--follow"))
	awaits(t, follower, "not checked")
	s.OK("key", "rotate")
	awaits(t, follower, "of them new")
	server.Stop(syscall.SIGKILL)
	awaits(t, follower, "keeps trying")
	s.OK("chain", "succeed")
	s.OK("chain", "succeed")
	s.Serve("--listen", address)
	awaits(t, follower, "/2, which has")
	awaits(t, follower, "the link holds")
}

func awaits(t *testing.T, p *testkit.Process, text string) {
	t.Helper()
	testkit.Await(t, text, func() bool { return strings.Contains(p.Printed(), text) })
}

func TestSuccession(t *testing.T) {
	s := newSite(t)
	s.Token("auditor")
	s.write("old.checkpoint", []byte(s.OK("chain", "checkpoint")))
	s.passes(ofStore...)
	s.copy("state", "by-file")
	unclosed := s.chain()
	s.OK("key", "rotate")
	s.OK("chain", "succeed")
	s.submit("disk")
	for range 2 {
		got := s.passes(with(ofStore, "--checkpoint", "old.checkpoint")...)
		require.True(t, got.Predecessor.Report.OK)
	}

	s.show(s.chain())
	for _, state := range []string{"by-file", "fresh"} {
		byFile := []string{"chain", "verify", "shown.jsonl", "--key", "log.pub", "--json", "--state", state}
		s.fails(6, map[string]string{"by-file": "another_log", "fresh": "never sealed"}[state], byFile...)
		require.True(t, s.passes(with(byFile, "--predecessor", s.Path("archive"))...).Predecessor.Report.OK)
		require.Equal(t, lines(s.chain()), s.passes(byFile...).AuditedBefore)
	}
	s.show(unclosed)
	s.fails(6, "chain_shorter", ofFile...)
}
