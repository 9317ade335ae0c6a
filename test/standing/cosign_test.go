package standing_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/testkit"
)

func newCosigningSite(t *testing.T) site {
	s := newSite(t)
	require.NoError(t, keyfile.WritePair(s.abs("auditor"), sig.NewKey(make([]byte, 32))))
	return s
}

var cosigning = []string{"chain", "verify", "--key", "log.pub", "--state", "state", "--cosign", "auditor.pem"}

func TestACosignatureMeetsAPolicy(t *testing.T) {
	s := newCosigningSite(t)
	s.submit("disk")
	cosigned := s.OK(cosigning...)
	line := s.OK("chain", "cosigner", "auditor.pub")
	require.Equal(t, line, s.OK("chain", "cosigner", "auditor.pem"))
	words := strings.Fields(line)

	verifier, err := cosignature.NewVerifierForCosignatureV1(words[2])
	require.NoError(t, err)
	_, err = note.Open([]byte(cosigned), note.VerifierList(verifier))
	require.NoError(t, err)

	s.write("policy", []byte(line+"quorum "+words[1]+"\n"))
	s.fails(6, "no_quorum", with(ofStore, "--policy", "policy")...)
	s.write("cosigned", []byte(cosigned))
	s.grow(300)
	s.passes(ofStore...)
	witnessed := []string{"--policy", "policy", "--checkpoint", "cosigned"}
	full := s.passes(with([]string{"chain", "verify", "--json"}, witnessed...)...)
	require.EqualValues(t, 300, full.Witnessed.Unwitnessed)
	resumed := s.passes(with(ofStore, witnessed...)...)
	require.Equal(t, full.Records, resumed.AuditedBefore)
	require.Equal(t, full.Witnessed, resumed.Witnessed)
}

func TestWhatIsNeverCosigned(t *testing.T) {
	s := newCosigningSite(t)
	s.write("early", []byte(s.OK("chain", "checkpoint")))
	fork, forged := s.fork(), s.fork()
	s.submit("disk")
	s.OK(cosigning...)
	s.show(s.chain())
	s.fails(2, "usage", with(cosigning, "--quick")...)
	s.fails(2, "needs --checkpoint", with(cosigning, "shown.jsonl")...)
	s.fails(5, "has cosigned one of", with(cosigning, "shown.jsonl", "--checkpoint", "early")...)

	fork.submit("net")
	s.write("forked", []byte(fork.OK("chain", "checkpoint")))
	s.fails(6, "chain_rewritten", with(cosigning, "shown.jsonl", "--checkpoint", "forked")...)
	s.fails(6, "chain_rewritten", cosigning...)
	s.fails(6, "chain_rewritten", "chain", "verify", "state/proof/seen.jsonl", "--key", "log.pub", "--checkpoint", "state/proof/checkpoint.txt")

	// The checkpoint is of sound records, but a later one is by a signer who is not enrolled.
	f := testkit.NewForge(t, forged.Dir)
	f.Signer = f.LogKey
	f.Seal(f.Directive("forged"))
	s.show(forged.chain())
	s.fails(6, "bad_chain", "chain", "verify", "shown.jsonl", "--key", "log.pub", "--state", "other", "--cosign", "auditor.pem", "--checkpoint", "early")
}

func TestTheCosignersKeyMayBeInAnAgent(t *testing.T) {
	testkit.Need(t, "ssh-agent")
	s := newSite(t)
	require.Zero(t, s.Finish(s.Program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "held")).Status)
	args := []string{"chain", "verify", "--state", "state", "--cosign", "held.pub"}
	s.fails(1, "unavailable", args...)
	got := s.Finish(s.Program("ssh-agent", "sh", "-c", "ssh-add -q held && rm held && irin "+strings.Join(args, " ")))
	require.Zero(t, got.Status, got.Stderr)
	require.Contains(t, got.Stdout, "— "+strings.Fields(s.OK("chain", "cosigner", "held.pub"))[1]+" ")
}
