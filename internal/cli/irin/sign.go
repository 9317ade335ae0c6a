package irin

import (
	"crypto"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/clockrand"
	"github.com/irin/irin/internal/fault"
)

var (
	signKeyFlag     = &cmdline.String{Name: "sign-key", Usage: "sign with this `KEY`, private or in ssh-agent; else the store's keys/signer.pem"}
	ttlFlag         = &cmdline.Duration{Name: "ttl", Default: 24 * time.Hour, Positive: true, Usage: "the directive expires, and cannot be claimed, after `D`"}
	ceilingFlag     = &cmdline.Duration{Name: "ceiling", Default: 30 * time.Minute, Usage: "allow `D` of running time over all attempts, 30m at most"}
	silenceFlag     = &cmdline.Duration{Name: "silence", Default: 5 * time.Minute, Usage: "stop a command under irin run or pool that shows no sign of life for `D`"}
	maxAttemptsFlag = &cmdline.Number{Name: "max-attempts", Default: 5, Usage: "allow `N` claims, 1 to 50; 1 means at most once"}
	budgetFlag      = &cmdline.Number{Name: "budget", Positive: true, Usage: "allow `N` units of spending over all attempts"}
	budgetUnitFlag  = &cmdline.String{Name: "budget-unit", Usage: "the budget's `UNIT`: tokens or cents, which irin meters, or one that the worker counts itself"}
	priorityFlag    = &cmdline.Number{Name: "priority", Usage: "a higher `N` is claimed first; else 0"}
	topicFlag       = &cmdline.String{Name: "topic", Default: directive.DefaultTopic, Usage: "route it to the workers that claim from this `TOPIC`"}
	laneFlag        = &cmdline.String{Name: "lane", Default: string(directive.External), Usage: "the `LANE` that limits how many run at once: external, internal or conversation"}
	queueFlag       = &cmdline.String{Name: "queue", Usage: "make it the next step of this `QUEUE`, whose steps run one at a time"}
	audienceFlag    = &cmdline.String{Name: "audience", Usage: "the `LOG_ID` of the one log that may take it; else the store's"}
)

var termFlags = []flag{
	signKeyFlag, ttlFlag, ceilingFlag, silenceFlag, maxAttemptsFlag, budgetFlag,
	budgetUnitFlag, priorityFlag, topicFlag, laneFlag, queueFlag,
}

var signCommand = &command{
	Use:     "sign [FILE...]",
	Summary: "check proposals, add limits to them, and print them as signed directives",
	About:   "With --sign-key, --tenant and --audience it needs no store.",
	Example: "irin propose reply.md | irin sign --ttl 1h --max-attempts 1 > order.json",
	Flags: append(slices.Clip(termFlags),
		audienceFlag),
	Run: standalone(func(s *session) error {
		signer, err := s.signer(audienceFlag.Value())
		if err != nil {
			return err
		}
		proposals, _, err := s.readProposals()
		if err != nil {
			return err
		}
		return s.printLines(signer.signAll(proposals))
	}),
}

// A signer is a key, and the order that it will give each proposal.
type signer struct {
	order  directive.Order
	key    crypto.Signer
	source clockrand.Source
}

func (s *session) signer(audience string) (sg signer, err error) {
	sg.order = directive.Order{TTL: ttlFlag.Value(), Terms: directive.Terms{
		Budget: budgetFlag.Value(), BudgetUnit: budgetUnitFlag.Value(), CeilingMS: ceilingFlag.Value().Milliseconds(),
		Lane: directive.Lane(laneFlag.Value()), MaxAttempts: maxAttemptsFlag.Value(), Priority: priorityFlag.Value(),
		Queue: queueFlag.Value(), SilenceMS: silenceFlag.Value().Milliseconds(), Topic: topicFlag.Value(),
	}}
	if err := sg.order.Terms.Validate(); err != nil {
		return sg, fault.Errorf(fault.OutOfRange, "--%v", err)
	}
	if sg.order.Tenant, err = s.tenant(); err != nil {
		return sg, err
	}
	if audience == "" {
		identity, err := s.identity()
		if err != nil {
			return sg, hintFor(err, fault.NoStore, "Name the log with --audience, or a store with --dir; `irin init` makes one.")
		}
		sg.order.Audience = identity.LogID
	} else if err := sg.order.Audience.UnmarshalText([]byte(audience)); err != nil {
		return sg, fault.Errorf(fault.OutOfRange, "--audience is not a log's ID: %v", err).WithHint("`irin status` shows it.")
	}
	if sg.source, err = s.source(); err != nil {
		return sg, err
	}
	path, err := s.keyPath(signKeyFlag, "signer.pem")
	if err != nil {
		return sg, err
	}
	if sg.key, err = keyfile.ParseSigner(path); !signKeyFlag.IsSet() {
		err = hintFor(err, fault.IO, "Name a private key with --sign-key.")
	}
	return sg, err
}

// signAll returns each proposal as a signed directive, in canonical JSON.
func (sg signer) signAll(proposals []fence.Proposal) ([][]byte, error) {
	sg.order.Created = sg.source.Now()
	return parallel.Map(proposals, func(p fence.Proposal) ([]byte, error) {
		signed, err := sg.order.Sign(p, sg.key)
		if err != nil {
			return nil, err
		}
		return json.Marshal(signed)
	})
}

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
		batch := &fence.Batch{Inspect: s.precheck()}
		err := s.readBatch(batch)
		if err == nil {
			err = s.append(batch.Items)
		}
		return suggestCommand(err, batch, aProposal, aRow, aChain, aReceipt)
	}),
}

// precheck returns a check of a long batch's directives as they are read, ahead of the append's own.
// It stays one group behind, so that a short batch is not checked twice. A store stops at the first bad
// directive by itself, so there the first group is enough; a server would have to be sent them all.
func (s *session) precheck() func([]fence.Item) error {
	var (
		behind []fence.Item
		keys   client.List[client.Key]
		groups int
	)
	return func(items []fence.Item) (err error) {
		if groups++; groups == 2 {
			keys, err = client.ListKeys.Do(s.Ctx, s.conn, client.Empty{})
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
		proposals, batch, err := s.proposals()
		if err != nil {
			return err
		}
		if err := s.submit(signer, proposals, batch.Items); err != nil {
			return err
		}
		s.noteUnmeterable(signer.order.Terms)
		return nil
	}),
}

// submit signs proposals and appends them. If the log is succeeded in between, it signs them for the next.
func (s *session) submit(signer signer, proposals []fence.Proposal, items []fence.Item) error {
	for {
		signed, err := signer.signAll(proposals)
		if err != nil {
			return err
		}
		for i := range items {
			items[i].Data = signed[i]
		}
		if err = s.append(items); !fault.Is(err, fault.WrongAudience) {
			return err
		}
		now, unknown := s.identity()
		if unknown != nil || now.LogID == signer.order.Audience {
			return err
		}
		signer.order.Audience = now.LogID
	}
}

func (s *session) append(items []fence.Item) error {
	req := client.AppendRequest{Scope: s.scope(), RequireNew: requireNewFlag.Value(), Items: make([]client.Input, len(items))}
	for i, item := range items {
		req.Items[i] = client.Input{Place: item.Place.String(), Directive: item.Data}
	}
	appended, err := client.Append.Do(s.Ctx, s.conn, req)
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
