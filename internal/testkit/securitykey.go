package testkit

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hiddeco/sshsig"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/irin/irin/guard"
)

// A SecurityKey plays a FIDO2 token in software, after OpenSSH's PROTOCOL.u2f. It is an [ssh.Signer].
type SecurityKey struct {
	Flags byte // of its signatures; at first, that the user was present

	t      testing.TB
	public ssh.PublicKey
	inner  ssh.Signer
}

const application = "ssh:"

// NewSecurityKey returns a new key of the type [ssh.KeyAlgoSKED25519] or [ssh.KeyAlgoSKECDSA256].
func NewSecurityKey(t testing.TB, keyType string) *SecurityKey {
	t.Helper()
	var private any
	_, private, err := ed25519.GenerateKey(nil)
	if keyType == ssh.KeyAlgoSKECDSA256 {
		private, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	require.NoError(t, err)
	inner, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)

	// On the wire it is the plain key under another type, followed by the application.
	wire := func(s string) []byte { return ssh.Marshal(struct{ S string }{s}) }
	fields := bytes.TrimPrefix(inner.PublicKey().Marshal(), wire(inner.PublicKey().Type()))
	public, err := ssh.ParsePublicKey(slices.Concat(wire(keyType), fields, wire(application)))
	require.NoError(t, err)
	return &SecurityKey{Flags: 0x01, t: t, public: public, inner: inner}
}

// PublicKey implements [ssh.Signer].
func (k *SecurityKey) PublicKey() ssh.PublicKey { return k.public }

// Sign implements [ssh.Signer].
func (k *SecurityKey) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	app, digest, flagsAndCounter := sha256.Sum256([]byte(application)), sha256.Sum256(data), []byte{k.Flags, 0, 0, 0, 1}
	signature, err := k.inner.Sign(random, slices.Concat(app[:], flagsAndCounter, digest[:]))
	if err != nil {
		return nil, err
	}
	return &ssh.Signature{Format: k.public.Type(), Blob: signature.Blob, Rest: flagsAndCounter}, nil
}

// Text returns the public key as records hold it.
func (k *SecurityKey) Text() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.public)))
}

// Answer returns the signature of an arming challenge, without running ssh-keygen.
func (k *SecurityKey) Answer(challenge string) string {
	k.t.Helper()
	signature, err := sshsig.Sign(strings.NewReader(challenge), k, sshsig.HashSHA512, guard.ArmNamespace)
	require.NoError(k.t, err)
	return string(sshsig.Armor(signature))
}

// Malleate returns the twin of an armoured ECDSA signature, which anybody can make: other bytes, as valid.
func Malleate(t testing.TB, armored string) string {
	t.Helper()
	signature, err := sshsig.Unarmor([]byte(armored))
	require.NoError(t, err)
	var pair struct{ R, S *big.Int }
	require.NoError(t, ssh.Unmarshal(signature.Signature.Blob, &pair))
	pair.S.Sub(elliptic.P256().Params().N, pair.S)
	signature.Signature.Blob = ssh.Marshal(pair)
	return string(sshsig.Armor(signature))
}

// Serve offers the key as an ssh-agent until the test ends, and returns a value for SSH_AUTH_SOCK.
func (k *SecurityKey) Serve() string {
	k.t.Helper()
	dir, err := os.MkdirTemp("", "agent") // a test's own folder can be too long for a socket's name
	require.NoError(k.t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	require.NoError(k.t, err)
	k.t.Cleanup(func() { _, _ = listener.Close(), os.RemoveAll(dir) })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = agent.ServeAgent(keyAgent{agent.NewKeyring(), k}, conn) // until the client hangs up
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

type keyAgent struct {
	agent.Agent
	key *SecurityKey
}

func (a keyAgent) List() ([]*agent.Key, error) {
	return []*agent.Key{{Format: a.key.public.Type(), Blob: a.key.public.Marshal()}}, nil
}

func (a keyAgent) Sign(_ ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	return a.key.Sign(rand.Reader, data)
}
