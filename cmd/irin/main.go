// Irin gives scripts and AI agents signed work orders, and keeps a record that anyone can audit.
//
// program.go has the tree of commands. Each is flags in, one operation, text out, in a file of its
// name; session.go finds the store that it works on, and input.go and output.go read and print.
//
// The runtime is told not to follow changes to a container's CPU quota, which takes a thread.
//
//go:debug updatemaxprocs=0
package main

import (
	"context"
	"os"

	"github.com/irin/irin/internal/base/startup"
	"github.com/irin/irin/internal/hand/sandbox"
)

func main() {
	sandbox.Main()
	startup.Tune()
	os.Exit(program.Main(context.Background(), os.Args[1:]))
}
