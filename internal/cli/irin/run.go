package irin

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/supervisor"
	"github.com/irin/irin/internal/rules/record"
)

var (
	claimLaneFlag  = &cmdline.String{Name: "lane", Usage: "claim only directives of this `LANE`"}
	handStdinFlag  = &cmdline.String{Name: "stdin", Default: "row", OneOf: []string{"row", "prompt"}, Usage: "give CMD the directive in this `FORM`: row (JSON) or prompt (plain words)"}
	netFlag        = &cmdline.Switch{Name: "net", Usage: "let CMD use the whole network, unmetered and unrecorded"}
	unconfinedFlag = &cmdline.Switch{Name: "unconfined", Usage: "run CMD with all of your rights, and no sandbox; the run records that"}
	handKeyFlag    = &cmdline.String{Name: "worker-key", Usage: "sign the result with this `KEY`, private or in ssh-agent; else the store's keys/worker.pem"}
	runLeaseFlag   = &cmdline.Duration{Name: "lease", Default: 30 * time.Second, Usage: "kill CMD if its lease cannot be renewed for `D`"}
	runIDFlag      = &cmdline.String{Name: "id", Usage: "claim the directive with this `ID`"}
)

var runnerFlags = []flag{
	claimTopicFlag, claimLaneFlag, estimateFlag, workerFlag, handStdinFlag,
	workspaceFlag, checkFlag, withinFlag, memoryFlag, diskFlag, processesFlag, agentFlag, apiFlag, allowFlag, netFlag,
	readFlag, envFlag, unconfinedFlag, handKeyFlag, runLeaseFlag,
}

var runCommand = &command{
	Use:     "run [-- CMD]",
	Summary: "claim one directive, and run a command on it in a sandbox",
	About: `CMD gets the directive on stdin, and IRIN_ID, IRIN_JOB and IRIN_SUBJECT. If it exits 0 its report is
delivered: $IRIN_REPORT_FILE if it wrote that, and else its stdout. If the directive allows the verb read, it
can read its folder and the --read paths. Its folder is the working folder, or a subject that lies in that
or in a --within. It can change none of your files. With --workspace it changes a copy, and the changes
become the artifact changes.patch. It is stopped at its silence, budget, ceiling or limits.
With --key, only those signers' directives are run. The exit status is 7 if nothing was delivered.`,
	Example: `irin run -- sh -c 'df -h "$IRIN_SUBJECT"'
irin run --agent claude --workspace --check 'go test ./...'`,
	Flags: append([]flag{runIDFlag, waitFlag}, runnerFlags...),
	Run:   connected(runRun),
}

func runRun(s *session) error {
	runner, err := s.runner(runIDFlag.Value())
	if err != nil {
		return err
	}
	runner.Claim.WaitMS = waitFlag.Value().Milliseconds()
	if cmdline.IsTerminal(os.Stderr) {
		runner.Echo = text.BlockWriter(os.Stderr)
	}
	ctx := s.Interruptible()
	outcome, err := runner.RunOne(ctx)
	s.warnOf(outcome)
	switch {
	case outcome.Row.Run == nil && ctx.Err() != nil && !client.Temporary(err):
		return fault.Errorf(fault.NothingToClaim, "irin was interrupted before it had started anything")
	case err != nil:
		return err
	}
	if err := s.showOutcome(outcome); err != nil {
		return err
	}
	if outcome.EndedAs(record.Delivered) {
		if advice := patchAdvice(&outcome.Row); advice != "" && !s.WantsJSON() {
			s.Notef("%s", advice)
		}
		return nil
	}
	if !s.WantsJSON() {
		s.explain(outcome, runner.Echo != nil)
	}
	run := outcome.Row.Run
	return fault.Errorf(fault.Undelivered, "the run ended for the cause %s: %s",
		orDash(run.EndCause), cmp.Or(run.Reason, "the operator ended it"))
}

// explain says what may have made a run fail.
func (s *session) explain(o supervisor.Outcome, echoed bool) {
	if !echoed && len(o.Tail) > 0 {
		var f text.Fields
		f.Add("its last output:", "%s", o.Tail)
		s.NoteFields(&f)
	}
	if grant := o.Row.Run.Grant; o.EndedAs(record.Exited) && grant != nil && grant.Level != record.NoSandbox {
		s.Notef("%s", confinement(grant))
	}
	if o.Hint != "" {
		s.Notef("%s", o.Hint)
	}
}

// confinement names what a command lacked, since its own errors never say that irin was the cause.
func confinement(grant *client.Grant) string {
	writable := []string{"its HOME"}
	if grant.Level == record.Namespaces {
		writable = append(writable, "its /tmp")
	}
	if grant.Workspace {
		writable = append(writable, "its workspace")
	}
	note := fmt.Sprintf("it ran confined, at the %s level: it could write only %s; --read lets it read more, and --env passes on a variable",
		grant.Level, text.Join(writable))
	switch {
	case grant.Net:
	case len(grant.API)+len(grant.Allow) > 0:
		note += "; it reached only what --api and --allow name"
	default:
		note += "; it had no network without --api, --allow or --net"
	}
	if grant.Dir == "" {
		note += "; it started in its HOME, as yours and the folders above are closed to it"
	}
	return note
}

// warnOf says what a run's row does not show.
func (s *session) warnOf(o supervisor.Outcome) {
	run := o.Row.Run
	if run == nil {
		return
	}
	s.warnOfSpending(fmt.Sprintf("in the run of %s ", o.Row.ID), o.Fell, run)
	if run.Net != nil && run.Net.Refused > 0 {
		s.Notef("the gateway refused %s; `irin runs net %s` lists what the hand asked for", text.Count(run.Net.Refused, "request"), o.Row.ID)
	}
}

// showOutcome says in one line which job ran, how it ended and what it cost.
func (s *session) showOutcome(o supervisor.Outcome) error {
	const maxJob = 60
	order, _ := o.Row.Order()
	end := summarizeEnd(o.Row.Run)
	if cost := meteredCost(o.Row.Run); cost != "" {
		end += ", for " + cost
	}
	return s.say(&o.Row, "%s is %s: %s; job: %s", o.Row.ID, o.Row.Status, end, text.Clip(text.Line(order.Job), maxJob))
}
