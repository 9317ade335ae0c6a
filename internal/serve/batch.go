package serve

import (
	"errors"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/serve/admission"
	"github.com/irin/irin/internal/service"
)

// A sentCall is a [client.Call] whose request has yet to be given its type.
type sentCall struct {
	Op      string         `json:"op"`
	Request jsontext.Value `json:"request"`
}

// readCalls reads a batch. A call whose own request cannot be decoded fails alone.
func (c *call) readCalls(req *client.BatchRequest) error {
	data, err := c.read(client.MaxBatchBody)
	if err != nil || len(data) == 0 {
		return err
	}
	var sent struct {
		Calls     []sentCall `json:"calls"`
		Dependent bool       `json:"dependent"`
	}
	count := 0
	fewCalls := json.UnmarshalFromFunc(func(*jsontext.Decoder, *sentCall) error {
		if count++; count > client.MaxBatchCalls {
			return service.ErrManyCalls
		}
		return errors.ErrUnsupported
	})
	if err := json.Unmarshal(data, &sent, json.RejectUnknownMembers(true), json.WithUnmarshalers(fewCalls)); errors.Is(err, service.ErrManyCalls) {
		return service.ErrManyCalls
	} else if err != nil {
		return malformed(err)
	}
	options := json.JoinOptions(json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true)) // they were refused above
	if len(data) > admission.SmallBody {
		options = json.JoinOptions(options, fewElements(fence.MaxBatchItems))
	}
	req.Calls, req.Dependent = make([]client.Call, len(sent.Calls)), sent.Dependent
	for i, call := range sent.Calls {
		req.Calls[i] = call.decode(options)
	}
	return nil
}

func (s sentCall) decode(options json.Options) client.Call {
	if len(s.Request) == 0 {
		s.Request = jsontext.Value("{}")
	}
	op := client.Named(s.Op)
	if op == nil || !op.Batchable() {
		return client.Call{Op: s.Op, Request: s.Request} // The service says why not.
	}
	request := reflect.New(op.Request).Interface()
	if err := json.Unmarshal(s.Request, request, options); err != nil {
		return client.Call{Op: s.Op, Request: s.Request, Malformed: malformed(err)}
	}
	return client.Call{Op: s.Op, Request: request}
}

// fewElements is [shortArrays] for all the arrays of a batch together.
func fewElements(left int) json.Options {
	return json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ any) error {
		if kind, _ := d.StackIndex(d.StackDepth()); kind == '[' {
			if left--; left < 0 {
				return errLongArray
			}
		}
		return errors.ErrUnsupported
	}))
}

// describeFailures gives each call that failed the problem that it would have had alone. The log gets one of their codes.
func (c *call) describeFailures(results client.CallResults) {
	var logged fault.Code
	for i, result := range results {
		if result.Err != nil {
			results[i] = client.CallResult{Problem: problemOf(c.classify(result.Err))}
			if logged == "" || logged == fault.NothingToClaim {
				logged = c.code
			}
		}
	}
	c.code, c.callFailed = logged, logged != ""
}
