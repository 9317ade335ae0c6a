package cmdline

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/keyfile"
)

// The flags that both programs have.
var (
	DirFlag  = Flag{Name: "dir", Env: "IRIN_DIR", Usage: "the store's `FOLDER`; else $XDG_STATE_HOME/irin or ~/.local/state/irin"}
	JSONFlag = Flag{Name: "json", Kind: Switch, Usage: "print one JSON object a line"}

	TenantFlag = Flag{Name: "tenant", Env: "IRIN_TENANT", Usage: "the tenant's `NAME`; else the token's, or the one given to init"}
	ServerFlag = Flag{Name: "server", Env: "IRIN_SERVER", Usage: "use the irind at `URL`, with the token in $IRIN_TOKEN"}
	CAFlag     = Flag{Name: "ca-file", Env: "IRIN_CA_FILE", Usage: "trust the server's certificate by the authorities in `PEM`"}
	KeyFlag    = Flag{Name: "key", Kind: Names, Env: "IRIN_KEY", Usage: "a public `KEY` to trust: a PEM file, or base64"}
)

// StoreDir returns the folder that [DirFlag] names, or else the default.
func (c *Call) StoreDir() (string, error) {
	if dir := c.String(DirFlag.Name); dir != "" {
		return dir, nil
	}
	return DefaultDir()
}

// CheckTenant refuses a value of [TenantFlag] that no tenant can have.
func (c *Call) CheckTenant() error {
	if tenant := c.String(TenantFlag.Name); tenant != "" {
		return fault.CheckName("tenant", tenant)
	}
	return nil
}

// StoreOptions returns what a program gives a store: warnings go to stderr, and a test store takes
// its clock and its chance from the environment.
func StoreOptions() store.Options {
	return store.Options{Now: os.Getenv("IRIN_NOW"), Seed: os.Getenv("IRIN_SEED"), Warn: warn}
}

func warn(err error) {
	fmt.Fprintln(os.Stderr, text.Line(fmt.Sprintf("%s: warning: %v", filepath.Base(os.Args[0]), err)))
}

// Remote reports whether [ServerFlag] wins over [DirFlag]. A flag on the line beats a variable.
func (c *Call) Remote() bool {
	return c.Given(ServerFlag.Name) || c.String(ServerFlag.Name) != "" && !c.Given(DirFlag.Name)
}

// Dial returns a client of the server that [ServerFlag] names.
func (c *Call) Dial() (*client.Client, error) {
	return client.New(c.String(ServerFlag.Name), strings.TrimSpace(os.Getenv("IRIN_TOKEN")), c.String(CAFlag.Name))
}

// TrustedKeys returns the keys that [KeyFlag] names.
func (c *Call) TrustedKeys() (keys []ed25519.PublicKey, err error) {
	for _, name := range c.Strings(KeyFlag.Name) {
		key, err := keyfile.ParsePublic(name)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// DefaultDir returns where a store is unless told otherwise.
func DefaultDir() (string, error) {
	// The XDG specification has a relative path ignored.
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "irin"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fault.Errorf(fault.NoStore, "there is no default store: %v", err)
	}
	return filepath.Join(home, ".local", "state", "irin"), nil
}
