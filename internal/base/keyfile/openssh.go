package keyfile

import (
	"bytes"
	"crypto/ed25519"
	"strings"

	"golang.org/x/crypto/ssh"
)

const openSSHPrivateType = "OPENSSH PRIVATE KEY"

// EncodeOpenSSH returns a public key as a line of an id_ed25519.pub, without its end.
func EncodeOpenSSH(key ed25519.PublicKey, comment string) (string, error) {
	public, err := ssh.NewPublicKey(key)
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))) + " " + comment, nil
}

// decodeOpenSSH returns the key in the text of an OpenSSH public key file, or nil if it has none.
func decodeOpenSSH(name string, data []byte) (key ed25519.PublicKey, _ error) {
	for len(data) > 0 {
		parsed, _, _, rest, err := ssh.ParseAuthorizedKey(data)
		if err != nil {
			break
		}
		next, err := plainEd25519(name, parsed)
		if err != nil {
			return nil, err
		}
		if key != nil && !key.Equal(next) {
			return nil, errManyKeys(name)
		}
		key, data = next, rest
	}
	switch {
	case key != nil:
		return key, nil
	case bytes.Contains(data, []byte("BEGIN SSH2 PUBLIC KEY")):
		return nil, refuse(ErrBadKey, "%s is in the format of RFC 4716; `ssh-keygen -i -f FILE` converts it to OpenSSH's", name)
	case bytes.Contains(data, []byte(ssh.KeyAlgoED25519)):
		return nil, refuse(ErrBadKey, "%s is not a whole OpenSSH public key, which is one line: ssh-ed25519, and 68 characters of base64", name)
	}
	return nil, nil
}

func plainEd25519(name string, key ssh.PublicKey) (ed25519.PublicKey, error) {
	const remedy = "`ssh-keygen -t ed25519` makes one"
	if _, ok := key.(*ssh.Certificate); ok {
		return nil, refuse(ErrBadKey, "%s is an OpenSSH certificate, whose limits irin would not check; name the key's own .pub file", name)
	}
	if strings.HasPrefix(key.Type(), "sk-") {
		return nil, refuse(ErrBadKey, "%s is a FIDO key (%s), whose signatures are not plain Ed25519; "+
			"irin needs an ssh-ed25519 key, and %s", name, key.Type(), remedy)
	}
	if plain, ok := key.(ssh.CryptoPublicKey); ok {
		if public, ok := plain.CryptoPublicKey().(ed25519.PublicKey); ok {
			return checked(name, public)
		}
	}
	return nil, refuse(ErrBadKey, "%s is an %s key; irin needs an ssh-ed25519 key, and %s", name, key.Type(), remedy)
}
