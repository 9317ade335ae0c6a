// Package irind has the commands of the server, a file for each. The irin program must not import it,
// since what it links would slow every start.
package irind

import (
	"log/slog"

	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/store"
)

type (
	command = cmdline.Command
	flag    = cmdline.Flag
)

// Program is the tree of commands.
var Program = cmdline.Program{
	Command: command{
		Name:    "irind",
		Summary: "serve an irin store over HTTP and MCP",
		Sub: []*command{
			serveCommand, mcpCommand, importCommand, cmdline.VersionCommand, cmdline.CompletionCommand, cmdline.ManCommand,
		},
	},
	Globals: []flag{backend.DirFlag, cmdline.JSONFlag},
}

// options returns the store's options. Its warnings go to the log, and so are JSON under --json.
func options(log *slog.Logger) store.Options {
	return backend.Options(func(err error) { log.Warn(err.Error()) })
}
