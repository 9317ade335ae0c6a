// Package sshagent signs with Ed25519 keys whose private halves are in ssh-agent. Start at [New].
//
// Each signature has a connection of its own, so an agent that was restarted is simply there again,
// and no process that irin starts can inherit a way to it.
package sshagent

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/irin/irin/internal/base/sig"
)

// SocketVariable names the agent's socket.
const SocketVariable = "SSH_AUTH_SOCK"

// How long a signature may take.
const (
	// Attended leaves a person the time to confirm, or to touch a token.
	Attended = 30 * time.Second
	// Brief is for signing under a lock that others wait for.
	Brief = 3 * time.Second
)

// MaxMessage is the most that an agent signs. OpenSSH's hangs up on a request of over 256 KiB.
const MaxMessage = 255 << 10

// A Key is a [crypto.Signer] that asks the agent. It is safe for concurrent use.
type Key struct {
	public   ed25519.PublicKey
	socket   string
	patience time.Duration
	signedAt atomic.Pointer[time.Time] // nil unless the last request was granted
}

// New returns the signer for a public key. It does not yet ask whether the agent has the key; [Check] does.
func New(public ed25519.PublicKey, patience time.Duration) *Key {
	return &Key{public: public, socket: os.Getenv(SocketVariable), patience: patience}
}

// Holds reports whether a signer is an agent's key.
func Holds(signer crypto.Signer) bool {
	_, ok := signer.(*Key)
	return ok
}

// lately is how long one signature is taken to promise the next.
const lately = 2 * time.Second

// InDoubt reports whether a signer is an agent's key that has not just signed.
func InDoubt(signer crypto.Signer) bool {
	k, ok := signer.(*Key)
	if !ok {
		return false
	}
	at := k.signedAt.Load()
	return at == nil || time.Since(*at) > lately
}

// probe is no JSON and no signed note, so its signature means nothing to any verifier.
const probe = "irin asks whether this key can sign"

// Check finds out whether a key that is [InDoubt] can sign, ahead of work that would be wasted if it
// cannot. It asks for a signature, because an agent lists even the keys that it will refuse to use.
func Check(signer crypto.Signer) (err error) {
	if InDoubt(signer) {
		_, err = signer.Sign(nil, []byte(probe), crypto.Hash(0))
	}
	return err
}

// Public implements [crypto.Signer].
func (k *Key) Public() crypto.PublicKey { return k.public }

// Sign implements [crypto.Signer]. It returns only a signature that verifies. A failure of the agent's is an [*Error].
func (k *Key) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && opts.HashFunc() != 0 {
		return nil, errors.New("ssh-agent signs only with plain Ed25519")
	}
	if len(message) > MaxMessage {
		return nil, ErrTooLong
	}
	signature, err := k.ask(message)
	if err != nil {
		k.signedAt.Store(nil)
		return nil, err
	}
	k.signedAt.Store(new(time.Now()))
	return signature, nil
}

func (k *Key) ask(message []byte) ([]byte, error) {
	public, err := ssh.NewPublicKey(k.public)
	if err != nil {
		return nil, err
	}
	if k.socket == "" {
		return nil, k.unset()
	}
	deadline := time.Now().Add(k.patience)
	conn, err := (&net.Dialer{Deadline: deadline}).Dial("unix", k.socket)
	if err != nil {
		return nil, k.unreachable(err)
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(deadline); err != nil {
		return nil, k.unreachable(err)
	}
	link := &wire{conn: conn}
	client := agent.NewClient(link)
	signature, err := client.Sign(public, message)
	switch {
	case err == nil && sig.Verify(k.public, message, signature.Blob):
		return signature.Blob, nil
	case err == nil:
		return nil, k.forged()
	case link.err != nil:
		return nil, k.broken(link.err)
	case !link.refused():
		return nil, k.garbled()
	}
	// The protocol has one answer for every refusal. The list of keys tells them apart.
	listed, err := client.List()
	if err != nil || slices.ContainsFunc(listed, func(l *agent.Key) bool { return bytes.Equal(l.Blob, public.Marshal()) }) {
		return nil, k.refused()
	}
	return nil, k.lacking(len(listed))
}

// A wire notes what package agent keeps only as text: why the connection failed, and how the first answer began.
type wire struct {
	conn  net.Conn
	err   error
	start []byte
}

// failure is SSH_AGENT_FAILURE, after its length.
const failure = "\x00\x00\x00\x01\x05"

func (w *wire) refused() bool { return string(w.start) == failure }

func (w *wire) Read(p []byte) (n int, _ error) {
	n, w.err = w.conn.Read(p)
	w.start = append(w.start, p[:min(n, len(failure)-len(w.start))]...)
	return n, w.err
}

func (w *wire) Write(p []byte) (n int, _ error) {
	n, w.err = w.conn.Write(p)
	return n, w.err
}
