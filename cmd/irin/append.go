package main

import (
	"slices"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/cmdline"
)

var requireNewFlag = flag{Name: "require-new", Kind: cmdline.Switch, Usage: "exit 5 if a directive is on the chain already"}

var appendCommand = &command{
	Name:    "append",
	Args:    "[FILE...]",
	Summary: "check signed directives, stage them, and print their rows",
	About: `All are staged in one commit, or none is. A retry is safe: the same proposal and terms answer
with the first row. With --tenant, every directive must be that tenant's.`,
	Example: "irin propose reply.md | irin sign | irin chain append",
	Flags:   []flag{requireNewFlag},
	Run: connected(func(s *session) error {
		batch := new(fence.Batch)
		if err := s.readBatch(batch); err != nil {
			return err
		}
		return redirect(s.append(batch.Items), batch, aProposal, aRow, aChain, aReceipt)
	}),
}

var submitCommand = &command{
	Name:    "submit",
	Args:    "[FILE...]",
	Summary: "propose, sign and append in one step",
	Example: `irin submit reply.md
irin submit --job "Check the disk" --subject host-3 --in-response-to "disk-$(date +%F)"`,
	Flags: slices.Concat(proposalFlags, termFlags, []flag{requireNewFlag}),
	Run:   connected(runSubmit),
}

func runSubmit(s *session) error {
	signer, err := s.signer("")
	if err != nil {
		return err
	}
	proposals, batch, err := s.proposals()
	if err != nil {
		return err
	}
	signed, err := signer.signAll(proposals)
	if err != nil {
		return err
	}
	for i := range batch.Items {
		batch.Items[i].Data = signed[i]
	}
	return s.append(batch.Items)
}

func (s *session) append(items []fence.Item) error {
	req := api.AppendRequest{Scope: s.scope(), RequireNew: s.On("require-new"), Items: make([]api.Input, len(items))}
	for i, item := range items {
		req.Items[i] = api.Input{Place: item.Place.String(), Directive: item.Data}
	}
	appended, err := s.ops.Append(s.Ctx, req)
	if err != nil {
		return err
	}
	for n, i := range appended.Old {
		if n == tableRows {
			s.Notef("and %d more are old", len(appended.Old)-n)
			break
		}
		s.Notef("directive %s is old: it was on the chain already, and is %s", appended.Rows[i].ID, appended.Rows[i].Status)
	}
	return rowColumns.printSome(s, appended.Rows)
}
