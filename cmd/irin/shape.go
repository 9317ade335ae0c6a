package main

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
)

// A shape is what an object looks like. It only ever chooses a reader or a hint.
type shape int

const (
	unknown shape = iota
	aProposal
	aDirective
	aRow
	aChain
	aReceipt
)

// present notes that a member is there, and copies none of it.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

func shapeOf(data []byte) shape {
	var has struct {
		Verdict    present `json:"verdict"`
		Envelope   present `json:"envelope"`
		Status     present `json:"status"`
		Prev       present `json:"prev"`
		Checkpoint present `json:"checkpoint"`
	}
	switch err := json.Unmarshal(data, &has, jsontext.AllowDuplicateNames(true)); {
	case err != nil:
		return unknown
	case bool(has.Envelope && has.Status):
		return aRow
	case bool(has.Envelope):
		return aDirective
	case bool(has.Verdict):
		return aProposal
	case bool(has.Checkpoint):
		return aReceipt
	case bool(has.Prev):
		return aChain
	}
	return unknown
}

func (sh shape) hint() string {
	return map[shape]string{
		aProposal:  "This is an unsigned proposal: `irin sign` signs it, and `irin submit` also appends it.",
		aDirective: "This is a signed directive: `irin verify` checks it, and `irin chain append` stages it.",
		aRow:       "This is a row: `irin verify` checks it, and `jq '{envelope,signature}'` gives its directive.",
		aReceipt:   "This is a receipt: `irin verify FILE --key KEY` checks it.",
		aChain:     "This is a chain: `irin chain verify FILE --key KEY` checks it.",
	}[sh]
}

// redirect names the right command, if the input that failed has one of the wrong shapes.
func redirect(err error, batch *fence.Batch, wrong ...shape) error {
	if err == nil || len(batch.Items) == 0 {
		return err
	}
	found := shapeOf(batch.Items[0].Data)
	for _, sh := range wrong {
		if sh == found {
			return fault.Classify(err).WithHint("%s", sh.hint())
		}
	}
	return err
}
