package guard_test

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hiddeco/sshsig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/testkit"
)

const message = "a challenge\n"

func TestOpenSSHVectors(t *testing.T) {
	dir := testkit.Vectors(t, "sshsig")
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return data
	}
	namespace, data := strings.TrimSpace(string(read("namespace"))), read("signed-data")
	for name, want := range map[string]error{"ed25519_sk": nil, "ecdsa_sk": nil, "ed25519": guard.ErrNotHardware} {
		t.Run(name, func(t *testing.T) {
			key, _, _, _, err := ssh.ParseAuthorizedKey(read(name + ".pub"))
			require.NoError(t, err)
			signature := read(name + ".sig")
			require.ErrorIs(t, guard.VerifyTouch(key, namespace, data, signature), want)
			require.ErrorIs(t, guard.VerifyTouch(key, namespace, data[1:], signature), guard.ErrBadSSHSignature)
			require.ErrorIs(t, guard.VerifyTouch(key, guard.ArmNamespace, data, signature), guard.ErrBadSSHSignature)
		})
	}
}

// verify signs the message, lets edit at the signature, and judges it against the signer's key.
func verify(t *testing.T, signer ssh.Signer, edit func(*sshsig.Signature)) error {
	t.Helper()
	signature, err := sshsig.Sign(strings.NewReader(message), signer, sshsig.HashSHA512, guard.ArmNamespace)
	require.NoError(t, err)
	edit(signature)
	return guard.VerifyTouch(signer.PublicKey(), guard.ArmNamespace, []byte(message), sshsig.Armor(signature))
}

func trailer(rest ...byte) func(*sshsig.Signature) {
	return func(s *sshsig.Signature) { s.Signature.Rest = rest }
}

func TestOnlyASignedTouchCounts(t *testing.T) {
	const present, verified = 0x01, 0x04
	unedited := func(*sshsig.Signature) {}
	for _, keyType := range []string{ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256} {
		other := testkit.NewSecurityKey(t, keyType)
		for name, c := range map[string]struct {
			flags byte
			edit  func(*sshsig.Signature)
			want  error
		}{
			"touch":             {present, unedited, nil},
			"touch and PIN":     {present | verified, unedited, nil},
			"no touch":          {0, unedited, guard.ErrNoTouch},
			"PIN alone":         {verified, unedited, guard.ErrNoTouch},
			"touch added later": {0, trailer(present, 0, 0, 0, 1), guard.ErrBadSSHSignature},
			"no flags":          {present, trailer(), guard.ErrNoTouch},
			"a byte too many":   {present, trailer(present, 0, 0, 0, 1, 0), guard.ErrNoTouch},
			"another key named": {present, func(s *sshsig.Signature) { s.PublicKey = other.PublicKey() }, guard.ErrBadSSHSignature},
			"another namespace": {present, func(s *sshsig.Signature) { s.Namespace = "git" }, guard.ErrBadSSHSignature},
			"an unknown hash":   {present, func(s *sshsig.Signature) { s.HashAlgorithm = "md5" }, guard.ErrBadSSHSignature},
		} {
			t.Run(keyType+"/"+name, func(t *testing.T) {
				key := testkit.NewSecurityKey(t, keyType)
				key.Flags = c.flags
				assert.ErrorIs(t, verify(t, key, c.edit), c.want)
			})
		}
	}
}

func TestForgedFlagsMakeNoTokenOfAPlainKey(t *testing.T) {
	plain, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	require.NoError(t, err)
	require.ErrorIs(t, verify(t, plain, trailer(1, 0, 0, 0, 1)), guard.ErrNotHardware)
	require.ErrorIs(t, verify(t, plain, func(s *sshsig.Signature) {
		s.Signature.Format, s.Signature.Rest = ssh.KeyAlgoSKED25519, []byte{1, 0, 0, 0, 1}
	}), guard.ErrBadSSHSignature)
}

// This is why a replay cannot be known by its signature.
func TestAMalleatedSignatureStillVerifies(t *testing.T) {
	key := testkit.NewSecurityKey(t, ssh.KeyAlgoSKECDSA256)
	twin := testkit.Malleate(t, key.Answer(message))
	assert.NoError(t, guard.VerifyTouch(key.PublicKey(), guard.ArmNamespace, []byte(message), []byte(twin)))
}

func TestNoCutOfASignatureVerifies(t *testing.T) {
	key := testkit.NewSecurityKey(t, ssh.KeyAlgoSKED25519)
	armored := []byte(strings.TrimSpace(key.Answer(message)))
	for n := range armored {
		require.ErrorIs(t, guard.VerifyTouch(key.PublicKey(), guard.ArmNamespace, []byte(message), armored[:n]), guard.ErrBadSSHSignature)
	}
}

func TestAnIndentedSignatureVerifies(t *testing.T) {
	key := testkit.NewSecurityKey(t, ssh.KeyAlgoSKED25519)
	indented := []byte("  " + strings.ReplaceAll(key.Answer(message), "\n", " \r\n\t"))
	signer, err := guard.SSHSigner(indented)
	require.NoError(t, err)
	assert.Equal(t, key.PublicKey().Marshal(), signer.Marshal())
	assert.NoError(t, guard.VerifyTouch(signer, guard.ArmNamespace, []byte(message), indented))
}
