// Irin gives scripts and AI agents signed work orders, and keeps a record that anyone can audit.
// Its commands are in internal/cli/irin.
//
// The runtime is told not to follow changes to a container's CPU quota, which takes a thread.
//
//go:debug updatemaxprocs=0
package main

import (
	"context"
	"os"

	"github.com/irin/irin/internal/base/startup"
	"github.com/irin/irin/internal/cli/irin"
	"github.com/irin/irin/internal/hand/sandbox"
)

func main() {
	sandbox.Main()
	startup.Tune()
	os.Exit(irin.Program.Main(context.Background(), os.Args[1:]))
}
