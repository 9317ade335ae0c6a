// Irind serves an irin store to workers on other machines, and to agents that must not hold its keys.
// Its commands are in internal/cli/irind.
package main

import (
	"context"
	"os"

	"github.com/irin/irin/internal/cli/irind"
	"github.com/irin/irin/internal/hand/sandbox"
)

func main() {
	sandbox.Main() // gate.command runs under a reaper, which is this program started again
	os.Exit(irind.Program.Main(context.Background(), os.Args[1:]))
}
