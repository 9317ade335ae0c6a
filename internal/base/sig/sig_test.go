package sig_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"math/big"
	"slices"
	"testing"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/sig"
)

var (
	seed    = bytes.Repeat([]byte{7}, ed25519.SeedSize)
	private = ed25519.NewKeyFromSeed(seed)
	public  = sig.Public(private)
)

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	require.Equal(t, private, sig.NewKey(seed))
	message := []byte("an order")
	signature := sig.Sign(private, message)
	require.Equal(t, ed25519.Sign(private, message), signature)
	require.True(t, sig.Verify(public, message, signature))
	for bit := range 8 * len(signature) {
		flipped := bytes.Clone(signature)
		flipped[bit/8] ^= 1 << (bit % 8)
		require.False(t, sig.Verify(public, message, flipped), "bit %d", bit)
	}
	assert.False(t, sig.Verify(public, message, signature[1:]))
	assert.False(t, sig.Verify(public[1:], message, signature))
	assert.False(t, sig.Verify(nil, message, nil))
}

// point returns the encoding of n times the base point, plus one of the eight points of small order.
func point(n uint64, torsion int) []byte {
	p := curve.NewEdwardsPoint().Mul(curve.ED25519_BASEPOINT_POINT, scalar.NewFromUint64(n))
	return curve.NewCompressedEdwardsY().SetEdwardsPoint(p.Add(p, curve.EIGHT_TORSION[torsion]))[:]
}

// signAs signs with the secret a and the nonce r, whatever key and commitment were made of them.
func signAs(t *testing.T, a, r uint64, key, commitment, message []byte) []byte {
	t.Helper()
	digest := sha512.Sum512(slices.Concat(commitment, key, message))
	s, err := scalar.NewFromBytesModOrderWide(digest[:])
	require.NoError(t, err)
	response, err := s.Add(s.Mul(s, scalar.NewFromUint64(a)), scalar.NewFromUint64(r)).MarshalBinary()
	require.NoError(t, err)
	return slices.Concat(commitment, response)
}

// Verifiers differ on these: a cofactored one would take them all.
func TestSmallAndMixedOrderPoints(t *testing.T) {
	verdicts := map[bool]int{}
	for n := range 8 * 8 * 2 {
		nonce := uint64(n / 64 * 9) // 0 gives a commitment of small order
		key, message := point(5, n%8), []byte{byte(n)}
		signature := signAs(t, 5, nonce, key, point(nonce, n/8%8), message)
		want := ed25519.Verify(key, message, signature)
		require.Equal(t, want, sig.Verify(key, message, signature), "case %d", n)
		verdicts[want]++
	}
	assert.Len(t, verdicts, 2, "the cases must include both verdicts")
}

func TestNonCanonicalSignatures(t *testing.T) {
	key := point(5, 0)
	sound := signAs(t, 5, 0, key, point(0, 0), nil)
	require.True(t, sig.Verify(key, nil, sound))

	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	s := bytes.Clone(sound[32:])
	slices.Reverse(s)
	order.Add(order, new(big.Int).SetBytes(s)).FillBytes(s)
	slices.Reverse(s)
	negativeZero := point(0, 0)
	negativeZero[31] |= 0x80
	for name, signature := range map[string][]byte{
		"S plus the order": slices.Concat(sound[:32], s),
		"R with x = -0":    signAs(t, 5, 0, key, negativeZero, nil),
		"R with y = p+1":   signAs(t, 5, 0, key, aboveP(1), nil),
	} {
		assert.False(t, ed25519.Verify(key, nil, signature), name)
		assert.False(t, sig.Verify(key, nil, signature), name)
	}
}

// aboveP spells a small y as y plus the field's prime.
func aboveP(y byte) []byte {
	return slices.Concat([]byte{0xed + y}, bytes.Repeat([]byte{0xff}, 30), []byte{0x7f})
}

func TestWeakKeysAreRefused(t *testing.T) {
	require.NoError(t, sig.CheckKey(public))
	for torsion := range 8 {
		require.ErrorContains(t, sig.CheckKey(point(0, torsion)), "small order")
	}
	for _, key := range [][]byte{nil, public[1:], aboveP(1), aboveP(3), append([]byte{2}, make([]byte, 31)...)} {
		require.Error(t, sig.CheckKey(key), "%x", key)
	}
	for _, key := range [][]byte{point(0, 0), aboveP(1)} {
		anybodys := signAs(t, 0, 9, key, point(9, 0), nil)
		assert.True(t, ed25519.Verify(key, nil, anybodys))
		assert.False(t, sig.Verify(key, nil, anybodys))
	}
}

func TestBase64HasOneSpelling(t *testing.T) {
	for text, want := range map[string]bool{"+/8=": true, "+/9=": false, "+/8": false, "-_8=": false, "+/8=\n": false, "+/8A": false, "\n\n\n\n": false} {
		_, ok := sig.DecodeBase64(text, 2)
		assert.Equal(t, want, ok, "%q", text)
	}
}
