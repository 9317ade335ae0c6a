// Package irin has the commands of the irin program, in a file for each topic. A command reads its
// flags, calls one operation of package client, and prints the answer.
//
// Start at [Program], which lists them. session.go finds the store or server that a command works on,
// and input.go, output.go and row.go read and print.
package irin

import (
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
)

var chainFlag = &cmdline.String{Name: "chain", Usage: "read this chain `FILE` or bundle in place of a store, after verifying it with --key"}

type (
	command = cmdline.Command
	flag    = cmdline.Flag
	hints   = cmdline.Hints
)

// Program is the tree of commands.
var Program = cmdline.Program{
	Command: command{
		Use:     "irin",
		Summary: "signed work orders for scripts and AI agents, on a chain that anyone can audit",
		About: `A proposal asks for work. irin checks it against fixed rules (the fence), signs it into a directive,
and leases that to one worker (a hand) at a time. Each step is recorded in a signed log (the chain).
A signed directive shows that work was ordered, not that any was done.

Exit status: 0 done, 1 the machine failed, 2 wrong usage, 3 refused, 4 nothing to claim or timed
out, 5 not possible in the present state, 6 does not verify, 7 the work ended without a delivery.`,
		Example: `irin init --tenant acme
irin submit --job "Check the disk" --subject host-3
eval "$(irin claim --export)"
irin outbox ack --report "disk is at 61%"
irin chain verify`,
	},
	Sections: []cmdline.Section{
		{Title: "Get started", Commands: []*command{initCommand, submitCommand, runCommand, outboxCommand, inboxCommand, statusCommand, doctorCommand}},
		{Title: "Order work step by step", Commands: []*command{proposeCommand, signCommand, fenceCommand}},
		{Title: "Run and follow work", Commands: []*command{poolCommand, handCommand, runsCommand, spendCommand, queueCommand, docCommand, librarianCommand}},
		{Title: "Audit", Commands: []*command{chainCommand, verifyCommand, reportCommand}},
		{Title: "Order work automatically", Commands: []*command{sentinelCommand, escalationCommand, dispatchCommand, armCommand, disarmCommand}},
		{Title: "Administer", Commands: []*command{
			keyCommand, tokenCommand, configCommand, priceCommand, evidenceCommand, backupCommand, restoreCommand,
			cmdline.CompletionCommand, cmdline.ManCommand, cmdline.VersionCommand,
		}},
		{Title: "Shortcuts", Commands: []*command{claimCommand.Alias("claim", "outbox claim"), appendCommand.Alias("chain-append", "chain append")}},
	},
	Globals: []flag{backend.DirFlag, backend.TenantFlag, cmdline.JSONFlag, backend.ServerFlag, backend.CAFlag, chainFlag, backend.KeyFlag},
	Failed:  failed,
}

// failed adjusts how a failure is reported.
func failed(call *cmdline.Call, failure *fault.Error) (report bool) {
	// A failed `claim --export` must fail under eval too, which would otherwise run nothing, succeed,
	// and leave the last claim's handle in place.
	if call.Mentions(exportFlag) {
		call.Printf("unset IRIN_ID IRIN_HANDLE; (exit %d)", failure.Code.Exit())
	}
	if hint := hintInRun(); failure.Code == fault.NoStore && hint != "" {
		failure.Hint = hint
	}
	// Someone who brings a key to trust has come to read another's log, not to make one.
	if failure.Code == fault.NoStore && failure.Hint == "" && backend.KeyFlag.IsSet() {
		failure.Hint = "Name a store with --dir, a server with --server, or a chain file with --chain."
	}
	return failure.Code != fault.NothingToClaim || !call.Mentions(quietFlag)
}
