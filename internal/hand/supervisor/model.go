package supervisor

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/hand/agent"
	"github.com/irin/irin/internal/hand/gateway"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

// A Model is what a command may reach through the gateway. The zero Model is no gateway.
type Model struct {
	Gateway     *gateway.Config
	Proxy       *gateway.Config // the same without the APIs, for the check; nil if no host is allowed
	APIs, Allow []string        // as the gateway was configured, for the grant
	// Agent, if set, says how the command is started and how it answers. The command's own arguments are more flags for it.
	Agent *agent.Preset
}

// Connect leads a command that is about to start in box to its gateway, and starts it as its agent's preset says.
func (m *Model) Connect(command *sandbox.Command, box *sandbox.Sandbox, g *gateway.Gateway) error {
	command.Env = append(command.Env, g.Env()...)
	if m.Agent == nil {
		return nil
	}
	args, env, err := m.Agent.Launch(box.Scratch(), command.Env, command.Args[1:])
	command.Args, command.Env = append([]string{command.Args[0]}, args...), append(command.Env, env...)
	return err
}

// serveGateway starts the run's gateway, if it has one.
func (u *run) serveGateway(command *sandbox.Command) error {
	if u.Gateway == nil {
		return nil
	}
	u.serve(u.Gateway)
	return u.Connect(command, u.box, u.gateway)
}

func (u *run) serve(config *gateway.Config) {
	u.ledger = &ledger{hand: u.hand, lease: u.lease, reserves: map[int64]int64{}}
	u.gateway = gateway.Serve(u.box.Listener(), config, u.ledger)
	u.gateway.AddSecrets(&u.Secrets)
}

// closeGateway settles the calls that are under way, and returns the ending with what the gateway knows of it.
func (u *run) closeGateway(end ending) ending {
	if u.gateway == nil {
		return end
	}
	g, trouble := u.gateway, u.gateway.Trouble()
	u.result.traffic, u.gateway = append(u.result.traffic, g.Close().Entries...), nil
	switch stop := g.Err(); {
	case stop != nil && end.byItself(): // It exited on being refused, before it could be stopped.
		return u.refused(stop)
	case trouble != nil && trouble.Cause == gateway.BudgetSpent && end.byItself(): // What it hands in may be half an answer.
		return u.refused(trouble)
	case trouble != nil && end.cause == "":
		u.tell("its last model call failed: %s", trouble.Message)
	case trouble != nil:
		end.reason = u.reason(trouble.Message + "; then: " + end.reason)
		end.misconfigured = trouble.Cause == gateway.WrongKey
	}
	return end
}

// takeAnswer reads an agent's last word, and returns the ending with any failure that the agent told of.
func (u *run) takeAnswer(end ending) ending {
	if u.events == nil {
		return end
	}
	answer, err := u.events.Result()
	u.result.answer = u.Secrets.Mask(answer)
	switch {
	case err == nil, !end.byItself(), errors.Is(err, agent.ErrNoAnswer) && u.result.reportFile != nil:
		return end
	case end.cause != "":
		err = fmt.Errorf("%s: %w", end.reason, err)
	}
	return ending{cause: record.Exited, reason: u.reason(err.Error())}
}

// refused is the ending of a run whose gateway forwards no more calls, or has cut an answer short.
func (u *run) refused(why *gateway.Failure) ending {
	end := ending{cause: record.Exited, reason: u.reason(why.Message)}
	if why.Cause == gateway.BudgetSpent {
		end.cause, end.dailyCap = record.Budget, u.ledger.reachedDailyCap()
	}
	// One hand's wish for another model is its own failure. If no call of the run had a price, the next run's will not.
	end.misconfigured = why.Cause == gateway.Unpriced && !u.ledger.hasReserved()
	return end
}

// checkBudget objects to a budget that seems meant for the gateway, but that nothing would count.
func (m *Model) checkBudget(terms directive.Terms) error {
	unit := record.Unit(terms.BudgetUnit)
	if len(m.APIs) == 0 || terms.Budget == 0 || unit == record.InTokens || unit == record.InCents {
		return nil
	}
	// A script can report its own lines or steps. An agent reports nothing.
	if m.Agent == nil && !NearlyMetered(terms.BudgetUnit) {
		return nil
	}
	has := fmt.Sprintf("is in %+q", unit)
	if unit == "" {
		has = "has no unit"
	}
	return fmt.Errorf("its budget %s, and the gateway meters only --budget-unit %s or %s", has, record.InTokens, record.InCents)
}

// NearlyMetered reports whether a budget's unit is missing, or seems meant for tokens or money but is not one that irin meters.
func NearlyMetered(unit string) bool {
	metered := record.Unit(unit) == record.InTokens || record.Unit(unit) == record.InCents
	return !metered && regexp.MustCompile(`(?i)tok|dollar|usd|^(cents?|euros?|eur)?$`).MatchString(unit)
}
