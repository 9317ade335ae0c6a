package audit_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	byteorder "encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

func init() {
	threats["prove a delivery in a forked history"] = func(s site, id string) result {
		fork := s.clone(s.T)
		s.OK("outbox", "cancel", id)
		fork.claim(id).OK("outbox", "ack")
		kept := s.checkpoint("kept")
		s.fails(fork.Run("chain", "prove", id, "--checkpoint", kept), 6, "chain_rewritten")
		forked := fork.OK("chain", "prove", id)
		s.passes(s.check(forked))

		// The key's holder can attach the auditor's checkpoint, but only with the proof for another.
		twin := s.clone(s.T)
		twin.submit("more")
		r := testkit.One[receipt.Receipt](s.T, forked)
		r.Earlier = testkit.One[receipt.Receipt](s.T, twin.OK("chain", "prove", id, "--checkpoint", kept)).Earlier
		s.fails(s.check(s.encode(r), "--checkpoint", kept), 6, "bad_receipt: ")
		s.fails(s.check(fork.OK("chain", "prove", id, "--checkpoint", fork.save("twin", checkpointAt(fork, 6))), "--checkpoint", kept), 6, "chain_rewritten")
		return s.check(forked, "--checkpoint", kept)
	}
	threats["prove a delivery in a fork that began after the checkpoint"] = func(s site, id string) result {
		kept, fork := s.checkpoint("kept"), s.clone(s.T)
		s.OK("outbox", "cancel", id)
		fork.claim(id).OK("outbox", "ack")
		got := s.check(fork.OK("chain", "prove", id, "--checkpoint", kept), "--checkpoint", kept)
		require.Regexp(s.T, `status +acked .*NOT covered by your checkpoint`, got.Stdout)
		return got
	}
	threats["give a forked receipt the cosignatures of an older checkpoint"] = func(s site, _ string) result {
		w := newCosigner("w1")
		s.OK("chain", "checkpoint", "--keep", s.save("cosigned", w.cosign(s.OK("chain", "checkpoint"), 1)))
		return s.check(s.OK("chain", "prove", s.submit("forged")), "--policy", s.policy(w))
	}
}

// checkpointAt returns the checkpoint of a store's first records.
func checkpointAt(s site, records int) string {
	c := verify.Checkpoint{Origin: "example.org/log", Size: int64(records), Root: rootOf(strings.Split(s.read(s.chainFile()), "\n")[:records])}
	require.NoError(s.T, c.Sign(s.forge().LogKey))
	return string(c.Note)
}

// rootOf is RFC 6962's hash of a tree.
func rootOf(lines []string) [32]byte {
	if len(lines) == 1 {
		return sha256.Sum256([]byte("\x00" + lines[0]))
	}
	split := 1
	for split*2 < len(lines) {
		split *= 2
	}
	left, right := rootOf(lines[:split]), rootOf(lines[split:])
	return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
}

// check verifies a receipt as a stranger does, who has only the first log key.
func (s site) check(receipt string, flags ...string) result {
	return s.Pipe(receipt, append([]string{"verify", "--key", "log.pub"}, flags...)...)
}

func (s site) finding(receipt string, flags ...string) verify.Finding {
	s.T.Helper()
	got := s.check(receipt, append(flags, "--json")...)
	s.passes(got)
	return testkit.One[verify.Finding](s.T, got.Stdout)
}

// A cosigner signs as c2sp.org/tlog-cosignature says, at a time of the test's choosing.
type cosigner struct {
	name string
	key  ed25519.PrivateKey
}

func newCosigner(name string) cosigner {
	seed := sha256.Sum256([]byte(name))
	return cosigner{name, ed25519.NewKeyFromSeed(seed[:])}
}

func (w cosigner) public() (id, key []byte) {
	key = slices.Concat([]byte{4}, w.key[ed25519.SeedSize:])
	hash := sha256.Sum256(slices.Concat([]byte(w.name+"\n"), key))
	return hash[:4], key
}

// epoch is a time that is past on any machine. Cosignatures are dated some seconds after it.
const epoch = 1_700_000_000

func (w cosigner) cosign(note string, second uint64) string {
	body, _, _ := strings.Cut(note, "\n\n")
	id, _ := w.public()
	signature := ed25519.Sign(w.key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", epoch+second, body))
	return fmt.Sprintf("%s— %s %s\n", note, w.name, base64.StdEncoding.EncodeToString(slices.Concat(id, byteorder.BigEndian.AppendUint64(nil, epoch+second), signature)))
}

// policy writes one that needs all of the witnesses, and returns its path.
func (s site) policy(all ...cosigner) string {
	var lines, names string
	for _, w := range all {
		id, key := w.public()
		lines += fmt.Sprintf("witness %s %[1]s+%x+%s\n", w.name, id, base64.StdEncoding.EncodeToString(key))
		names += " " + w.name
	}
	return s.save("policy", lines+"group every all"+names+"\nquorum every\n")
}

func TestAReceiptSaysWhatTheCheckpointCovers(t *testing.T) {
	t.Parallel()
	s := newSite(t, "held")
	before := s.checkpoint("before")
	id := s.submit("disk")
	hand := s.claim(id)
	during := s.checkpoint("during")
	s.OK("key", "rotate")
	hand.OK("outbox", "ack")
	after := s.checkpoint("after")
	plain := s.OK("chain", "prove", id)
	assert.Equal(t, plain, s.OK("chain", "prove", id, "--checkpoint", after), "the same size needs no proof")
	assert.NotContains(t, plain, `"earlier"`)
	assert.Nil(t, s.finding(plain).Checkpoint)
	s.submit("other")

	all := s.save("all", s.read(before)+s.read(during)+s.read(after))
	issued := s.OK("chain", "prove", id, "--checkpoint", all)
	whole := verify.Coverage{Records: 9, Complete: true, Covered: []int64{4, 5, 8}, Uncovered: []int64{}, Status: "acked"}
	for file, want := range map[string]verify.Coverage{
		before: {Records: 4, Covered: []int64{}, Uncovered: []int64{4, 5, 8}},
		during: {Records: 6, Covered: []int64{4, 5}, Uncovered: []int64{8}, Status: "claimed"},
		after:  whole,
		all:    whole,
	} {
		assert.Equal(t, &want, s.finding(issued, "--checkpoint", file).Checkpoint, file)
	}
	assert.Regexp(t, `(?s)covers its records 4 \(directive\), 5 \(claim\).*NOT cover its record 8 \(ack\).*was claimed`, s.check(issued, "--checkpoint", during).Stdout)
	assert.NotContains(t, s.check(issued, "--checkpoint", after).Stdout, "NOT")

	s.fails(s.check(plain, "--checkpoint", during), 6, "no_proof: ")
	s.fails(s.check(plain, "--checkpoint", all), 6, "was not made for the checkpoint")
	s.fails(s.check(plain, "--checkpoint", s.checkpoint("later")), 6, "the receipt is older")
	s.fails(s.check(issued, "--checkpoint", s.save("theirs", impostor(s).OK("chain", "checkpoint"))), 6, "another_log")
	s.fails(s.check(issued, "--checkpoint", s.save("edited", strings.Replace(s.read(during), "\n6\n", "\n8\n", 1))), 6, "bad_signature")
	s.fails(s.check(issued, "--checkpoint", s.save("empty", "")), 6, "bad_checkpoint")
	s.fails(s.check(s.OK("outbox", "show", id, "--json"), "--checkpoint", after), 2, "only a receipt")
}

func TestNoReceiptIsMadeForAHistoryThatTheStoreLacks(t *testing.T) {
	t.Parallel()
	s := newSite(t, "lacks")
	id := s.submit("disk")
	old := s.clone(t)
	s.submit("more")
	s.fails(old.Run("chain", "prove", id, "--checkpoint", s.checkpoint("kept")), 6, "chain_shorter")
	s.OK("key", "rotate")
	rotated := s.checkpoint("rotated")
	s.fails(old.Run("chain", "prove", id, "--checkpoint", rotated), 6, "another_log")
	s.fails(s.check(old.OK("chain", "prove", id), "--checkpoint", rotated), 6, "another_log")
	s.fails(s.Run("chain", "prove", id, "--checkpoint", s.save("many", strings.Repeat(s.read(rotated), receipt.MaxGiven+1))), 3, "too_large")

	// A cosigned checkpoint of records that were lost does not keep the store from making receipts.
	old.write(old.Path("cosigned.checkpoints"), newCosigner("w1").cosign(s.read(filepath.Join(s.Work, "kept")), 1))
	assert.NotContains(t, old.OK("chain", "prove", id), "w1")
}

func TestReceiptsMeetCheckpointsAtEveryDoor(t *testing.T) {
	t.Parallel()
	s := site{testkit.NewStore(t)}
	s.save("log.pub", s.read(s.Path("keys", "log.pub")))
	id := s.submit("disk", "--tenant", "acme")
	foreign := s.submit("secret", "--tenant", "globex")
	s.OK("outbox", "cancel", id)
	s.OK("outbox", "cancel", foreign, "--tenant", "globex")
	kept := s.checkpoint("kept")
	auditor, tenant := s.Token("auditor"), s.Token("producer", "--tenant", "acme")
	server := s.Serve()
	issued := server.Client(auditor).OK("chain", "prove", id, "--checkpoint", kept, "--tenant", "acme")
	assert.True(t, s.finding(issued, "--checkpoint", kept).Checkpoint.Complete)
	assert.NotContains(t, issued, "secret")
	s.fails(server.Client(auditor).Run("chain", "prove", foreign, "--checkpoint", kept, "--tenant", "acme"), 5, "not_found")
	s.fails(server.Client(tenant).Run("chain", "prove", id, "--checkpoint", kept), 3, "forbidden")

	s.OK("inbox", "done", "--all")
	s.OK("chain", "succeed")
	closed, _ := filepath.Glob(s.Path("archive", "*"))
	assert.True(t, s.finding(s.OK("chain", "prove", id, "--dir", closed[0], "--checkpoint", kept), "--checkpoint", kept).Checkpoint.Complete)
	s.fails(s.Run("chain", "prove", id, "--dir", closed[0], "--checkpoint", s.checkpoint("next")), 6, "another_log")
}

func TestAReceiptSaysWhenWitnessesSawEachRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t, "seen")
	w1, w2 := newCosigner("w1"), newCosigner("w2")
	policy := s.policy(w1, w2)
	keep := func(second uint64, all ...cosigner) {
		note := s.OK("chain", "checkpoint")
		for _, w := range all {
			note = w.cosign(note, second)
		}
		s.OK("chain", "checkpoint", "--keep", s.save("cosigned", note))
	}
	id := s.submit("disk")
	s.fails(s.check(s.OK("chain", "prove", id), "--policy", policy), 6, "no_quorum")
	keep(10, w1, w2)
	assert.NotContains(t, s.OK("chain", "prove", id), `"earlier"`, "cosignatures of the same size are on its own checkpoint")
	s.claim(id).OK("outbox", "ack")
	keep(20, w1)
	partly := s.OK("chain", "prove", id)
	assert.Equal(t, []int64{5, 6}, s.finding(partly, "--policy", policy).Witnessed.Uncovered)
	assert.Regexp(t, `status +acked .*NOT witnessed`, s.check(partly, "--policy", policy).Stdout)

	// The auditor's own checkpoint brings the second witness, and the receipt then carries that.
	own := s.save("own", w2.cosign(s.OK("chain", "checkpoint"), 30))
	s.submit("other")
	keep(40, w1)
	issued := s.OK("chain", "prove", id, "--checkpoint", own)
	seen := s.finding(issued, "--policy", policy).Witnessed
	require.True(t, seen.Complete)
	require.Len(t, seen.Sightings, 2)
	assert.Equal(t, []any{[]int64{4}, int64(epoch+10) * 1000, []int64{5, 6}, int64(epoch+30) * 1000},
		[]any{seen.Sightings[0].Seqs, seen.Sightings[0].ByMS, seen.Sightings[1].Seqs, seen.Sightings[1].ByMS})

	// A policy that names the log needs no key, and one that names another refuses.
	stranger := s.With("IRIN_DIR=" + t.TempDir())
	named := s.save("named", "log "+s.OK("key", "show", "log", "--vkey")+s.read(policy))
	s.passes(stranger.Pipe(issued, "verify", "--policy", named))
	s.fails(s.check(issued, "--policy", s.save("other", "log "+impostor(s).OK("key", "show", "log", "--vkey")+s.read(policy))), 6, "another_log")
}
