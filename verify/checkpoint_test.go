package verify_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/proof"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/verify"
)

// treeHash is MTH of RFC 6962, section 2.1, with no code in common with the product.
func treeHash(leaves [][]byte) [sha256.Size]byte {
	if len(leaves) == 1 {
		return sha256.Sum256(slices.Concat([]byte{0}, leaves[0]))
	}
	k := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	left, right := treeHash(leaves[:k]), treeHash(leaves[k:])
	return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
}

// requireStockCheckpoint opens a new checkpoint as a tool that knows nothing of irin would.
func (l *log) requireStockCheckpoint() {
	l.T.Helper()
	vkey, err := note.NewEd25519VerifierKey("example.org/log", sig.Public(l.LogKey))
	require.NoError(l.T, err)
	verifier, err := note.NewVerifier(vkey)
	require.NoError(l.T, err)
	opened, err := note.Open(l.checkpoint(), note.VerifierList(verifier))
	require.NoError(l.T, err)
	lines := l.lines()
	root := treeHash(lines)
	require.Equal(l.T, fmt.Sprintf("example.org/log\n%d\n%s\n", len(lines), base64.StdEncoding.EncodeToString(root[:])), opened.Text)
}

func TestCheckpointHasTheRFC6962RootAtEverySize(t *testing.T) {
	t.Parallel()
	l := newLog(t, "sizes")
	for _, step := range slices.Concat(slices.Repeat([]int{1}, 66), []int{57, 1, 1, 126, 1, 1, 300}) {
		l.requireStockCheckpoint()
		l.pad(step)
		l.pass(0)
	}
	l.rotate("second")
	l.requireStockCheckpoint()
	require.NoError(t, os.Remove(filepath.Join(l.Dir, "index.db")))
	l.pass(0)
	l.requireStockCheckpoint()
}

func TestLargeTreeGrowsInStepsAndIsKept(t *testing.T) {
	t.Parallel()
	l := newLog(t, "large")
	id := l.stage("disk")
	l.pad(17_000)
	var steps []int64
	for done := false; !done; l.pass(0) {
		require.NoError(t, l.store.View(func(tx *store.Tx) error {
			var covered int64
			covered, done = proof.Grow(tx)
			steps = append(steps, covered)
			return nil
		}))
	}
	assert.Equal(t, []int64{16_384, 16_992}, steps)
	l.requireStockCheckpoint()

	issued := l.prove(id)
	l.ok(l.verify(issued))
	assert.Less(t, len(l.encode(issued)), 5000)

	// With the tree kept, no checkpoint or receipt reads this line again, or it would be refused.
	path := filepath.Join(l.Dir, chain.ChainFile)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	before := l.checkpoint()
	require.NoError(t, l.store.View(func(tx *store.Tx) error {
		if _, err := file.WriteAt([]byte("x"), tx.Tip().Size/2); err != nil {
			return err
		}
		c, err := proof.NewCheckpoint(tx, "example.org/log", l.LogKey)
		assert.Equal(t, before, c.Note)
		return err
	}))
}

func TestAuditFindsTheRFC6962RootAtEverySize(t *testing.T) {
	t.Parallel()
	l := newLog(t, "streamed")
	l.pad(256)
	lines := l.lines()
	var options verify.Options
	for i := range lines {
		c, err := verify.ParseCheckpoint([]byte(l.forgeCheckpoint(lines[:i+1], l.LogKey)))
		require.NoError(t, err)
		options.Checkpoints = append(options.Checkpoints, c)
	}
	require.Len(t, options.Checkpoints, 260)
	l.ok(l.audit(options))
}

func TestCheckpointSurvivesEditorsAndCosigners(t *testing.T) {
	t.Parallel()
	l := newLog(t, "saved")
	text := l.checkpoint()
	cosignature := "\u2014 witness.example " + base64.StdEncoding.EncodeToString(make([]byte, 68)) + "\n"
	for name, saved := range map[string][]byte{
		"CRLF":        bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")),
		"CR":          bytes.ReplaceAll(text, []byte("\n"), []byte("\r")),
		"padded":      bytes.ReplaceAll(text, []byte("\n"), []byte("  \n    ")),
		"no last LF":  bytes.TrimSpace(text),
		"blank lines": slices.Concat([]byte("\n"), text, []byte("\n\n")),
		"cosigned":    slices.Concat(text, []byte(cosignature)),
	} {
		c, err := verify.ParseCheckpoint(saved)
		require.NoError(t, err, name)
		require.NoError(t, c.Verify(l.first), name)
	}
}

func FuzzCheckpoint(f *testing.F) {
	l := newLog(f, "fuzz")
	text := l.checkpoint()
	want, err := verify.ParseCheckpoint(text)
	require.NoError(f, err)
	f.Add(text)
	f.Add(bytes.Replace(text, []byte("\n4\n"), []byte("\n04\n"), 1))
	f.Add(bytes.Replace(text, []byte("\n4\n"), []byte("\n9223372036854775808\n"), 1))
	for i := range text {
		f.Add(text[:i])
		f.Add(slices.Concat(text[:i], []byte{text[i] ^ 1}, text[i+1:]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := verify.ParseCheckpoint(data)
		if err != nil {
			return
		}
		require.Positive(t, c.Size)
		if c.Verify(l.first) == nil {
			c.Note = want.Note
			require.Equal(t, want, c, "the key signed nothing else")
		}
	})
}

func TestEveryCheckpointOfAFileIsRead(t *testing.T) {
	t.Parallel()
	first, second := newLog(t, "first").checkpoint(), newLog(t, "second").checkpoint()
	for _, between := range []string{"", "\r\n \r\n"} {
		all, err := verify.ReadCheckpoints(bytes.NewReader(slices.Concat(bytes.Repeat(first, 1000), []byte(between), second)))
		require.NoError(t, err)
		require.Len(t, all, 1001)
		assert.Equal(t, first, all[0].Note)
		assert.Equal(t, second, all[1000].Note)
	}
	_, err := verify.ReadCheckpoints(bytes.NewReader(slices.Concat(first, second[:30])))
	require.ErrorContains(t, err, "after checkpoint 1: not a checkpoint")
	_, err = verify.ReadCheckpoints(bytes.NewReader(nil))
	require.ErrorContains(t, err, "not a checkpoint")
}
