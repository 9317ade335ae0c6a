package service

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
)

// Inputs stands in for the items of a [client.AppendRequest], so that they need not all be in memory. It hands
// them to take in order, a few at a time, and returns take's first error. It is called once, and more often
// only for a request that has an idempotency key.
type Inputs func(take func([]client.Input) error) error

// WithInputs returns the operations for one append, whose items come from inputs.
func (l *Local) WithInputs(inputs Inputs) *Local {
	caller := *l
	caller.inputs = inputs
	return &caller
}

func (l *Local) inputsOf(req client.AppendRequest) Inputs {
	if l.inputs != nil {
		return l.inputs
	}
	return func(take func([]client.Input) error) error { return take(req.Items) }
}

// asItems has a request encoded as if it held the items, so that a repeat is known however it comes.
func (in Inputs) asItems() json.Options {
	if in == nil {
		return json.JoinOptions()
	}
	return json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, _ []client.Input) error {
		if err := enc.WriteToken(jsontext.BeginArray); err != nil {
			return err
		}
		err := in(func(items []client.Input) (err error) {
			for i := 0; i < len(items) && err == nil; i++ {
				err = json.MarshalEncode(enc, &items[i])
			}
			return err
		})
		if err != nil {
			return err
		}
		return enc.WriteToken(jsontext.EndArray)
	}))
}
