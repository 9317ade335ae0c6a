// Irin gives scripts and AI agents signed work orders, and keeps a record that anyone can audit.
//
// Each file here is a group of commands: flags in, one operation, text out.
package main

import (
	"context"
	"os"

	"github.com/irin/irin/internal/confine"
)

func main() {
	confine.Main()
	os.Exit(program.Main(context.Background(), os.Args[1:]))
}
