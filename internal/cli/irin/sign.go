package irin

import (
	"cmp"
	"crypto/ed25519"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/clockrand"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/keyfile"
)

var termFlags = []flag{
	{Name: "sign-key", Usage: "sign with this private `PEM`; else the store's keys/signer.pem"},
	{Name: "ttl", Kind: cmdline.Duration, Default: "24h", Usage: "allow no claim after `D`"},
	{Name: "ceiling", Kind: cmdline.Duration, Default: "30m", Usage: "allow all its runs `D` together, 30m at most"},
	{Name: "silence", Kind: cmdline.Duration, Default: "5m", Usage: "stop a pool hand that says nothing for `D`"},
	{Name: "max-attempts", Kind: cmdline.Number, Default: "5", Usage: "allow `N` claims, 1 to 50; 1 means at most once"},
	{Name: "budget", Kind: cmdline.Number, Usage: "allow its runs to accept `N` units in all"},
	{Name: "budget-unit", Usage: "the budget's `UNIT`, such as tokens, steps or cents"},
	{Name: "priority", Kind: cmdline.Number, Default: "0", Usage: "a higher `N` is claimed first"},
	{Name: "topic", Default: directive.DefaultTopic, Usage: "only claims from this `TOPIC` take it"},
	{Name: "lane", Default: string(directive.External), Usage: "its pool hand's `LANE`: external, internal or conversation"},
	{Name: "queue", Usage: "make it the next step of this `QUEUE`, which pool hands run in order"},
}

var signCommand = &command{
	Name:    "sign",
	Args:    "[FILE...]",
	Summary: "fence proposals, add their terms, and print them signed",
	About:   "With --sign-key, --tenant and --audience it needs no store.",
	Example: "irin propose reply.md | irin sign --ttl 1h --max-attempts 1 > order.json",
	Flags: append(slices.Clip(termFlags),
		flag{Name: "audience", Usage: "the `LOG_ID` of the one log that may take it; else the store's"}),
	Run: alone(runSign),
}

func runSign(s *session) error {
	signer, err := s.signer(s.String("audience"))
	if err != nil {
		return err
	}
	proposals, _, err := s.readProposals()
	if err != nil {
		return err
	}
	lines, err := signer.signAll(proposals)
	for _, line := range lines {
		s.JSONLine(line)
	}
	return err
}

// A signer is a key, and the order that it will give each proposal.
type signer struct {
	order directive.Order
	key   ed25519.PrivateKey
	world clockrand.Source
}

func (s *session) signer(audience string) (sg signer, err error) {
	if sg.order, err = s.terms(); err != nil {
		return sg, err
	}
	if sg.order.Tenant, err = s.tenant(); err != nil {
		return sg, err
	}
	if audience == "" {
		identity, err := s.identity()
		if err != nil {
			return sg, orInstead(err, "the log with --audience")
		}
		sg.order.Audience = identity.LogID
	} else if err := sg.order.Audience.UnmarshalText([]byte(audience)); err != nil {
		return sg, fault.Errorf(fault.OutOfRange, "--audience is not a log's ID: %v", err).WithHint("`irin status` shows it.")
	}
	if sg.world, err = s.world(); err != nil {
		return sg, err
	}
	sg.key, err = s.privateKey("sign-key", "signer.pem")
	return sg, err
}

// privateKey reads the key that a flag names, or else one of the store's own.
func (s *session) privateKey(flagName, ownFile string) (ed25519.PrivateKey, error) {
	if s.Given(flagName) {
		return keyfile.ReadPrivate(s.String(flagName))
	}
	dir, err := s.dir()
	if err != nil {
		return nil, err
	}
	key, err := keyfile.ReadPrivate(filepath.Join(keyring.Dir(dir), ownFile))
	if fault.Is(err, fault.IO) {
		return nil, fault.Classify(err).WithHint("Name a private key with --%s.", flagName)
	}
	return key, err
}

func (s *session) terms() (directive.Order, error) {
	order := directive.Order{TTL: s.Duration("ttl"), Terms: directive.Terms{
		Budget: s.Number("budget"), BudgetUnit: s.String("budget-unit"), CeilingMS: s.Millis("ceiling"),
		Lane: directive.Lane(s.String("lane")), MaxAttempts: s.Number("max-attempts"), Priority: s.Number("priority"),
		Queue: s.String("queue"), SilenceMS: s.Millis("silence"), Topic: s.String("topic"),
	}}
	if err := order.Terms.Validate(); err != nil {
		return order, fault.Errorf(fault.OutOfRange, "--%v", err)
	}
	return order, cmp.Or(s.positive("ttl"), s.positive("budget"))
}

// signAll returns each proposal as a signed directive, in canonical JSON.
func (sg signer) signAll(proposals []fence.Proposal) ([][]byte, error) {
	sg.order.Created = sg.world.Now()
	return parallel.Map(proposals, func(p fence.Proposal) ([]byte, error) {
		signed, err := sg.order.Sign(p, sg.key)
		if err != nil {
			return nil, err
		}
		return json.Marshal(signed)
	})
}
