// Package backend has the flags by which irin and irind are told what to work on: a store's folder or
// a server, the tenant, and the keys to trust.
package backend

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

// The flags that both programs have.
var (
	DirFlag    = &cmdline.String{Name: "dir", Env: "IRIN_DIR", Usage: "the store's `FOLDER`; else $XDG_STATE_HOME/irin or ~/.local/state/irin"}
	TenantFlag = &cmdline.String{Name: "tenant", Env: "IRIN_TENANT", Usage: "the tenant's `NAME`; else the token's, or the one given to init"}
	ServerFlag = &cmdline.String{Name: "server", Env: "IRIN_SERVER", Usage: "use the irind at `URL`, with the token in $IRIN_TOKEN"}
	CAFlag     = &cmdline.String{Name: "ca-file", Env: "IRIN_CA_FILE", Usage: "trust the certificate authorities in this `PEM` file for the server"}
	KeyFlag    = &cmdline.Strings{Name: "key", Env: "IRIN_KEY", Usage: "a public `KEY` to trust: a PEM file, or base64"}
)

// Dir returns the store's folder.
func Dir() (string, error) {
	if dir := DirFlag.Value(); dir != "" {
		return dir, nil
	}
	return DefaultDir()
}

// DefaultDir returns where a store is unless told otherwise.
func DefaultDir() (string, error) {
	// The XDG specification says to ignore a relative path.
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "irin"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fault.Errorf(fault.NoStore, "there is no default store: %v", err)
	}
	return filepath.Join(home, ".local", "state", "irin"), nil
}

// Options returns a store's options. Only a test store heeds the clock and the seed in the environment.
func Options(warn func(error)) store.Options {
	return store.Options{Now: os.Getenv("IRIN_NOW"), Seed: os.Getenv("IRIN_SEED"), Warn: warn}
}

// Open opens the store.
func Open(options store.Options) (*store.Store, error) {
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	return store.Open(dir, options)
}

// CheckTenant refuses a name that no tenant can have.
func CheckTenant() error {
	if tenant := TenantFlag.Value(); tenant != "" {
		return fault.CheckName("tenant", tenant)
	}
	return nil
}

// Remote reports whether to use a server and not a folder. A flag on the line beats a variable.
func Remote() bool { return ServerFlag.IsSet() || ServerFlag.Value() != "" && !DirFlag.IsSet() }

// Dial returns a client of the server.
func Dial() (*client.Client, error) {
	conn, err := client.New(ServerFlag.Value(), strings.TrimSpace(os.Getenv("IRIN_TOKEN")), CAFlag.Value())
	if fault.Is(err, fault.Unauthorized) {
		err = fault.Errorf(fault.Unauthorized, "IRIN_TOKEN does not hold a token")
	}
	return conn, err
}

// TrustedKeys returns the keys that [KeyFlag] names.
func TrustedKeys() (keys []ed25519.PublicKey, err error) {
	for _, name := range KeyFlag.Value() {
		key, err := keyfile.ParsePublic(name)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}
