package keyring

import (
	"crypto"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules/record"
)

// SetOwn makes key the one that the store in dir signs with as a signer or a worker. It returns where
// the key that it replaces is now, or "". After a crash it can be run again.
func SetOwn(dir string, role record.KeyRole, key crypto.Signer) (retired string, err error) {
	base := filepath.Join(Dir(dir), string(role))
	switch old, err := keyfile.ReadSigner(base + ".pem"); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", err
	case !sig.Public(old).Equal(sig.Public(key)):
		// The role is in the name, so that no recovery takes this for a log key.
		retired = filepath.Join(RetiredDir(dir), string(role)+"-"+sig.KeyID(sig.Public(old))+".pem")
		if err := durable.Mkdir(RetiredDir(dir)); err != nil {
			return "", err
		}
		if err := keyfile.WriteSigner(retired, old); err != nil {
			return "", err
		}
	}
	return retired, keyfile.WritePair(base, key)
}
