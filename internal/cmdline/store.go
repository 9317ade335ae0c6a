package cmdline

import (
	"os"
	"path/filepath"

	"github.com/irin/irin/internal/api"
)

// The flags that both programs have.
var (
	DirFlag  = Flag{Name: "dir", Env: "IRIN_DIR", Usage: "the store's `FOLDER`; else $XDG_STATE_HOME/irin or ~/.local/state/irin"}
	JSONFlag = Flag{Name: "json", Kind: Switch, Usage: "print one JSON object a line"}
)

// StoreDir returns the folder that [DirFlag] names, or else the default.
func (c *Call) StoreDir() (string, error) {
	if dir := c.String(DirFlag.Name); dir != "" {
		return dir, nil
	}
	return DefaultDir()
}

// DefaultDir returns where a store is unless told otherwise.
func DefaultDir() (string, error) {
	// The XDG specification has a relative path ignored.
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "irin"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", api.Errorf(api.NoStore, "there is no default store: %v", err)
	}
	return filepath.Join(home, ".local", "state", "irin"), nil
}
