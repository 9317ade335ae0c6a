package client

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/fault"
)

// SendBatch is the operation that carries a [Batch]. Any token may use it, since each call is authorised on its own.
var SendBatch = write[BatchRequest, BatchAnswer]("batch", Auditors|Producers|Workers|Sentinels|AnyTenant, "Make several calls, each with its own result")

// The most calls that one batch has, and the most bytes of JSON that a server takes for one.
const (
	MaxBatchCalls = 100
	MaxBatchBody  = 1 << 20
)

// A Batch is several calls that are sent in one request, and made in order in one transaction. Each has its own
// result, and one that fails stops no other. Fill a Batch with [Op.Add]. The zero Batch is ready for use.
type Batch struct {
	// Dependent has a call made only if every write before it has added records.
	Dependent bool
	// Minimal asks for the answers that [WriteOp.DoMinimal] does.
	Minimal bool

	calls   []Call
	results CallResults
	failure error // of the request as a whole
}

// A Promise is the result of one call in a [Batch].
type Promise[Answer any] struct {
	batch *Batch
	index int
}

// Add adds a call of the operation to a batch. It fails with [Usage] there unless the operation is [Spec.Batchable].
func (op Op[Request, Answer]) Add(b *Batch, request Request) Promise[Answer] {
	b.calls = append(b.calls, Call{Op: op.Name(), Request: &request})
	return Promise[Answer]{b, len(b.calls) - 1}
}

// Send makes the calls. Its error is that of the request as a whole, and is then also the result of each call.
// A batch whose answer is lost is repeated as any write is. To call Send again is a new request, except inside [Retry]
// after a [Temporary] failure of the request or of any call. An empty batch sends nothing.
func (b *Batch) Send(ctx context.Context, conn Conn) error {
	if len(b.calls) == 0 {
		return nil
	}
	if b.Minimal {
		ctx = preferMinimal(ctx)
	}
	var answer BatchAnswer
	answer.expect(b.calls)
	b.failure = conn.Do(ctx, SendBatch.Spec, &BatchRequest{Calls: b.calls, Dependent: b.Dependent}, &answer)
	b.results = answer.Results
	return b.failure
}

// Result returns what [Op.Do] would have, once the batch has been sent.
func (p Promise[Answer]) Result() (none Answer, _ error) {
	switch b := p.batch; {
	case b != nil && b.failure != nil:
		return none, b.failure
	case b == nil || p.index >= len(b.results):
		return none, fault.Errorf(Usage, "the call has not been sent")
	}
	result := p.batch.results[p.index]
	if result.Err != nil {
		return none, result.Err
	}
	return *result.Answer.(*Answer), nil //nolint:forcetypeassert // The operation's types say so.
}

// Name is what a [Call] names the operation by: its path, without /v1/.
func (s *Spec) Name() string { return strings.TrimPrefix(s.Path, "/v1/") }

// Batchable reports whether a batch can hold the operation. It takes the writes, and the reads of one directive,
// but nothing that streams a file or may need more than one transaction.
func (s *Spec) Batchable() bool {
	switch s {
	case SendBatch.Spec, GetEvidence.Spec, RevokeKey.Spec, DropEvidence.Spec, CollectEvidence.Spec,
		RenewWriter.Spec, ReleaseWriter.Spec, Observe.Spec, Reserve.Spec, Settle.Spec:
		return false
	}
	return s.Effect == Writes || s.Effect == Reads && reflect.PointerTo(s.Request).Implements(reflect.TypeFor[targeted]())
}

// targeted is a request that embeds a [Target].
type targeted interface{ isTarget() }

func (*Target) isTarget() {}

// BatchRequest is a [Batch] as it is sent.
type BatchRequest struct {
	Calls     []Call `json:"calls"`
	Dependent bool   `json:"dependent,omitzero"`
}

// A Call is an operation, by its [Spec.Name], and a pointer to its request.
type Call struct {
	Op      string `json:"op"`
	Request any    `json:"request"`
	// Malformed is for servers. It says why the request could not be decoded.
	Malformed error `json:"-"`
}

// BatchAnswer answers a [BatchRequest].
type BatchAnswer struct {
	Results CallResults `json:"results"`
}

// expect gives each call a result of its operation's type to be decoded into, unless that has been done.
func (a *BatchAnswer) expect(calls []Call) {
	if a.Results != nil {
		return
	}
	a.Results = make(CallResults, len(calls))
	for i, call := range calls {
		if op := Named(call.Op); op != nil {
			a.Results[i].Answer = reflect.New(op.Answer).Interface()
		}
		a.Results[i].Err = errNoResult
	}
}

// hasTemporaryResult reports whether an answer is a batch's, in which a call failed in a way that invites another try.
func hasTemporaryResult(answer any) bool {
	batch, ok := answer.(*BatchAnswer)
	return ok && slices.ContainsFunc(batch.Results, func(result CallResult) bool { return Temporary(result.Err) })
}

// CallResults has one result for each call, in order.
type CallResults []CallResult

// A CallResult is a pointer to a call's answer, or else its error, which is sent as a problem.
type CallResult struct {
	Answer  any      `json:"answer,omitzero"`
	Problem *Problem `json:"problem,omitzero"`
	Err     error    `json:"-"`
}

var (
	errBadResults = errors.New("there is not one result for each call")
	errNoResult   = fault.Errorf(IO, "the server's answer has no result for the call").WithHint("Check the URL, and that both are of one version.")
)

// UnmarshalJSONFrom decodes each answer into the one that is there already, which has its operation's type.
func (r *CallResults) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if open, err := d.ReadToken(); err != nil || open.Kind() != '[' {
		return errBadResults
	}
	for i := range *r {
		result := &(*r)[i]
		sent := struct {
			Answer  awaited  `json:"answer"`
			Problem *Problem `json:"problem"`
		}{Answer: awaited{into: result.Answer}}
		switch err := json.UnmarshalDecode(d, &sent); {
		case err != nil:
			return err
		case sent.Problem != nil && isCode(sent.Problem.Code):
			result.Problem, result.Err = sent.Problem, sent.Problem.asError()
		case sent.Answer.came:
			result.Err = nil
		}
	}
	if end, err := d.ReadToken(); err != nil || end.Kind() != ']' {
		return errBadResults
	}
	return nil
}

// An awaited tells an answer that is missing from one that is empty, so that no call is taken to have succeeded.
type awaited struct {
	into any
	came bool
}

func (a *awaited) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	a.came = d.PeekKind() == '{'
	return json.UnmarshalDecode(d, a.into)
}
