// Irind serves an irin store to workers on other machines, and to agents that must not hold its keys.
package main

import (
	"context"
	"os"

	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/hand/sandbox"
)

type (
	command = cmdline.Command
	flag    = cmdline.Flag
)

var program = cmdline.Program{
	Command: command{
		Name:    "irind",
		Summary: "serve an irin store over HTTP and MCP",
		Sub: []*command{
			serveCommand, mcpCommand, importCommand, cmdline.VersionCommand, cmdline.CompletionCommand, cmdline.ManCommand,
		},
	},
	Globals: []flag{cmdline.DirFlag, cmdline.JSONFlag},
}

func main() {
	sandbox.Main() // the gate's command runs under a reaper
	os.Exit(program.Main(context.Background(), os.Args[1:]))
}
