package hands

import (
	"cmp"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() { kind.Define(CheckGrant, duringRun(applyGrant)) }

// maxGrantEntries keeps a page of rows within what a client decodes.
const maxGrantEntries = 500

// CheckGrant is the stateless rule of a grant.
func CheckGrant(body *record.Granted) error {
	g := &body.Grant
	data, err := canon.MarshalRecord(g)
	switch entries := len(g.Read) + len(g.Env) + len(g.API) + len(g.Allow); {
	case err != nil:
		return fault.Errorf(fault.OutOfRange, "the grant cannot be recorded: %v", err)
	case len(data) > record.MaxGrant || entries > maxGrantEntries:
		return fault.Errorf(fault.TooLarge, "the grant has %d bytes and %d entries in its lists, and may have 16 KiB and %d", len(data), entries, maxGrantEntries).
			WithHint("Name fewer paths and hosts, or put a long check into a script.")
	}
	return cmp.Or(
		fault.CheckWords("the program", g.Program, record.MaxGrant),
		fault.CheckOneOf("level", g.Level, []record.Level{record.Namespaces, record.Landlock, record.NoSandbox}),
		checkResources(g.Limits), outbox.CheckFiles(body.Files()...),
	)
}

func checkResources(r record.Resources) error {
	if min(r.Memory, r.Disk, r.Processes) < 0 || max(r.Memory, r.Disk, r.Processes) > canon.MaxInt {
		return fault.Errorf(fault.OutOfRange, "memory, disk and processes must each be 0 to 2^53-1")
	}
	return nil
}

// applyGrant notes a run's program and rights. It comes before all that the program does.
func applyGrant(t table.Tables, step record.Step, body *record.Granted, it *outbox.Item) (err error) {
	run, g := &it.Run, &body.Grant
	switch {
	case run.Hand != g.Hand():
		return fault.Errorf(fault.Conflict, "the grant is that of a hand that is %s, but the claim says %s", g.Hand(), run.Hand)
	case run.GrantSeq != 0 || run.HasActed():
		return fault.Errorf(fault.NotActionable, "the run of directive %s has a grant already, or has begun without one", it.ID)
	}
	if run.ClaimHash, err = run.ClaimLine(t); err != nil {
		return err
	}
	run.GrantSeq, run.HasAPI = step.Seq, len(g.API) > 0
	if run.HasAPI && (it.Unit == record.InTokens || it.Unit == record.InCents) {
		run.MeteredIn = it.Unit
	}
	if g.Check != "" {
		run.CheckCommand = chain.Sum([]byte(g.Check))
	}
	run.Covered.Grant, err = record.Digest(g)
	return err
}
