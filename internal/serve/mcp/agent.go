// Package mcp makes an agent a free hand, over the Model Context Protocol: [ServeStdio] for one
// agent, and an [HTTP] for many.
//
// A model is never shown a handle, since all that it reads ends up in transcripts. It names a run
// by the directive's ID and the attempt, and the handle is looked up: on stdio in the process's
// memory, and over HTTP from the request's token, so that a server keeps no sessions.
package mcp

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
)

// An Agent is what a model may reach, and under what name. No tool's arguments change any of it.
type Agent struct {
	Service client.Conn
	Scope   client.Scope
	Topic   string
	Worker  string
	// Signers, if there are any, are the only keys whose directives it is shown.
	Signers []ed25519.PublicKey
	// Handle returns the handle of a run that the agent took. For another it is wrong, or empty.
	Handle func(id directive.ID, attempt int64) string
	// Refused, if set, is told of each tool call that fails, and returns what the model is told.
	Refused func(*fault.Error) *fault.Error
}

// A runName is how a model names a run. With the attempt in it, a model whose lease has lapsed
// cannot act on the run that replaced its own.
type runName struct {
	id      directive.ID
	attempt int64
}

func nameOf(row *client.Row) runName { return runName{row.ID, row.Run.Attempt} }

func (n runName) String() string { return fmt.Sprintf("%s.%d", n.id, n.attempt) }

func parseRunName(s string) (n runName, err error) {
	id, attempt, _ := strings.Cut(s, ".")
	n.attempt, err = strconv.ParseInt(attempt, 10, 64)
	if err != nil || n.id.UnmarshalText([]byte(id)) != nil {
		return n, fault.Errorf(fault.Usage, "%+.80q is not the name of a run", s).WithHint("Give run exactly as take gave it.")
	}
	return n, nil
}

// hand returns the hand of one of the agent's own runs.
func (a *Agent) hand(run string) (client.Hand, error) {
	name, err := parseRunName(run)
	if err != nil {
		return client.Hand{}, err
	}
	// Some operations take a request with no handle to be the operator's.
	handle := a.Handle(name.id, name.attempt)
	if handle == "" {
		return client.Hand{}, fault.Errorf(fault.InvalidHandle, "the run %s was not taken through this connection", name)
	}
	hold := client.Hold{Target: client.Target{Scope: a.Scope, ID: name.id.String()}, Handle: handle}
	return client.Hand{Conn: a.Service, Hold: hold}, nil
}

// A runTracker passes operations on, and remembers the runs that they open, so that those which the
// agent cannot finish are given back.
type runTracker struct {
	conn client.Conn

	mu   sync.Mutex
	runs map[string]*trackedRun // by name; ended ones too, so that a repeated hand_in finds its handle
}

type trackedRun struct {
	client.Hold
	told, ended bool // told says that the answer to its take was written
}

func trackRuns(agent *Agent) *runTracker {
	t := &runTracker{conn: agent.Service, runs: map[string]*trackedRun{}}
	agent.Service = t
	return t
}

func (t *runTracker) Do(ctx context.Context, op *client.Spec, request, answer any) error {
	do := t.conn.Do
	if _, remote := t.conn.(*client.Client); remote && op == client.Claim.Spec {
		do = t.claimRemotely
	}
	if err := do(ctx, op, request, answer); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch answer := answer.(type) {
	case *client.Entries:
		for _, entry := range answer.Entries {
			if entry.Row.Run != nil {
				t.runs[nameOf(&entry.Row).String()] = &trackedRun{Hold: entry.Row.Hold()}
			}
		}
	case *client.Changed:
		if row := &answer.Row; row.Run != nil && row.Status != client.Claimed {
			cmp.Or(t.runs[nameOf(row).String()], new(trackedRun)).ended = true
		}
	}
	return nil
}

// claimRemotely waits a second at a time, and still reads the answer once ctx has ended. A server
// that is hung up on keeps a claim that it has just made, and nobody would have its handle.
func (t *runTracker) claimRemotely(ctx context.Context, op *client.Spec, request, answer any) error {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(3*time.Second, cancel) })()
	wait := client.Inspect(request).WaitMS
	for left := *wait; ; left -= 1000 {
		*wait = min(left, 1000)
		if err := t.conn.Do(later, op, request, answer); !fault.Is(err, fault.NothingToClaim) || left <= 1000 || ctx.Err() != nil {
			return err
		}
	}
}

// giveBack ends the named runs, or with no names all, if they are still open. One that the agent was
// never told of costs no attempt. What is not given back in ten seconds lapses.
func (t *runTracker) giveBack(ctx context.Context, names ...string) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, run := range t.runs {
		var failed error
		switch {
		case run.ended || names != nil && !slices.Contains(names, name):
			continue
		case run.told:
			_, failed = client.Nack.Do(ctx, t.conn, client.NackRequest{Hold: run.Hold, Reason: "the agent's client went away"})
		default:
			_, failed = client.Release.Do(ctx, t.conn, client.ReleaseRequest{Hold: run.Hold, Reason: "the agent never got the answer to its take"})
		}
		if run.ended = failed == nil; !fault.Is(failed, fault.InvalidHandle) && !fault.Is(failed, fault.NotActionable) { // else it had ended anyway
			err = errors.Join(err, failed)
		}
	}
	return err
}

// find calls use with the named run, if it was opened here.
func (t *runTracker) find(name string, use func(*trackedRun)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if run := t.runs[name]; run != nil {
		use(run)
	}
}
