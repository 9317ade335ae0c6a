// Package fence decides what may be asked.
//
// A proposal is an untrusted request for work: one JSON object with exactly these keys.
//
//	{
//	  "schema": "irin.directive.proposal.v1",
//	  "authority": "recommend",
//	  "verdict": "Act",
//	  "in_response_to": "alarm-17",
//	  "rationale": "The disk alarm fired twice.",
//	  "job": "Find what is filling /var.",
//	  "stop_condition": "The three largest folders are known.",
//	  "return_expectation": "Their paths and sizes.",
//	  "scope": {"tenant": "acme", "subject": "host-3", "allowed_actions": ["read", "report"]}
//	}
//
// With the verdict "Dismiss", the last four are absent or null. Keys, verbs and tenants match byte
// for byte, JSON is never repaired, and free text is data that nothing scans.
//
// [Check] judges one proposal. [ReadReply] finds the one in a model's reply, a [Batch] reads either a
// reply or JSON Lines, and [ReadCorpus] loads a file of test cases. Every refusal is an [*Error] with
// a stable [Code].
package fence

import (
	"strings"
	"unicode"
)

// The fixed values of a proposal.
const (
	Schema    = "irin.directive.proposal.v1"
	Authority = "recommend"
)

// A Verdict says whether a proposal asks for work.
type Verdict string

// The two verdicts.
const (
	Act     Verdict = "Act"
	Dismiss Verdict = "Dismiss"
)

// An Action is a verb that a scope may grant.
type Action string

// The verbs. There is none for changing anything.
const (
	Read     Action = "read"
	Report   Action = "report"
	Notify   Action = "notify"
	Review   Action = "review"
	Escalate Action = "escalate"
)

// AllowedActions returns every verb that passes the fence.
func AllowedActions() []Action {
	return []Action{Read, Report, Notify, Review, Escalate}
}

// A Proposal is a request for work. Only one that [Check] returned has passed the fence.
type Proposal struct {
	Authority         string  `json:"authority"`
	InResponseTo      string  `json:"in_response_to"`
	Job               string  `json:"job,omitzero"`
	Rationale         string  `json:"rationale"`
	ReturnExpectation string  `json:"return_expectation,omitzero"`
	Schema            string  `json:"schema"`
	Scope             *Scope  `json:"scope,omitzero"`
	StopCondition     string  `json:"stop_condition,omitzero"`
	Verdict           Verdict `json:"verdict"`
}

// A Scope says whose work it is, what it is about, and what may be done.
type Scope struct {
	AllowedActions []Action `json:"allowed_actions"`
	Subject        string   `json:"subject"`
	Tenant         string   `json:"tenant"`
}

// NameRule describes the names that [ValidName] accepts.
const NameRule = "1 to 64 of A-Z a-z 0-9 . _ -, beginning with a letter or digit"

// ValidName reports whether name can be a tenant. Topics and queues follow the same rule.
func ValidName(name string) bool {
	for i, c := range []byte(name) {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !alphanumeric && (i == 0 || c != '.' && c != '_' && c != '-') {
			return false
		}
	}
	return name != "" && len(name) <= 64
}

// Blank reports whether text shows nothing: it has only spaces and invisible characters.
func Blank(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		const brailleBlank = '\u2800'
		return r != brailleBlank && !unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf,
			unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
	})
}
