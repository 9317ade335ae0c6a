package irin

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
)

var flatFlag = &cmdline.Switch{Name: "flat", Usage: "require every key, and use no condition or pattern, as many models need"}

var fenceCommand = &command{
	Name:    "fence",
	Summary: "test proposals against the rules that they must pass",
	Sub: []*command{{
		Name:    "check",
		Args:    "[FILE...]",
		Summary: "say whether proposals pass the fence",
		About:   "It needs no store when the tenant is given.",
		Example: "irin fence check --tenant acme reply.md",
		Run:     alone(runFenceCheck),
	}, {
		Name:    "corpus",
		Args:    "PATH...",
		Summary: "run files of test cases, and exit 3 if the fence disagrees with any",
		About: `A corpus is a JSON array of {name, fault, tenant, expect: "accept" or "reject", proposal (an
object) or text (raw input), and optionally code or reason_substring}. A folder stands for its
*.json files.`,
		Example: "irin fence corpus testdata/corpora",
		Run:     alone(runCorpus),
	}, {
		Name:    "schema",
		Summary: "print a proposal's JSON Schema, for a model with structured output",
		About:   "With --tenant it names that tenant. What a model writes must still pass the fence.",
		Example: "irin fence schema --tenant acme --flat > schema.json",
		Flags:   []flag{flatFlag},
		Run: alone(func(s *session) error {
			schema, err := fence.JSONSchema(backend.TenantFlag.Value(), flatFlag.Value())
			if err != nil {
				return err
			}
			if s.WantsJSON() {
				return s.JSON(jsontext.Value(schema))
			}
			return s.raw(bytes.NewReader(schema))
		}),
	}},
}

type passed struct {
	OK           bool          `json:"ok"`
	ID           directive.ID  `json:"id"` // that its directive would have
	Verdict      fence.Verdict `json:"verdict"`
	InResponseTo string        `json:"in_response_to"`
}

var passedColumns = columns[passed]{"FENCE,VERDICT,IN RESPONSE TO", func(p passed) []string {
	return []string{"passes", string(p.Verdict), text.Clip(p.InResponseTo, 60)}
}}

func runFenceCheck(s *session) error {
	proposals, _, err := s.readProposals()
	if err != nil {
		return err
	}
	tenant, err := s.tenant()
	if err != nil {
		return err
	}
	results := make([]passed, len(proposals))
	for i, p := range proposals {
		results[i] = passed{true, directive.NewID(tenant, p.InResponseTo), p.Verdict, p.InResponseTo}
	}
	return passedColumns.printSome(s, results)
}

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
	defer thrifty()()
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
