package mcp

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
)

// leaveTime bounds the giving back of open runs. What is not given back lapses.
const leaveTime = 10 * time.Second

// ServeStdio serves one agent on stdin and stdout, until stdin or ctx ends. It keeps the agent's
// handles, and as they end with it, it then gives back the runs that are still open.
func ServeStdio(ctx context.Context, agent Agent, version string) error {
	kept := &keeper{conn: agent.Service, handles: map[runName]string{}, open: map[string]runName{}}
	agent.Service, agent.Handle = kept, kept.handle
	session, err := newServer(version).Connect(withAgent(ctx, &agent), newLines(os.Stdin, os.Stdout), nil)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = session.Close() })() // Wait has its error
	broke := session.Wait()
	left := errors.Is(broke, io.EOF) || errors.Is(broke, syscall.EPIPE)
	if broke != nil && !left && ctx.Err() == nil {
		err = fault.Errorf(fault.IO, "the talk with the client broke off: %v", broke).
			WithHint("This is for an MCP client to start: it speaks JSON-RPC, one message a line.")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTime)
	defer cancel()
	for handle, name := range kept.stillOpen() {
		_, failed := client.Nack.Do(ctx, kept, client.NackRequest{Hold: agent.hold(name, handle), Reason: "the agent's client went away"})
		if !fault.Is(failed, fault.InvalidHandle) && !fault.Is(failed, fault.NotActionable) { // else it had ended anyway
			err = errors.Join(err, failed)
		}
	}
	return err
}

// A keeper is a service that remembers the handles of its claims.
type keeper struct {
	conn client.Conn

	mu      sync.Mutex
	handles map[runName]string // of ended runs too, so that a repeated hand_in succeeds
	open    map[string]runName // by handle, those that it has not seen closed
}

func (k *keeper) Do(ctx context.Context, op *client.Spec, request, answer any) error {
	if err := k.conn.Do(ctx, op, request, answer); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if op == client.Ack.Spec || op == client.Nack.Spec || op == client.Release.Spec {
		delete(k.open, client.Inspect(request).Handle)
	}
	if claimed, ok := answer.(*client.Entries); ok {
		for _, entry := range claimed.Entries {
			if row := &entry.Row; row.Run != nil {
				name, handle := nameOf(row), row.WorkerProvenance.OpaqueHandle
				k.handles[name], k.open[handle] = handle, name
			}
		}
	}
	return nil
}

func (k *keeper) handle(id directive.ID, attempt int64) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.handles[runName{id, attempt}]
}

func (k *keeper) stillOpen() map[string]runName {
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.open)
}
