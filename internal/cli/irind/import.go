package irind

import (
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/postgres"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
)

var importCommand = &command{
	Name:    "import",
	Summary: "move the store into PostgreSQL, for several servers to share",
	About: `It audits the store, and copies to the database the records and files that it lacks. The folder then
becomes a mirror, which local commands can only read. It is safe to repeat.`,
	Example: "IRIN_POSTGRES=postgres://irin@db.example.com/irin irind import",
	Flags:   []flag{postgresFlag},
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
