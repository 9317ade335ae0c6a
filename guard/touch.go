package guard

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/internal/base/text"
)

// The reasons for which a signature does not prove a touch.
var (
	ErrBadSSHSignature = errors.New("the SSH signature does not verify")
	ErrNotHardware     = errors.New("the key is not a FIDO2 (sk-) key")
	ErrNoTouch         = errors.New("the signature was made without a touch")
)

// IsHardware reports whether a key is of a type that OpenSSH keeps in a FIDO2 token. Software can
// make such a key too, so it is whoever enrols it who vouches for the token.
func IsHardware(key ssh.PublicKey) bool {
	return key.Type() == ssh.KeyAlgoSKED25519 || key.Type() == ssh.KeyAlgoSKECDSA256
}

// unarmor also reads a signature that was indented. Chains hold signatures, so text that reads as it
// stands must never come to mean another.
func unarmor(armored []byte) (*sshsig.Signature, error) {
	if signature, err := sshsig.Unarmor(armored); err == nil {
		return signature, nil
	}
	return sshsig.Unarmor(text.TrimLines(armored))
}

// SSHSigner returns the key that a signature from `ssh-keygen -Y sign` names, and checks nothing.
func SSHSigner(armored []byte) (ssh.PublicKey, error) {
	signature, err := unarmor(armored)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadSSHSignature, err)
	}
	return signature.PublicKey, nil
}

// VerifyTouch returns nil if key, a FIDO2 key, signed message in the namespace while someone
// touched it. A plain key's sound signature gets [ErrNotHardware]. ECDSA signatures are malleable,
// so replays must be stopped by a nonce in the message, never by comparing signatures.
func VerifyTouch(key ssh.PublicKey, namespace string, message, armored []byte) error {
	signature, err := unarmor(armored)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadSSHSignature, err)
	}
	// A token signs one byte of flags and a counter of four, which follow the signature. After a plain
	// key's they would be covered by nothing.
	const userPresent = 0x01
	if rest := signature.Signature.Rest; IsHardware(key) && (len(rest) != 5 || rest[0]&userPresent == 0) {
		return ErrNoTouch
	}
	if err := sshsig.Verify(bytes.NewReader(message), signature, key, signature.HashAlgorithm, namespace); err != nil {
		return fmt.Errorf("%w: %w", ErrBadSSHSignature, err)
	}
	if !IsHardware(key) {
		return ErrNotHardware
	}
	return nil
}
