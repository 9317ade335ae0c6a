package irin

import (
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
)

var (
	jobFlag           = &cmdline.String{Name: "job", MayBeEmpty: true, Usage: "build a proposal for this `JOB`, and read no file"}
	subjectFlag       = &cmdline.String{Name: "subject", MayBeEmpty: true, Usage: "the `THING` that the job is about; ., ./x and ../x become absolute paths"}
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
	Use:     "propose [FILE...]",
	Summary: "build a proposal, or check those that a model wrote, and print them",
	About: `Input is JSON objects, or a model's reply with one proposal. All pass, or none is printed.

A proposal has exactly these keys: schema, authority, verdict, in_response_to, rationale, and for
an Act: job, stop_condition, return_expectation and scope (tenant, subject, allowed_actions).`,
	Example: `irin propose reply.md | irin sign | irin chain append
irin propose --job "Check the disk" --subject host-3`,
	Flags: proposalFlags,
	Run: standalone(func(s *session) error {
		batch, err := s.proposals()
		if err != nil {
			return err
		}
		// Canonical JSON is the same, byte for byte, for the same proposal.
		return s.printLines(batch.items, batch.rewrite(func(p fence.Proposal) ([]byte, error) { return canon.Marshal(p) }))
	}),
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
		p.Scope = &fence.Scope{Tenant: tenant}
		if p.Scope.Subject, err = absoluteSubject(subjectFlag.Value()); err != nil {
			return nil, err
		}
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

// absoluteSubject returns the real path of a subject such as . or ../x, which would mean something else to a worker
// in another folder. Any other subject may be no path at all, and stays as it is.
func absoluteSubject(subject string) (string, error) {
	if first, _, _ := strings.Cut(subject, "/"); first != "." && first != ".." {
		return subject, nil
	}
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", fmt.Errorf("the subject %q is relative to the working folder: %w", subject, err)
	}
	// Join would take out "link/..", which the kernel reads otherwise.
	if resolved, err := filepath.EvalSymlinks(dir + "/" + subject); err == nil {
		return resolved, nil
	}
	return filepath.Join(dir, subject), nil // It may be a file that the job is to make.
}

// uniqueName returns a name that nothing else has. In a seeded store it follows from the content
// and the chain so far.
func (s *session) uniqueName(content ...any) (string, error) {
	source, err := s.source()
	var summary client.Summary
	if err == nil && source.Seeded() {
		summary, err = client.Summarize.Do(s.Ctx, s.conn, s.scope())
	}
	return "cli-" + hex.EncodeToString(source.Random(append(content, summary.Head)...)[:16]), err
}

var flatFlag = &cmdline.Switch{Name: "flat", Usage: "require every key, and use no condition or pattern, as many models need"}

var fenceCommand = &command{
	Use:     "fence",
	Summary: "test proposals against the rules that they must pass",
	Sub: []*command{{
		Use:     "check [FILE...]",
		Summary: "say whether proposals pass the fence",
		About:   "It needs no store when the tenant is given.",
		Example: "irin fence check --tenant acme reply.md",
		Run: standalone(func(s *session) error {
			batch, err := s.readProposals()
			if err != nil {
				return err
			}
			results, err := mapProposals(batch, func(item *fence.Item, p fence.Proposal) (passed, error) {
				item.Data = nil
				return passed{true, directive.NewID(batch.tenant, p.InResponseTo), p.Verdict, p.InResponseTo}, nil
			})
			if err != nil {
				return err
			}
			return passedColumns.printSome(s, results)
		}),
	}, {
		Use:     "corpus PATH...",
		Summary: "run files of test cases, and exit 3 if the fence disagrees with any",
		About: `A corpus is a JSON array of {name, fault, tenant, expect: "accept" or "reject", proposal (an
object) or text (raw input), and optionally code or reason_substring}. A folder stands for its
*.json files.`,
		Example: "irin fence corpus testdata/corpora",
		Run:     standalone(runCorpus),
	}, {
		Use:     "schema",
		Summary: "print a proposal's JSON Schema, for a model with structured output",
		About:   "With --tenant it names that tenant. What a model writes must still pass the fence.",
		Example: "irin fence schema --tenant acme --flat > schema.json",
		Flags:   []flag{flatFlag},
		Run: standalone(func(s *session) error {
			schema, err := fence.JSONSchema(backend.TenantFlag.Value(), flatFlag.Value())
			if err != nil {
				return err
			}
			return s.showText(jsontext.Value(schema), string(schema))
		}),
	}},
}

type passed struct {
	OK           bool          `json:"ok"`
	ID           directive.ID  `json:"id"` // that its directive would have
	Verdict      fence.Verdict `json:"verdict"`
	InResponseTo string        `json:"in_response_to"`
}

var passedColumns = columns[passed]{"FENCE,VERDICT,IN RESPONSE TO>", func(p passed) []string {
	return []string{"passes", string(p.Verdict), p.InResponseTo}
}}

type caseResult struct {
	OK      bool   `json:"ok"`
	File    string `json:"file"`
	Name    string `json:"name"`
	Message string `json:"message,omitzero"`
}

func runCorpus(s *session) error {
	results, err := s.runCases()
	if err != nil {
		return err
	}
	failed := 0
	for _, r := range results {
		if !r.OK {
			failed++
		}
		if !r.OK || s.WantsJSON() {
			if err := s.say(r, "%s: %s: %s", r.File, r.Name, r.Message); err != nil {
				return err
			}
		}
	}
	if failed > 0 {
		return fault.Errorf(fault.CorpusMismatch, "the fence disagrees with %d of %s", failed, text.Count(len(results), "case"))
	}
	if !s.WantsJSON() {
		s.Printf("the fence agrees with all %s", text.Count(len(results), "case"))
	}
	return nil
}

func (s *session) runCases() (results []caseResult, err error) {
	defer limitHeap()()
	run := func(name string, r io.Reader) error {
		cases, err := fence.ReadCorpus(r)
		if err != nil {
			return fault.Classify(fence.Place{Source: name}.Wrap(err)).WithHint("`irin fence corpus --help` gives the format.")
		}
		for _, c := range cases {
			result := caseResult{OK: true, File: name, Name: c.Name}
			if err := c.Run(); err != nil {
				result.OK, result.Message = false, err.Error()
			}
			results = append(results, result)
		}
		return nil
	}
	for _, arg := range s.Args {
		paths, err := corpusFiles(arg)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if err := s.readFrom(path, run); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func corpusFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Reading it gives the better message.
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if err == nil && len(files) == 0 {
		err = &fence.Error{Code: fence.EmptyInput, Message: path + " holds no *.json file"}
	}
	return files, err
}
