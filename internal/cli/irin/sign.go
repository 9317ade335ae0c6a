package irin

import (
	"crypto"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/keyfile"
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
		batch, err := s.readProposals()
		if err != nil {
			return err
		}
		return s.printLines(batch.items, signer.signAll(batch))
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

// signAll turns each proposal into a signed directive, in canonical JSON.
func (sg signer) signAll(batch proposals) error {
	sg.order.Created = sg.source.Now()
	return batch.rewrite(func(p fence.Proposal) ([]byte, error) {
		signed, err := sg.order.Sign(p, sg.key)
		if err != nil {
			return nil, err
		}
		return json.Marshal(signed)
	})
}
