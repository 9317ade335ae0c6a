package irin

import (
	"encoding/hex"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/parallel"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
)

var (
	jobFlag           = &cmdline.String{Name: "job", MayBeEmpty: true, Usage: "build a proposal for this `JOB`, and read no file"}
	subjectFlag       = &cmdline.String{Name: "subject", MayBeEmpty: true, Usage: "the `THING` that the job is about"}
	actionFlag        = &cmdline.Strings{Name: "action", Default: []string{"read,report"}, MayBeEmpty: true, Usage: "allow these `VERBS`: read, report, notify, review, escalate"}
	stopConditionFlag = &cmdline.String{
		Name: "stop-condition", MayBeEmpty: true, Default: "The job is finished, or cannot be finished with the allowed actions.",
		Usage: "`WHEN` the worker should stop",
	}
	returnExpectationFlag = &cmdline.String{
		Name: "return-expectation", MayBeEmpty: true, Default: "A short report of what was found.",
		Usage: "`WHAT` the worker should hand in",
	}
	rationaleFlag    = &cmdline.String{Name: "rationale", Default: "Asked for on the command line.", MayBeEmpty: true, Usage: "`WHY` it is asked"}
	inResponseToFlag = &cmdline.String{Name: "in-response-to", MayBeEmpty: true, Usage: "the `EVENT` that it answers, which serves as an idempotency key; else a unique one"}
	dismissFlag      = &cmdline.Switch{Name: "dismiss", Usage: "build a proposal that no work is needed"}
)

var proposalFlags = []flag{jobFlag, subjectFlag, actionFlag, stopConditionFlag, returnExpectationFlag, rationaleFlag, inResponseToFlag, dismissFlag}

var proposeCommand = &command{
	Name:    "propose",
	Args:    "[FILE...]",
	Summary: "build a proposal, or check those that a model wrote, and print them",
	About: `Input is JSON objects, or a model's reply with one proposal. All pass, or none is printed.

A proposal has exactly these keys: schema, authority, verdict, in_response_to, rationale, and for
an Act: job, stop_condition, return_expectation and scope (tenant, subject, allowed_actions).`,
	Example: `irin propose reply.md | irin sign | irin chain append
irin propose --job "Check the disk" --subject host-3`,
	Flags: proposalFlags,
	Run:   alone(runPropose),
}

func runPropose(s *session) error {
	proposals, _, err := s.proposals()
	if err != nil {
		return err
	}
	return printCanonical(s, proposals)
}

// printCanonical prints JSON Lines that are the same, byte for byte, for the same values.
func printCanonical[T any](s *session, values []T) error {
	lines, err := parallel.Map(values, func(v T) ([]byte, error) { return canon.Marshal(v) })
	if err != nil {
		return err
	}
	for _, line := range lines {
		s.JSONLine(line)
	}
	return nil
}

// proposals returns what the flags build or the files hold, once all has passed the fence.
func (s *session) proposals() ([]fence.Proposal, *fence.Batch, error) {
	if !slices.ContainsFunc(proposalFlags, flag.IsSet) {
		return s.readProposals()
	}
	tenant, err := s.tenant()
	if err != nil {
		return nil, nil, err
	}
	data, err := s.buildProposal(tenant)
	if err != nil {
		return nil, nil, err
	}
	batch := &fence.Batch{Items: []fence.Item{{Data: data}}}
	proposals, err := batch.Check(tenant)
	return proposals, batch, err
}

func (s *session) readProposals() ([]fence.Proposal, *fence.Batch, error) {
	tenant, err := s.tenant()
	if err != nil {
		return nil, nil, err
	}
	// Decoded proposals can be several times their size, so none is kept before all have passed.
	batch := &fence.Batch{Inspect: func(items []fence.Item) error {
		_, err := (&fence.Batch{Items: items}).Check(tenant)
		return err
	}}
	if err := s.readBatch(batch); err != nil {
		return nil, nil, redirect(err, batch, aDirective, aRow, aReceipt)
	}
	proposals, err := batch.Check(tenant)
	return proposals, batch, err
}

func (s *session) buildProposal(tenant string) ([]byte, error) {
	p := fence.Proposal{
		Schema: fence.Schema, Authority: fence.Authority, Verdict: fence.Dismiss,
		Rationale: rationaleFlag.Value(), InResponseTo: inResponseToFlag.Value(),
	}
	err := s.Exclusive(dismissFlag, jobFlag, subjectFlag, actionFlag, stopConditionFlag, returnExpectationFlag)
	switch {
	case err != nil:
		return nil, err
	case len(s.Args) > 0:
		return nil, s.Usage("give either files or the flags that build a proposal")
	case dismissFlag.Value():
	case !jobFlag.IsSet() || !subjectFlag.IsSet():
		return nil, s.Usage("building a proposal needs --job and --subject, or --dismiss")
	default:
		p.Verdict, p.Job = fence.Act, jobFlag.Value()
		p.StopCondition = stopConditionFlag.Value()
		p.ReturnExpectation = returnExpectationFlag.Value()
		p.Scope = &fence.Scope{Tenant: tenant, Subject: subjectFlag.Value()}
		for _, verb := range cmdline.List(actionFlag) {
			p.Scope.AllowedActions = append(p.Scope.AllowedActions, fence.Action(verb))
		}
	}
	if !inResponseToFlag.IsSet() {
		if p.InResponseTo, err = s.uniqueName(p.Job, p.Scope, p.Rationale); err != nil {
			return nil, err
		}
	}
	data, err := json.Marshal(p)
	if err != nil {
		return nil, fault.Errorf(fault.Code(fence.MalformedJSON), "a flag's text is not UTF-8").WithHint("Convert it with iconv.")
	}
	return data, nil
}

// uniqueName returns a name that nothing else has. In a seeded store it follows from the content
// and the chain so far.
func (s *session) uniqueName(content ...any) (string, error) {
	world, err := s.world()
	var summary client.Summary
	if err == nil && world.Seeded() {
		summary, err = client.Summarize.Do(s.Ctx, s.ops, s.scope())
	}
	return "cli-" + hex.EncodeToString(world.Random(append(content, summary.Head)...)[:16]), err
}
