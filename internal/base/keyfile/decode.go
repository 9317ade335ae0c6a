package keyfile

import (
	"bytes"
	"crypto/ed25519"
	"encoding/asn1"
	"encoding/pem"
	"io"
	"io/fs"
	"os"

	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/text"
)

// A file is the text of a key's file, without what editors add to it.
type file struct {
	name string
	text []byte
	mode fs.FileMode
}

func readFile(path string) (file, error) {
	opened, err := os.Open(path)
	if err != nil {
		return file{}, err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return file{}, err
	}
	f, err := decode(path, opened)
	f.mode = info.Mode()
	return f, err
}

func decode(name string, r io.Reader) (file, error) {
	data, err := io.ReadAll(io.LimitReader(text.Decode(r), maxFile+1))
	if err != nil {
		return file{}, err
	}
	if len(data) > maxFile {
		return file{}, refuse(ErrBadKey, "%s is not a key's PEM file: it is over 64 KiB", name)
	}
	return file{name: name, text: text.TrimLines(data)}, nil
}

func (f file) private() (ed25519.PrivateKey, error) {
	der, err := f.onlyBlock(privateType)
	if err != nil {
		return nil, err
	}
	if f.mode.IsRegular() && f.mode.Perm()&0o077 != 0 {
		return nil, refuse(ErrUnsafe, "the private key %s has mode %04o, so others can reach it", f.name, f.mode.Perm())
	}
	var key privateKey
	var seed []byte
	if _, err = asn1.Unmarshal(der, &key); err == nil {
		_, err = asn1.Unmarshal(key.Key, &seed)
	}
	if err != nil || !key.Algorithm.ID.Equal(ed25519ID) || len(seed) != ed25519.SeedSize {
		return nil, refuse(ErrBadKey, "%s is not an Ed25519 private key", f.name)
	}
	return sig.NewKey(seed), nil
}

func (f file) public() (ed25519.PublicKey, error) {
	if !bytes.Contains(f.text, []byte("-----BEGIN ")) {
		// Bare base64 is not read from a file, where it could as well be a private key's seed.
		if key, ok := decodeVerifier(string(bytes.TrimSpace(f.text))); ok {
			return checked(f.name, key)
		}
		if key, err := decodeOpenSSH(f.name, f.text); key != nil || err != nil {
			return key, err
		}
	}
	der, err := f.onlyBlock(publicType)
	if err != nil {
		return nil, err
	}
	var key publicKey
	if _, err := asn1.Unmarshal(der, &key); err != nil || !key.Algorithm.ID.Equal(ed25519ID) {
		return nil, refuse(ErrBadKey, "%s is not an Ed25519 public key", f.name)
	}
	return checked(f.name, key.Key.Bytes)
}

// onlyBlock returns the one key of a type in a file, which may hold the other half of the pair too.
func (f file) onlyBlock(blockType string) (der []byte, err error) {
	err = refuse(ErrBadKey, "%s is not a PEM file", f.name)
	for block, rest := pem.Decode(f.text); block != nil; block, rest = pem.Decode(rest) {
		switch {
		case block.Type == openSSHPrivateType:
			err = refuse(ErrBadKey, "%s is an OpenSSH private key; name its .pub file instead, and to sign, give the key to ssh-add", f.name)
		case block.Type != blockType:
			err = refuse(ErrBadKey, "%s holds a %+.40q where a %q is needed", f.name, block.Type, blockType)
		case der != nil && !bytes.Equal(der, block.Bytes):
			return nil, errManyKeys(f.name)
		default:
			der = block.Bytes
		}
	}
	if der == nil {
		return nil, err
	}
	return der, nil
}

func errManyKeys(name string) error {
	return refuse(ErrBadKey, "%s holds more than one key, and each needs a file of its own", name)
}
