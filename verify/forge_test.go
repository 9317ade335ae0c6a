package verify_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules/receipt"
)

// signChoice signs a receipt's records as they now are, following docs/audit.md.
func (l *log) signChoice(r receipt.Receipt, key ed25519.PrivateKey) receipt.Receipt {
	_, seqs := l.records(r)
	r.Signature = ed25519.Sign(key, fmt.Appendf(nil, `{"id":"%s","root":"%s","schema":"irin.receipt.v1","seqs":%s}`,
		r.ID, strings.Split(r.Checkpoint, "\n")[2], strings.ReplaceAll(fmt.Sprint(seqs), " ", ",")))
	return r
}

// forgeReceipt proves some lines of a chain under a checkpoint that key signs, asking no rule.
func (l *log) forgeReceipt(lines [][]byte, id directive.ID, key ed25519.PrivateKey, seqs ...int64) receipt.Receipt {
	var stored []tlog.Hash
	hashes := tlog.HashReaderFunc(func(indexes []int64) (out []tlog.Hash, _ error) {
		for _, i := range indexes {
			out = append(out, stored[i])
		}
		return out, nil
	})
	for i, line := range lines {
		more, err := tlog.StoredHashes(int64(i), line, hashes)
		require.NoError(l.T, err)
		stored = append(stored, more...)
	}
	r := receipt.Receipt{Schema: receipt.Schema, ID: id, Checkpoint: l.forgeCheckpoint(lines, key)}
	for _, seq := range seqs {
		path, err := tlog.ProveRecord(int64(len(lines)), seq, hashes)
		require.NoError(l.T, err)
		r.Records = append(r.Records, receipt.Included{Record: lines[seq], Proof: path})
	}
	return l.signChoice(r, key)
}

func (l *log) forgeCheckpoint(lines [][]byte, key ed25519.PrivateKey) string {
	vkey, err := note.NewEd25519VerifierKey("example.org/log", sig.Public(key))
	require.NoError(l.T, err)
	seed := base64.StdEncoding.EncodeToString(slices.Concat([]byte{1}, key.Seed()))
	signer, err := note.NewSigner("PRIVATE+KEY+example.org/log+" + strings.Split(vkey, "+")[1] + "+" + seed)
	require.NoError(l.T, err)
	signed, err := note.Sign(&note.Note{Text: fmt.Sprintf("example.org/log\n%d\n%s\n", len(lines), tlog.Hash(treeHash(lines)))}, signer)
	require.NoError(l.T, err)
	return string(signed)
}
