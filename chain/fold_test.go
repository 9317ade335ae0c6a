package chain_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
)

// A book is a chain in memory.
type book struct {
	t    testing.TB
	key  ed25519.PrivateKey
	tip  chain.Tip
	data []byte
}

func newBook(t testing.TB) *book { return (&book{t: t, key: private}).seal(genesis.Kind(), genesis) }

func (b *book) seal(kind string, values ...any) *book {
	commit := chain.NewCommit(b.tip)
	for _, v := range values {
		body, err := chain.NewBody(kind, v)
		require.NoError(b.t, err)
		require.NoError(b.t, commit.Add(1, body))
	}
	lines, err := commit.Seal(b.key)
	require.NoError(b.t, err)
	b.data, b.tip = append(b.data, lines...), commit.Tip()
	return b
}

// rotate hands the book to a key, and returns that.
func (b *book) rotate(seed byte) ed25519.PublicKey {
	next := sig.NewKey(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	b.seal("rotate", chain.Rotate{Key: sig.Public(next)}).key = next
	return sig.Public(next)
}

func requireBadLine(t *testing.T, err error, line int64, cause string) {
	t.Helper()
	bad, ok := errors.AsType[*chain.Error](err)
	require.True(t, ok, "want %q, got %v", cause, err)
	require.Equal(t, line, bad.Line, bad)
	require.ErrorContains(t, bad, cause)
}

func TestKeysAreFollowedAcrossCores(t *testing.T) {
	b := newBook(t)
	trusted := []ed25519.PublicKey{public}
	for i := range byte(3) {
		b.seal("note", note{strings.Repeat("a", 200<<10)}, note{strings.Repeat("b", 300<<10)})
		trusted = append(trusted, b.rotate(i+1))
	}
	_, err := chain.Verify(bytes.NewReader(b.data), trusted[3])
	requireBadLine(t, err, 1, "never sealed") // being named is not sealing
	b.seal("note", note{})
	for i, key := range trusted {
		tip, err := chain.Fold[struct{}]{Quick: i%2 == 1}.Verify(iotest.HalfReader(bytes.NewReader(b.data)), key)
		require.NoError(t, err)
		assert.Equal(t, b.tip, tip)
	}
	b.data[bytes.LastIndex(b.data, []byte("aaaa"))] = 'c'
	tip, err := chain.Verify(bytes.NewReader(b.data), public)
	requireBadLine(t, err, 9, "prev is not")
	assert.EqualValues(t, 7, tip.Records, "the last sound commit")
}

func TestRetiredKeyCannotSeal(t *testing.T) {
	b := newBook(t)
	b.rotate(1)
	b.key, b.tip.Key = private, public
	for _, quick := range []bool{false, true} {
		_, err := chain.Fold[struct{}]{Quick: quick}.Verify(bytes.NewReader(b.seal("note", note{}).data), public)
		assert.ErrorContains(t, err, "the seal is not")
	}
}

func TestAccidentsAreNamed(t *testing.T) {
	sound := string(newBook(t).seal("note", note{}, note{}).data)
	lines := slices.Collect(strings.Lines(sound))
	for _, c := range []struct {
		cause, data string
		line        int64
	}{
		{"empty", "", 1},
		{"BOM", "\ufeff" + sound, 1},
		{"blank", sound + "\n", 4},
		{"cut off", strings.TrimSpace(sound), 3},
		{"no seal follows", lines[0] + lines[1], 2},
		{"reformatted", strings.Replace(sound, `"text":`, `"text": `, 1), 2},
		{"longer than", sound + strings.Repeat("a", 3*chain.MaxLine), 4},
		{"format 2", strings.Replace(sound, `"format":1`, `"format":2`, 1), 1},
	} {
		_, err := chain.Verify(strings.NewReader(c.data), public)
		requireBadLine(t, err, c.line, c.cause)
	}
}

func TestFailedReadSaysNothingOfTheChain(t *testing.T) {
	_, err := chain.Verify(io.MultiReader(bytes.NewReader(newBook(t).data), iotest.ErrReader(fs.ErrClosed)), public)
	require.ErrorIs(t, err, fs.ErrClosed)
	assert.NotErrorAs(t, err, new(*chain.Error))
}

func TestCommitRefusesWhatNoReaderWouldTake(t *testing.T) {
	tip := newBook(t).tip
	for _, c := range []struct {
		kind  string
		value any
		at    int64
	}{
		{"Note", note{}, 1}, {"", note{}, 1}, {"note", []int{}, 1}, {"note", note{}, -1}, {"note", note{}, 1 << 53},
		{"note", note{strings.Repeat("a", chain.MaxLine)}, 1}, {"genesis", genesis, 1}, {"rotate", chain.Rotate{Key: make([]byte, 32)}, 1},
	} {
		body, err := chain.NewBody(c.kind, c.value)
		require.NoError(t, err)
		assert.Error(t, chain.NewCommit(tip).Add(c.at, body), "%q at %d", c.kind, c.at)
	}
}

func TestAStreamCutAtACommitDoesNotVerify(t *testing.T) {
	data := newBook(t).data
	for _, cause := range []error{io.ErrUnexpectedEOF, errors.Join(errors.New("the peer left"), io.EOF)} {
		_, err := chain.Verify(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(cause)), sig.Public(private))
		require.ErrorIs(t, err, cause)
	}
	_, err := chain.Verify(iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(data))), sig.Public(private))
	require.NoError(t, err)
}
