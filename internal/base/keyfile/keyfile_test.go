package keyfile_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

var private = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, ed25519.SeedSize))

func content(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// asX509 returns the two files that the standard library makes of a key.
func asX509(t *testing.T, key crypto.Signer) (privatePEM, publicPEM string) {
	t.Helper()
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	pkix, err := x509.MarshalPKIXPublicKey(key.Public())
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: pkix}))
}

func TestFilesAreThoseOfX509(t *testing.T) {
	base := filepath.Join(t.TempDir(), "key")
	require.NoError(t, keyfile.WritePair(base, private))
	privatePEM, publicPEM := asX509(t, private)
	assert.Equal(t, privatePEM, content(t, base+".pem"))
	assert.Equal(t, publicPEM, content(t, base+".pub"))

	windows := saved(t, "\ufeff"+strings.ReplaceAll(publicPEM, "\n", "\r\n"))
	for _, name := range []string{base + ".pub", windows, base64.StdEncoding.EncodeToString(sig.Public(private))} {
		key, err := keyfile.ParsePublic(name)
		require.NoError(t, err)
		assert.Equal(t, sig.Public(private), key)
	}
}

func TestFilesAreThoseOfOpenSSL(t *testing.T) {
	openssl := func(args ...string) string {
		out, err := exec.Command(testkit.Need(t, "openssl"), args...).Output()
		require.NoError(t, err)
		return string(out)
	}
	theirs, ours := saved(t, openssl("genpkey", "-algorithm", "ed25519")), filepath.Join(t.TempDir(), "key")
	key, err := keyfile.ReadPrivate(theirs)
	require.NoError(t, err)
	require.NoError(t, keyfile.WritePair(ours, key))
	assert.Equal(t, content(t, theirs), content(t, ours+".pem"))
	assert.Equal(t, openssl("pkey", "-in", theirs, "-pubout"), content(t, ours+".pub"))
}

func TestWrongKeysAreRefused(t *testing.T) {
	p256, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	otherPrivate, otherPublic := asX509(t, p256)
	privatePEM, publicPEM := asX509(t, private)
	for _, text := range []string{"", "prose", otherPrivate, publicPEM} {
		_, err := keyfile.ReadPrivate(saved(t, text))
		assert.True(t, fault.Is(err, fault.BadKey), "%q: %v", text, err)
	}
	for _, text := range []string{otherPublic, privatePEM, string(keyfile.EncodePublic(make([]byte, 32)))} {
		_, err := keyfile.ParsePublic(saved(t, text))
		assert.True(t, fault.Is(err, fault.BadKey), "%q: %v", text, err)
	}
	loose := saved(t, privatePEM)
	require.NoError(t, os.Chmod(loose, 0o640))
	_, err = keyfile.ReadPrivate(loose)
	assert.True(t, fault.Is(err, fault.UnsafeKey), err)
}

func TestAFileMayHoldAVerifierKeyButNotBareBase64(t *testing.T) {
	vkey := "example.com/log+1f0c33b2+" + base64.StdEncoding.EncodeToString(append([]byte{1}, sig.Public(private)...)) + "\n"
	got, err := keyfile.ParsePublic(saved(t, vkey))
	require.NoError(t, err)
	assert.Equal(t, sig.Public(private), got)
	for _, text := range []string{vkey + vkey, base64.StdEncoding.EncodeToString(got)} {
		_, err := keyfile.ParsePublic(saved(t, text))
		assert.True(t, fault.Is(err, fault.BadKey), "%q: %v", text, err)
	}
}

func TestAFileHoldsOneKeyHoweverItIsIndented(t *testing.T) {
	privatePEM, publicPEM := asX509(t, private)
	pair := saved(t, "key: |\n    "+strings.ReplaceAll(privatePEM+publicPEM, "\n", "\n    "))
	gotPrivate, err := keyfile.ReadPrivate(pair)
	require.NoError(t, err)
	assert.Equal(t, private, gotPrivate)
	gotPublic, err := keyfile.ReadPublic(pair)
	require.NoError(t, err)
	assert.Equal(t, sig.Public(private), gotPublic)

	_, other := asX509(t, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	_, err = keyfile.ReadPublic(saved(t, publicPEM+other))
	assert.ErrorContains(t, err, "more than one key")
}
