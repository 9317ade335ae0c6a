package irin

import (
	"os"
	"slices"
	"strings"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/hand/agent"
	"github.com/irin/irin/internal/hand/gateway"
	"github.com/irin/irin/internal/hand/supervisor"
	"github.com/irin/irin/internal/rules/record"
)

// The flags that give a command a model, or other hosts, through the gateway.
var (
	apiFlag   = &cmdline.Strings{Name: "api", Usage: "let the command call this model `API`, metered and without your key: anthropic, openai or gemini"}
	allowFlag = &cmdline.Strings{Name: "allow", Usage: "let the command reach this `HOST`, such as example.com:8443 or *.example.com, through a proxy"}
	agentFlag = &cmdline.String{Name: "agent", Usage: "run the agent of this `NAME`, such as claude, codex, gemini or opencode; words after -- are more flags for it"}
)

// noteUnmeterable says at once what an agent's worker would only find out later, with nobody there.
func (s *session) noteUnmeterable(terms directive.Terms) {
	switch {
	case terms.Budget == 0 || s.WantsJSON():
	case record.Unit(terms.BudgetUnit) == record.InCents:
		s.noteIfUnpriced()
	case supervisor.NearlyMetered(terms.BudgetUnit):
		s.Notef("--agent and --api will pass this over, since irin meters only --budget-unit tokens or cents")
	}
}

// program reads the command after --, and the flags that give it a gateway. The real keys are added to secrets.
func (s *session) program(passed []string, secrets *secret.Set) (args []string, m supervisor.Model, err error) {
	args, m.APIs, m.Allow = s.Rest, cmdline.List(apiFlag), cmdline.List(allowFlag)
	if agentFlag.IsSet() {
		if m.Agent, err = agent.Load(agentFlag.Value()); err != nil {
			return nil, m, err
		}
		args, m.APIs = append([]string{m.Agent.Program}, args...), append(m.APIs, m.Agent.API)
	}
	if len(args) == 0 {
		return nil, m, s.Usage("this needs a command to run, after --, or --agent")
	}
	if args, err = resolveProgram(args); err != nil || len(m.APIs)+len(m.Allow) == 0 {
		return args, m, err
	}
	slices.Sort(m.APIs)
	m.APIs = slices.Compact(m.APIs)
	if m.Gateway, err = gateway.Configure(m.APIs, m.Allow, os.Getenv); err != nil {
		return nil, m, err
	}
	if checkFlag.IsSet() && len(m.Allow) > 0 {
		if m.Proxy, err = gateway.Configure(nil, m.Allow, os.Getenv); err != nil {
			return nil, m, err
		}
	}
	var keys secret.Set
	m.Gateway.AddSecrets(&keys)
	m.Gateway.AddSecrets(secrets)
	for _, entry := range passed {
		if name, value, _ := strings.Cut(entry, "="); slices.Contains(m.Gateway.Withheld(), name) || keys.Find(value) != "" {
			return nil, m, s.Usage("--env %s would give the command a model's key, and the gateway gives it a stand-in", name)
		}
	}
	if name := keys.Find(strings.Join(append(args, checkFlag.Value()), " ")); name != "" {
		return nil, m, s.Usage("the command line holds the key in $%s; let the command expand that variable itself, to a stand-in", name)
	}
	return args, m, nil
}
