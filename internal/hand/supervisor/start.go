package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/hand/workspace"
)

// start prepares the sandbox, records the grant, and starts the command.
func (u *run) start(ctx context.Context) error {
	var command sandbox.Command
	tried := false
	err := awaitRoom(ctx, func() (err error) {
		if tried {
			if err := u.replaceSandbox(u.handPolicy()); err != nil {
				return err
			}
		}
		tried = true
		if command, err = u.prepare(ctx); err != nil {
			u.cleanUp()
		}
		return err
	})
	if err == nil {
		err = u.recordGrant(ctx, command)
	}
	if err != nil {
		return err
	}
	return u.launch(command)
}

// prepare gives the sandbox all that the hand needs.
func (u *run) prepare(ctx context.Context) (command sandbox.Command, err error) {
	if u.mailbox, err = openMailbox(u.box); err != nil {
		return command, err
	}
	if err := u.box.Allow(u.readable()...); err != nil {
		return command, err
	}
	if err := u.fetchInputs(ctx); err != nil {
		return command, err
	}
	dir, err := u.giveFolder(ctx)
	if err != nil {
		return command, err
	}
	if command, err = u.command(dir); err != nil {
		return command, err
	}
	err = u.serveGateway(&command)
	return command, err
}

// readable returns what the hand may read, besides its folder.
func (u *run) readable() []string {
	if !u.order.Allows(fence.Read) {
		return nil
	}
	return u.Read
}

// giveFolder lets the hand read its folder, or makes its copy of that. It returns where the hand starts.
func (u *run) giveFolder(ctx context.Context) (dir string, err error) {
	if dir = u.place.dir; dir == "" {
		return "", nil
	}
	// Of a folder that the subject chose, the hand gets nothing above, not even a repository's history.
	chosen := dir != u.WorkDir
	if !u.Workspace {
		if err := u.box.Allow(dir); err != nil {
			return "", folderError{err}
		} else if chosen {
			return dir, nil
		}
		return dir, u.box.AllowRepository(dir)
	}
	u.box.Search(dir)
	if u.original, err = workspace.Take(ctx, dir, u.box, workspace.Options{Alone: chosen}); err == nil {
		u.workspace, err = u.original.Copy(ctx, u.box)
	}
	if err != nil {
		return "", fmt.Errorf("the workspace cannot be made: %w", err)
	}
	return u.workspace.Dir, u.applySteps(ctx)
}

func (u *run) command(dir string) (sandbox.Command, error) {
	order := u.orderAt(dir)
	usual := u.box.DefaultResources()
	command := sandbox.Command{
		Args: u.Args, Dir: dir, Stderr: u.output.stream(io.Discard),
		Env: append(u.environment(order),
			"IRIN_REPORT_FILE="+u.mailbox.reportPath(), MailboxVariable+"="+u.mailbox.path(), "IRIN_INPUTS="+u.inputs.dir),
		Resources: sandbox.Resources{
			Memory: cmp.Or(u.Limits.Memory, usual.Memory), Disk: cmp.Or(u.Limits.Disk, usual.Disk),
			Processes: cmp.Or(u.Limits.Processes, usual.Processes),
		},
	}
	command.Stdout = u.output.stream(&u.output.stdout)
	if u.Agent != nil {
		u.events = u.Agent.Reader()
		command.Stdout = u.output.stream(u.events)
	}
	if u.Prompt || u.Agent != nil {
		command.Stdin = []byte(u.prompt(order))
		return command, nil
	}
	row, err := json.Marshal(&u.claimed.Row)
	command.Stdin = fmt.Appendf(nil, "%s\n", row)
	return command, err
}

// orderAt returns the order as it reads to a command in dir, where a subject's path leads to its copy. A link
// on the way to a folder is left out, as the command may be unable to follow it.
func (u *run) orderAt(dir string) directive.Envelope {
	order := u.order
	if u.place.subject == "." || u.Workspace && u.place.subject != "" {
		scope := *order.Scope
		scope.Subject, order.Scope = filepath.Join(dir, u.place.subject), &scope
	}
	return order
}

// environment returns the variables that both the hand and the check get.
func (u *run) environment(order directive.Envelope) []string {
	scope := cmp.Or(order.Scope, new(fence.Scope))
	own := []string{"IRIN_ID=" + order.ID.String(), variable("IRIN_JOB", order.Job), variable("IRIN_SUBJECT", scope.Subject)}
	return slices.Concat(own, u.Env, u.Passed)
}

// variable returns an environment entry. One cannot hold a NUL; the row on stdin has the exact text.
func variable(name, value string) string {
	return name + "=" + strings.ReplaceAll(value, "\x00", "\ufffd")
}

// launch starts a command in the run's sandbox, which it cannot outlive the lease in. Its silence counts from now.
func (u *run) launch(command sandbox.Command) error {
	u.update(func(s *state) { u.box.KillAt(time.Until(s.lease.Deadline)) })
	err := u.box.Start(command)
	u.update(func(s *state) { s.heard = time.Now() })
	return err
}
