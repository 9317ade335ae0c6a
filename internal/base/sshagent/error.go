package sshagent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/internal/base/sig"
)

// ErrTooLong is the cause when a message has over [MaxMessage] bytes.
var ErrTooLong = errors.New("ssh-agent signs at most 255 KiB")

// An Error says why the agent gave no signature. Trying again may succeed, once the agent is mended.
type Error struct {
	KeyID string
	Cause string // it names no path, so a server may tell its clients
	Hint  string
}

func (e *Error) Error() string { return "cannot sign with " + e.KeyID + ": " + e.Cause }

// Failed reports whether err is an agent's failure.
func Failed(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

func (k *Key) fail(cause, hint string, args ...any) error {
	return &Error{KeyID: sig.KeyID(k.public), Cause: cause, Hint: fmt.Sprintf(hint, args...)}
}

// fingerprint is how `ssh-add -l` names the key.
func (k *Key) fingerprint() string {
	public, err := ssh.NewPublicKey(k.public)
	if err != nil {
		return "the key"
	}
	return ssh.FingerprintSHA256(public)
}

func (k *Key) unset() error {
	return k.fail("only its public half is at hand, and "+SocketVariable+" names no ssh-agent",
		"Set %s to the socket of an agent that has %s, or use the private key's file.", SocketVariable, k.fingerprint())
}

func (k *Key) unreachable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return k.fail("this user may not open ssh-agent's socket", "Check the owner and mode of %q, and of its folders.", k.socket)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return k.fail(fmt.Sprintf("no ssh-agent answers at %s (%v)", SocketVariable, err),
		"Start one at %q, or correct %s, and give it %s with ssh-add.", k.socket, SocketVariable, k.fingerprint())
}

func (k *Key) broken(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return k.fail(fmt.Sprintf("ssh-agent did not answer within %v", k.patience),
			"The agent at %q may be stopped, or waiting for a confirmation or a touch.", k.socket)
	}
	return k.fail("ssh-agent hung up without an answer",
		"The agent at %q may have died. OpenSSH's also hangs up on any user but its own and root.", k.socket)
}

func (k *Key) garbled() error {
	return k.fail("ssh-agent's answer makes no sense", "Check that %q is the socket of an ssh-agent.", k.socket)
}

func (k *Key) forged() error {
	return k.fail("ssh-agent gave a signature that does not verify", "The agent at %q, or its token, is faulty.", k.socket)
}

func (k *Key) refused() error {
	return k.fail("ssh-agent refused to sign",
		"A key that was added with `ssh-add -c` needs each use confirmed, and one added with -h signs only for ssh. Its fingerprint is %s.",
		k.fingerprint())
}

func (k *Key) lacking(others int) error {
	if others == 0 { // A locked agent says that it is empty.
		return k.fail("ssh-agent is locked, or has no keys", "Unlock it with `ssh-add -X`, or give it %s with ssh-add.", k.fingerprint())
	}
	return k.fail("ssh-agent does not have that key", "Give it %s with ssh-add; `ssh-add -l` lists what it has.", k.fingerprint())
}
