package irin

import (
	"slices"
	"strings"
	"sync"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/service"
)

var requireNewFlag = &cmdline.Switch{Name: "require-new", Usage: "exit 5 if a directive is on the chain already"}

var appendHints = hints{
	fault.BadEnvelope: "If its date is wrong, check the signer's clock and the store's. Sign it again with `irin sign`, and do not edit it.",
	fault.Conflict:    "Sign it with the --lane that the queue is in, or name another queue.",
	fault.UnknownKey:  "Sign with a key that is enrolled. `irin key list` shows them, and the operator adds one with `irin key enroll`.",
}

var appendCommand = &command{
	Use:     "append [FILE...]",
	Summary: "check signed directives, and add them to the outbox",
	About: `All are added in one commit, or none is. A retry is safe: the same proposal with the same terms
prints the row that it got the first time. With --tenant, every directive must be that tenant's.`,
	Example: "irin propose reply.md | irin sign | irin chain append",
	Flags:   []flag{requireNewFlag},
	Hints:   appendHints,
	Run: connected(func(s *session) error {
		input := &feed{session: s}
		items := input.each
		if s.remote() {
			items = s.prechecked(items)
		}
		return input.suggestCommand(s.append(items), aProposal, aRow, aChain, aReceipt)
	}),
}

// A source hands take the items of a batch, a few at a time.
type source func(take func([]fence.Item) error) error

// prechecked checks a long batch's directives as they are read, since a server would have to be sent them all
// to refuse one. It stays one group behind, so that a short batch is not checked twice.
func (s *session) prechecked(items source) source {
	keys := sync.OnceValues(func() (client.List[client.Key], error) { return client.ListKeys.Do(s.Ctx, s.conn, client.Empty{}) })
	return func(take func([]fence.Item) error) error {
		var behind []fence.Item
		return items(func(group []fence.Item) error {
			_, err := parallel.Map(behind, func(item fence.Item) (none struct{}, _ error) {
				keys, err := keys()
				if err != nil {
					return none, err
				}
				return none, item.Place.Wrap(s.checkSigned(item.Data, keys.Items))
			})
			if behind = group; err != nil {
				return err
			}
			return take(group)
		})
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
	Use:     "submit [FILE...]",
	Summary: "order work: check a proposal, sign it and add it to the outbox",
	Example: `irin submit reply.md
irin submit --job "Check the disk" --subject host-3 --in-response-to "disk-$(date +%F)"`,
	Flags: slices.Concat(proposalFlags, termFlags, []flag{requireNewFlag}),
	Hints: appendHints,
	Run: connected(func(s *session) error {
		signer, err := s.signer("")
		if err != nil {
			return err
		}
		batch, err := s.proposals()
		if err != nil {
			return err
		}
		if err := s.submit(signer, batch); err != nil {
			return err
		}
		s.noteUnmeterable(signer.order.Terms)
		return nil
	}),
}

// maxResigned is the size of the largest batch whose proposals are kept beside their directives.
const maxResigned = 16 << 20

// submit signs proposals and appends them. If the log is succeeded in between, it signs them for the next.
func (s *session) submit(signer signer, batch proposals) error {
	for {
		signed := batch
		if batch.size <= maxResigned {
			signed.items = slices.Clone(batch.items)
		}
		if err := signer.signAll(signed); err != nil {
			return err
		}
		err := s.append(drain(signed.items))
		if !fault.Is(err, fault.WrongAudience) || batch.size > maxResigned {
			return err
		}
		now, unknown := s.identity()
		if unknown != nil || now.LogID == signer.order.Audience {
			return err
		}
		signer.order.Audience = now.LogID
	}
}

// drain hands items on, and forgets each group once it has been taken.
func drain(items []fence.Item) source {
	return func(take func([]fence.Item) error) error {
		for len(items) > 0 {
			n := 0
			for size := 0; n < len(items) && size < 1<<20; n++ {
				size += len(items[n].Data)
			}
			if err := take(items[:n]); err != nil {
				return err
			}
			clear(items[:n])
			items = items[n:]
		}
		return nil
	}
}

// send appends a batch. A store checks each group as it comes, and a server is sent them all together.
func (s *session) send(items source) (client.Appended, error) {
	req := client.AppendRequest{Scope: s.scope(), RequireNew: requireNewFlag.Value()}
	batch := func(take func([]client.Input) error) error {
		return items(func(group []fence.Item) error {
			inputs := make([]client.Input, len(group))
			for i, item := range group {
				inputs[i] = client.Input{Place: strings.ToValidUTF8(item.Place.String(), "\ufffd"), Directive: item.Data}
			}
			return take(inputs)
		})
	}
	if local, ok := s.conn.(*service.Local); ok {
		return client.Append.Do(s.Ctx, local.WithInputs(batch), req)
	}
	err := batch(func(inputs []client.Input) error {
		req.Items = append(req.Items, inputs...)
		return nil
	})
	if err != nil {
		return client.Appended{}, err
	}
	return s.client.AppendInPlace(s.Ctx, req)
}

func (s *session) append(items source) error {
	appended, err := s.send(items)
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
