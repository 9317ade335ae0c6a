// Package mcp makes an agent a free hand, over the Model Context Protocol: [ServeStdio] for one
// agent, and an [HTTP] for many.
//
// A model is never shown a handle, since all that it reads ends up in transcripts. It names a run
// by the directive's ID and the attempt, and the handle is looked up: on stdio in the process's
// memory, and over HTTP from the request's token, so that a server keeps no sessions.
package mcp

import (
	"crypto/ed25519"
	"fmt"
	"strconv"
	"strings"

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
	// Refused, if set, is told of each tool call that fails.
	Refused func(*fault.Error)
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
	return client.Hand{Conn: a.Service, Hold: a.hold(name, handle)}, nil
}

func (a *Agent) hold(name runName, handle string) client.Hold {
	return client.Hold{Target: client.Target{Scope: a.Scope, ID: name.id.String()}, Handle: handle}
}
