// A program of another module, which uses each public package.
package main

import (
	"fmt"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
)

func main() {
	fmt.Println(fence.ValidName("acme"), directive.NewID("acme", "alarm-17"), chain.Format, guard.Proof{}.Provenance())
}
