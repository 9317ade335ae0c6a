package fence_test

import (
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/irin/irin/fence"
)

const proposal = `{
  "schema": "irin.directive.proposal.v1", "authority": "recommend", "verdict": "Act",
  "in_response_to": "alarm-17", "rationale": "The disk alarm fired twice.",
  "job": "Find what is filling /var.", "stop_condition": "The largest folder is known.",
  "return_expectation": "Its path and size.",
  "scope": {"tenant": "acme", "subject": "host-3", "allowed_actions": ["read", "report"]}
}`

func ExampleCheck() {
	p, err := fence.Check([]byte(proposal), "acme")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Job, p.Scope.AllowedActions)
	// Output: Find what is filling /var. [read report]
}

// A refusal has a stable code, and its message spells out hidden characters.
func ExampleError() {
	hidden := strings.Replace(proposal, `"read"`, "\"re\u200bad\"", 1)
	_, err := fence.Check([]byte(hidden), "acme")
	if refusal, ok := errors.AsType[*fence.Error](err); ok {
		fmt.Println(refusal.Code)
		fmt.Println(refusal.Message)
	}
	// Output:
	// disallowed_verb
	// disallowed verb in scope.allowed_actions[0]: "re\u200bad"
}

// A batch finds the proposal in a model's reply. The tenant is the caller's to name.
func ExampleBatch() {
	reply := "I suggest this:\n```json\n" + proposal + "\n```\nTell me [if] it helps.\n"
	var batch fence.Batch
	if err := batch.Read("reply.md", strings.NewReader(reply)); err != nil {
		log.Fatal(err)
	}
	proposals, err := batch.Check("acme")
	fmt.Println(len(proposals), err)
	_, err = batch.Check("globex")
	fmt.Println(err)
	// Output:
	// 1 <nil>
	// reply.md, item 1, line 3: scope.tenant is "acme", but must be "globex"
}

func ExampleReadCorpus() {
	cases, err := fence.ReadCorpus(strings.NewReader(`[{
	  "name": "wrong guess", "fault": "a schedule", "tenant": "acme",
	  "expect": "accept", "proposal": {"cron": "@daily"}
	}]`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cases[0].Run())
	// Output: expected it to be accepted, got forbidden_grant: unexpected top-level key "cron" asks for a lasting or recurring worker
}
