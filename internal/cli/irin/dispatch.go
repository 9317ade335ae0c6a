package irin

import (
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/producer"
)

var (
	onceFlag           = &cmdline.Switch{Name: "once", Usage: "run each sentinel once, answer one round of escalations, and exit"}
	councilStdinFlag   = &cmdline.String{Name: "stdin", Default: "prompt", OneOf: []string{"prompt", "json"}, Usage: "give the council the escalation in this `FORM`: prompt, or json alone"}
	councilTimeoutFlag = &cmdline.Duration{Name: "timeout", Default: 5 * time.Minute, Usage: "kill the council after `D`, 30m at most"}
)

const gatewayKeyVariable = "WATCH_DISPATCHER_GATEWAY_KEY"

var dispatchCommand = &command{
	Use:     "dispatch [-- COUNCIL]",
	Summary: "run the producer, which has a model turn alarms into directives",
	About: `COUNCIL is a command, such as a model's CLI. It runs in a sandbox, gets an alarm as a prompt on stdin,
prints one proposal, and may write its cost in dollars to $IRIN_COST_FILE. The setting charge_unit is
reserved before each call. COUNCIL gets the network, --env and the gateway key only while the producer
is armed and charge_unit is above 0. With --api or --agent it then reaches only its model, holds no key,
and is metered at your prices and held to the reserve. The producer serves every tenant unless --tenant names one.
It runs only while there is a sentinel, WATCH_DISPATCHER_ENABLED is 1 or true, and it is armed;
` + "`irin status`" + ` shows each of these gates.`,
	Example: "WATCH_DISPATCHER_ENABLED=1 irin dispatch --agent claude",
	Flags:   append([]flag{onceFlag, councilStdinFlag, councilTimeoutFlag, agentFlag, apiFlag, readFlag, envFlag}, termFlags...),
	Run:     connected(runDispatch),
}

func environmentGates() guard.Gates {
	return guard.Gates{
		DispatcherEnabled: os.Getenv("WATCH_DISPATCHER_ENABLED"), ProducerEnabled: os.Getenv("WATCH_PRODUCER_ENABLED"),
		ExecutionMode: os.Getenv("EXECUTION_MODE"), GatewayKey: os.Getenv(gatewayKeyVariable),
	}
}

func runDispatch(s *session) error {
	council, err := s.council()
	if err != nil {
		return err
	}
	signer, err := s.signer("")
	if err != nil {
		return err
	}
	summary, err := client.Summarize.Do(s.Ctx, s.conn, s.scope())
	if err != nil && !fault.Is(err, fault.SingleTenant) {
		return err
	}
	p := &producer.Producer{
		Service: s.conn, Scope: s.scope(), Gates: environmentGates(), Council: council,
		Holder: "producer-" + hex.EncodeToString(signer.source.Random("holder", summary.Head)[:8]),
		Order:  signer.order, Key: signer.key, Now: signer.source.Now,
		SentinelEnv: withoutSecrets(os.Environ(), &council), Warn: s.Notef,
		Tried: func(e client.Escalation) {
			_ = s.showEscalation(e)
			_ = s.Out.Flush()
		},
	}
	if p.SentinelDir, err = os.Getwd(); err != nil {
		return err
	}
	if _, err := p.Check(s.Ctx); err != nil {
		return err
	}
	if err := council.Try(); err != nil {
		return fault.Errorf(fault.CannotConfine, "%v", err).WithHint("A council is always confined. `irin doctor` says what this machine lacks.")
	}
	return p.Run(s.Interruptible(), onceFlag.Value())
}

func (s *session) council() (c producer.Council, err error) {
	c = producer.Council{
		Env: sandbox.PlainEnv(), Dir: workDir(), Bare: councilStdinFlag.Value() == "json", Timeout: councilTimeoutFlag.Value(),
	}
	if c.Timeout < time.Second || c.Timeout > 30*time.Minute {
		return c, fault.Errorf(fault.OutOfRange, "--timeout must be 1s to 30m")
	}
	if c.Secrets, c.Mask, err = s.passedEnv(); err != nil {
		return c, err
	}
	if c.Args, c.Model, err = s.program(c.Secrets, &c.Mask); err != nil {
		return c, err
	}
	if key := os.Getenv(gatewayKeyVariable); key != "" {
		c.Secrets = append(c.Secrets, gatewayKeyVariable+"="+key)
		c.Mask.AddValue(gatewayKeyVariable, key)
	}
	if c.Read, err = s.readPaths(); err != nil {
		return c, err
	}
	if c.Dir != "" {
		c.Read = append(c.Read, c.Dir)
	}
	c.Hide, err = s.hiddenPaths(signKeyFlag)
	return c, err
}

// withoutSecrets keeps the council's keys from a sentinel, which needs no model.
func withoutSecrets(env []string, c *producer.Council) []string {
	withheld := []string{"IRIN_TOKEN"}
	if c.Gateway != nil {
		withheld = append(withheld, c.Gateway.Withheld()...)
	}
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(c.Secrets, entry) || slices.Contains(withheld, name)
	})
}

func describeProducer(f *text.Fields, state client.Producer) {
	if state.Arm != nil {
		f.Add("armed", "until %s, by %s", text.Time(state.Arm.Until), state.Arm.KeyName)
	} else {
		f.Add("armed", "no")
	}
	if state.Writer != nil {
		f.Add("producer", "%s, last heard at %s", state.Writer.Holder, text.Time(state.Writer.RenewedAt))
	} else {
		f.Add("producer", "none holds the writer claim")
	}
	if state.Overshoot != nil {
		f.Add("overshoot", "the call settled at seq %d cost more than its reserve, so the producer is stopped", *state.Overshoot)
	}
}
