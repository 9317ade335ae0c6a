package irind

import (
	"cmp"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/serve/mcp"
	"github.com/irin/irin/internal/service"
)

var (
	topicFlag  = &cmdline.String{Name: "topic", Default: directive.DefaultTopic, Usage: "claim only directives of this `TOPIC`"}
	workerFlag = &cmdline.String{Name: "worker", Default: "mcp", Usage: "the worker's `NAME`, for the record"}
)

var mcpCommand = &command{
	Name:    "mcp",
	Summary: "let an AI agent take and deliver work, over MCP on stdin and stdout",
	About: `An MCP client starts this. The agent can take work, report progress, deliver it or give it back, and read
documents; it cannot sign, append, extend or approve. With --server its machine needs no store and no private
key. With --key it sees only directives that those keys signed. When the client exits, open runs are given back.`,
	Example: `irind mcp --topic research --worker reviewer
irind mcp --server https://irin.example.com:7420 --key signer.pub`,
	Flags: []flag{backend.TenantFlag, topicFlag, workerFlag, backend.ServerFlag, backend.CAFlag, backend.KeyFlag},
	Run:   runMCP,
}

func runMCP(c *cmdline.Call) (err error) {
	agent := mcp.Agent{Scope: client.Scope{Tenant: backend.TenantFlag.Value()}, Topic: topicFlag.Value(), Worker: workerFlag.Value()}
	// A model could do nothing about these, so they are for whoever configures its client.
	if err := cmp.Or(fault.CheckName("topic", agent.Topic), backend.CheckTenant()); err != nil {
		return err
	}
	if agent.Signers, err = backend.TrustedKeys(); err != nil {
		return err
	}
	if agent.Service, err = agentService(); err != nil {
		return err
	}
	return mcp.ServeStdio(c.Interruptible(), agent, cmdline.Version())
}

func agentService() (client.Conn, error) {
	if backend.Remote() {
		return backend.Dial()
	}
	st, err := backend.Open(options(logger()))
	if err != nil {
		return nil, err
	}
	if store.IsMirror(st.Dir) {
		return nil, store.ErrMirror(st.Dir)
	}
	return service.New(st), nil
}
