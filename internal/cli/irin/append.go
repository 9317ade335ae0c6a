package irin

import (
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
)

var requireNewFlag = &cmdline.Switch{Name: "require-new", Usage: "exit 5 if a directive is on the chain already"}

var appendHints = hints{
	fault.BadEnvelope: "If its date is wrong, check the signer's clock and the store's. Sign it again with `irin sign`, and do not edit it.",
	fault.Conflict:    "Sign it with the --lane that the queue is in, or name another queue.",
	fault.UnknownKey:  "Sign with a key that is enrolled. `irin key list` shows them, and the operator adds one with `irin key enroll`.",
}

var appendCommand = &command{
	Name:    "append",
	Args:    "[FILE...]",
	Summary: "check signed directives, and add them to the outbox",
	About: `All are added in one commit, or none is. A retry is safe: the same proposal with the same terms
prints the row that it got the first time. With --tenant, every directive must be that tenant's.`,
	Example: "irin propose reply.md | irin sign | irin chain append",
	Flags:   []flag{requireNewFlag},
	Hints:   appendHints,
	Run:     connected(runAppend),
}

func runAppend(s *session) error {
	batch := &fence.Batch{Inspect: s.screen()}
	err := s.readBatch(batch)
	if err == nil {
		err = s.append(batch.Items)
	}
	return redirect(err, batch, aProposal, aRow, aChain, aReceipt)
}

// screen returns a check of a long batch's directives as they are read, ahead of the append's own.
// It stays one group behind, so that a short batch is not checked twice. A store stops at the first bad
// directive by itself, so there the first group is enough; a server would have to be sent them all.
func (s *session) screen() func([]fence.Item) error {
	var (
		behind []fence.Item
		keys   client.List[client.Key]
		groups int
	)
	return func(items []fence.Item) (err error) {
		if groups++; groups == 2 {
			keys, err = client.ListKeys.Do(s.Ctx, s.ops, client.Empty{})
		}
		if err == nil && (groups == 2 || s.remote()) {
			_, err = parallel.Map(behind, func(item fence.Item) (struct{}, error) {
				return struct{}{}, item.Place.Wrap(s.checkSigned(item.Data, keys.Items))
			})
		}
		behind = items
		return err
	}
}

func (s *session) checkSigned(data []byte, keys []client.Key) error {
	signed, err := directive.Parse(data)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(keys, func(k client.Key) bool { return k.KeyID == signed.Signature.KeyID })
	if i < 0 {
		return fault.Errorf(fault.UnknownKey, "the key %+.40q is not enrolled as a signer", signed.Signature.KeyID)
	}
	order, err := signed.Verify(keys[i].Public)
	if err != nil {
		return err
	}
	return s.scope().Admits(order.Tenant)
}

var submitCommand = &command{
	Name:    "submit",
	Args:    "[FILE...]",
	Summary: "order work: check a proposal, sign it and add it to the outbox",
	Example: `irin submit reply.md
irin submit --job "Check the disk" --subject host-3 --in-response-to "disk-$(date +%F)"`,
	Flags: slices.Concat(proposalFlags, termFlags, []flag{requireNewFlag}),
	Hints: appendHints,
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
	req := client.AppendRequest{Scope: s.scope(), RequireNew: requireNewFlag.Value(), Items: make([]client.Input, len(items))}
	for i, item := range items {
		req.Items[i] = client.Input{Place: item.Place.String(), Directive: item.Data}
	}
	appended, err := client.Append.Do(s.Ctx, s.ops, req)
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
