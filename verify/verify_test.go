package verify_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/verify"
)

func requireFailure(t *testing.T, code verify.Code, err error) *verify.Error {
	t.Helper()
	failure, ok := errors.AsType[*verify.Error](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, code, failure.Code)
	shared, ok := errors.AsType[*client.Error](err)
	require.True(t, ok)
	require.Equal(t, &client.Error{Code: code, Message: err.Error()}, shared, "it has no hint")
	return failure
}

func TestParseKey(t *testing.T) {
	t.Parallel()
	want := sig.Public(newKey("log"))
	pem, b64 := string(keyfile.EncodePublic(want)), base64.StdEncoding.EncodeToString
	vkey, err := note.NewEd25519VerifierKey("example.org/log", want)
	require.NoError(t, err)
	for _, text := range []string{pem, "\ufeff" + pem, b64(want) + "\n", vkey} {
		key, err := verify.ParseKey([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, key)
	}
	other := string(keyfile.EncodePublic(sig.Public(newKey("other"))))
	for _, text := range []string{"", "../testdata/format-1/first-log.pub", b64(want[1:]), b64(make([]byte, 32)), pem + other} {
		_, err := verify.ParseKey([]byte(text))
		assert.NotEmpty(t, requireFailure(t, verify.BadKey, err).Message)
	}
}

func TestNothingVerifiesWithoutTheLogKey(t *testing.T) {
	t.Parallel()
	c, err := verify.ParseCheckpoint(read("checkpoint.txt"))
	require.NoError(t, err)
	for _, key := range []ed25519.PublicKey{nil, {1, 2, 3}, sig.Public(newKey("stranger"))} {
		report, err := verify.Chain(bytes.NewReader(read("store/chain.jsonl")), key, verify.Options{})
		if len(key) == ed25519.PublicKeySize {
			assert.Equal(t, report.Line, requireFailure(t, verify.BadChain, err).Line)
		} else {
			assert.Zero(t, requireFailure(t, verify.BadKey, err).Line)
		}
		_, err = verify.Receipt(read("receipt.json"), key)
		assert.Zero(t, requireFailure(t, verify.BadReceipt, err).Line)
		assert.Zero(t, requireFailure(t, verify.OtherLog, c.Verify(key)).Line)
	}
}

func TestCheckpointsFieldsMustBeThoseThatWereSigned(t *testing.T) {
	t.Parallel()
	l := newLog(t, "fields")
	c, err := verify.ParseCheckpoint(l.checkpoint())
	require.NoError(t, err)
	c.Size--
	assert.Contains(t, requireFailure(t, verify.BadSignature, c.Verify(l.first)).Message, "edited")
}

func TestOnlyBadInputGetsAReport(t *testing.T) {
	t.Parallel()
	key, err := verify.ParseKey(read("first-log.pub"))
	require.NoError(t, err)
	data := read("store/chain.jsonl")
	audit := func(fileErr error) (*verify.Report, error) {
		return verify.Chain(bytes.NewReader(data), key, verify.Options{CheckFile: func(verify.File) error { return fileErr }})
	}

	report, err := audit(&verify.Error{Code: verify.BadEvidence, Message: "it is missing"})
	assert.Positive(t, requireFailure(t, verify.BadEvidence, err).Line)
	assert.Equal(t, verify.BadEvidence, report.Error)

	report, err = audit(fs.ErrPermission)
	assert.Equal(t, fs.ErrPermission, err)
	assert.Nil(t, report)

	report, err = verify.Chain(io.MultiReader(bytes.NewReader(data[:5000]), iotest.ErrReader(fs.ErrClosed)), key, verify.Options{})
	require.ErrorIs(t, err, fs.ErrClosed)
	assert.Nil(t, report)
}
