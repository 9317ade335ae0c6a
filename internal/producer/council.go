package producer

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/hand/sandbox"
)

// A Council is the command that proposes what to do about an escalation.
type Council struct {
	Args    []string   // its program is an absolute path
	Env     []string   // what it always gets
	Secrets []string   // what it gets, with the network, only for a call that may spend
	Mask    secret.Set // what is masked in all that comes from it
	Dir     string
	Read    []string
	Hide    []string
	Bare    bool // give it the escalation's JSON, and no prompt
	Timeout time.Duration
}

type call struct {
	sandbox.Result
	cost    *guard.Micros // nil if it reported none
	badCost error         // why its cost file counts as no report
}

func (c *Council) ask(ctx context.Context, reserved client.Reserved) call {
	stdin, err := c.question(reserved.Escalation)
	paid := guard.MaySpend(reserved.Armed, reserved.Amount)
	var cell *sandbox.Cell
	if err == nil {
		cell, err = sandbox.Open(&sandbox.Policy{Read: c.Read, Hide: c.Hide, Net: paid})
	}
	if err != nil {
		return call{Result: sandbox.Result{Ending: "it could not start: " + err.Error()}}
	}
	defer func() { _ = cell.Close() }() // its reaper sees to the rest, even if this fails
	env := append(slices.Clip(c.Env),
		"IRIN_COST_FILE="+filepath.Join(cell.Scratch(), costFile),
		"IRIN_RESERVE="+strings.TrimPrefix(reserved.Amount.String(), "$"))
	if paid {
		env = append(env, c.Secrets...)
	}
	result := cell.Run(sandbox.Command{Args: c.Args, Env: env, Dir: c.Dir, Stdin: stdin},
		sandbox.Limits{Time: c.Timeout, Output: fence.MaxReply, Secrets: c.Mask}, ctx.Done())
	cost, badCost := readCost(cell, c.Mask)
	return call{Result: result, cost: cost, badCost: badCost}
}
