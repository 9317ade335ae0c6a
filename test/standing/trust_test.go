package standing_test

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestABundleIsAuditedWithItsFiles(t *testing.T) {
	s := newCosigningSite(t)
	ofBundle := []string{"chain", "verify", "bundle", "--key", "new.pub", "--state", "state", "--json"}
	put := func(content string) string {
		s.write("notes", []byte(content))
		s.OK("doc", "put", "plan", "notes")
		return "/evidence/" + chain.Sum([]byte(content)).String()
	}
	demands := func(file string) {
		require.NoError(t, os.Rename(s.abs(file), s.abs("away")))
		s.fails(6, "bad_evidence", ofBundle...)
		require.NoError(t, os.Rename(s.abs("away"), s.abs(file)))
	}
	old := put("old")
	s.OK("chain", "succeed")
	s.OK("key", "rotate") // so the auditor's key has not sealed the closed log
	s.write("new.pub", []byte(s.OK("key", "show", "log", "--pem")))
	s.OK("chain", "bundle", "bundle")
	archive, err := os.ReadDir(s.abs("bundle/archive"))
	require.NoError(t, err)
	demands("bundle/archive/" + archive[0].Name() + old)
	first := s.passes(ofBundle...)
	require.True(t, first.Predecessor.Report.OK)

	s.copy("bundle", "stale")
	added := put("new")
	s.OK("chain", "bundle", "bundle")
	demands("bundle" + added)
	got := s.passes(with(ofBundle, "--cosign", "auditor.pem")...)
	require.Contains(t, got.Cosigned, string(s.read("bundle/next.checkpoint")))
	require.NotContains(t, strings.Join(got.Checked, "\n"), "as a checkpoint signed them")

	s.fails(2, "is in the bundle", with(ofBundle, "--checkpoint", "bundle/next.checkpoint")...)
	s.copy("state", "bundle/state")
	s.fails(2, "is in the bundle", "chain", "verify", "bundle", "--key", "new.pub", "--state", "bundle/state")
	s.write("bundle/chain.jsonl", s.chain()[:len(s.chain())-10]) // half copied
	s.fails(1, "unavailable", ofBundle...)
	s.fails(6, "chain_shorter", "chain", "verify", "stale", "--key", "new.pub", "--state", "state")
}

func TestLogsThatTheKeyDidNotSealAreForgotten(t *testing.T) {
	s, other := newSite(t), site{testkit.NewStore(t)}
	other.OK("chain", "succeed")
	other.OK("chain", "bundle", s.abs("bundle"))
	s.fails(6, "never sealed", "chain", "verify", "bundle", "--key", "log.pub", "--state", "state")

	// Anybody can close a log of their own in favour of the real one.
	s.OK("chain", "succeed")
	s.show(s.chain())
	forged := site{testkit.NewStore(t)}
	genesis, _, _ := bytes.Cut(s.chain(), []byte("\n"))
	testkit.NewForge(t, forged.Dir).Seal(&record.Close{Next: chain.Sum(genesis)})
	s.fails(6, "bad_link", with(ofFile, "--predecessor", forged.Path(chain.ChainFile))...)
	s.passes(ofStore...)
}

func TestAKeyThatIsNewerThanTheClosedLog(t *testing.T) {
	s := newSite(t)
	s.passes(ofStore...)
	s.OK("chain", "succeed")
	s.OK("key", "rotate")
	s.submit("disk")
	require.True(t, s.passes("chain", "verify", "--state", "state", "--json").Predecessor.Report.OK)
}

func TestAPolicysLogLineDoesAsTheKey(t *testing.T) {
	s, other := newSite(t), site{testkit.NewStore(t)}
	s.write("policy", []byte("log "+s.OK("key", "show", "log", "--vkey")+"quorum none\n"))
	byPolicy := []string{"chain", "verify", "shown.jsonl", "--policy", "policy", "--state", "state", "--json"}
	s.show(other.chain())
	s.fails(6, "another_log", byPolicy...)
	s.show(s.chain())
	first := s.passes(byPolicy...)
	s.OK("key", "rotate")
	s.show(s.chain())
	got := s.passes(byPolicy...)
	require.Equal(t, []any{first.Records, first.KeyID}, []any{got.AuditedBefore, got.KeyID})
}

func TestTheOwnersCheckpointsAreNotCountedAsTheAuditors(t *testing.T) {
	s := newCosigningSite(t)
	s.write("policy", []byte("quorum none\n"))
	s.write(s.Path("cosigned.checkpoints"), []byte(s.OK("chain", "checkpoint")))
	for _, args := range [][]string{{"chain", "verify", "--policy", "policy"}, with(ofStore, "--policy", "policy"), with(cosigning, "--json")} {
		require.NotContains(t, s.OK(args...), "as a checkpoint signed them")
	}
}

// Its cosignature would tell others that the log had shown nothing more until now.
func TestACheckpointThatIsLongOutgrownIsNotCosigned(t *testing.T) {
	s := newCosigningSite(t)
	s.write("early", []byte(s.OK("chain", "checkpoint")))
	s.submit("disk")
	s.show(s.chain())
	early := with(cosigning, "shown.jsonl", "--checkpoint", "early")
	s.OK(early...)

	memory, _, _ := bytes.Cut(s.read("state/seen"), []byte("\n"))
	memory = regexp.MustCompile(`"at_ms":\d+`).ReplaceAll(memory, []byte(`"at_ms":1000`))
	s.write("state/seen", fmt.Appendf(nil, "%s\n%s\n", memory, chain.Sum(memory)))
	s.fails(5, "this auditor had seen", early...)
	s.submit("net")
	s.show(s.chain())
	s.fails(5, "this auditor had seen", early...)

	follower := s.Start(s.Command(with(early, "--follow")...))
	awaits(t, follower, "keeps trying")
	s.write("fresh", []byte(s.OK("chain", "checkpoint")))
	require.NoError(t, os.Rename(s.abs("fresh"), s.abs("early")))
	awaits(t, follower, "the audit goes on")
}
