// Package irind has the commands of the server. The irin program must not import it,
// since what it links would slow every start.
package irind

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/postgres"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/serve/mcp"
	"github.com/irin/irin/internal/service"
)

// Program is the tree of commands.
var Program = cmdline.Program{
	Command: cmdline.Command{
		Use:     "irind",
		Summary: "serve an irin store over HTTP and MCP",
		Sub: []*cmdline.Command{
			serveCommand, mcpCommand, importCommand, cmdline.VersionCommand, cmdline.CompletionCommand, cmdline.ManCommand,
		},
	},
	Globals: []cmdline.Flag{backend.DirFlag, cmdline.JSONFlag},
}

// options returns the store's options. Its warnings go to the log, and so are JSON under --json.
func options(log *slog.Logger) store.Options {
	return backend.Options(func(err error) { log.Warn(err.Error()) })
}

var (
	topicFlag  = &cmdline.String{Name: "topic", Default: directive.DefaultTopic, Usage: "claim only directives of this `TOPIC`"}
	workerFlag = &cmdline.String{Name: "worker", Default: "mcp", Usage: "the worker's `NAME`, for the record"}
)

var mcpCommand = &cmdline.Command{
	Use:     "mcp",
	Summary: "let an AI agent take and deliver work, over MCP on stdin and stdout",
	About: `An MCP client starts this. The agent can take work, report progress, deliver it or give it back, and read
documents; it cannot sign, append, extend or approve. With --server its machine needs no store and no private
key. With --key it sees only directives that those keys signed. When the client exits, open runs are given back.`,
	Example: `irind mcp --topic research --worker reviewer
irind mcp --server https://irin.example.com:7420 --key signer.pub`,
	Flags: []cmdline.Flag{backend.TenantFlag, topicFlag, workerFlag, backend.ServerFlag, backend.CAFlag, backend.KeyFlag},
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

var importCommand = &cmdline.Command{
	Use:     "import",
	Summary: "move the store into PostgreSQL, for several servers to share",
	About: `It audits the store, and copies to the database the records and files that it lacks. The folder then
becomes a mirror, which local commands can only read. It is safe to repeat.`,
	Example: "IRIN_POSTGRES=postgres://irin@db.example.com/irin irind import",
	Flags:   []cmdline.Flag{postgresFlag},
	Run:     runImport,
}

func runImport(c *cmdline.Call) error {
	if postgresFlag.Value() == "" {
		return c.Usage("name the database with --postgres URL or IRIN_POSTGRES")
	}
	st, err := backend.Open(options(logger()))
	if err != nil {
		return err
	}
	if err := checkOperable(c, st); err != nil {
		return err
	}
	done, err := postgres.Import(c.Ctx, postgresFlag.Value(), st.Dir)
	if err != nil {
		return err
	}
	if c.WantsJSON() {
		return c.JSON(done)
	}
	c.Printf("the database has the store's %s, %d of them new; %s is a mirror",
		text.Count(done.Records, "record"), done.Added, st.Dir)
	return nil
}

// checkOperable refuses to lock the operator out: a mirror makes no tokens.
func checkOperable(c *cmdline.Call, st *store.Store) error {
	if store.IsMirror(st.Dir) {
		return nil
	}
	tokens, err := client.ListTokens.Do(c.Ctx, service.New(st), client.Empty{})
	operates := func(t client.Token) bool { return t.Role == record.AsOperator && !t.Revoked }
	if err != nil || slices.ContainsFunc(tokens.Items, operates) {
		return err
	}
	return fault.Errorf(fault.Conflict, "the store has no operator token, and once it is imported every change needs one").
		WithHint("Make one with `irin token create --role operator`, and keep it.")
}
