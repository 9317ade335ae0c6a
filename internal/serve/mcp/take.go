package mcp

import (
	"context"
	"errors"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/supervisor"
	"github.com/irin/irin/internal/rules/record"
)

// maxWaitSeconds stays under the minute after which many clients give up on a call.
const maxWaitSeconds = 50

type takeInput struct {
	WaitSeconds int64 `json:"wait_seconds,omitzero" jsonschema:"how long to wait for work if there is none; by default not at all"`
	Estimate    int64 `json:"estimate,omitzero" jsonschema:"how much of the order's budget to accept now; by default all that is left"`
}

func (takeInput) narrow(p map[string]*jsonschema.Schema) {
	between(p["wait_seconds"], 0, maxWaitSeconds)
	between(p["estimate"], 0, canon.MaxInt)
}

type taken struct {
	Taken    bool      `json:"taken" jsonschema:"false if no work is waiting"`
	Note     string    `json:"note"`
	Order    string    `json:"order,omitzero" jsonschema:"the job and its limits, in plain words"`
	Standing *standing `json:"standing,omitzero"`
}

func (t taken) words() string {
	if !t.Taken {
		return t.Note
	}
	return quote("You have taken this job. Its order", t.Order) + "\n" + t.Standing.words()
}

func (a *Agent) take(ctx context.Context, in takeInput) (taken, error) {
	req := client.ClaimRequest{
		Scope: a.Scope, Topic: a.Topic, Worker: a.Worker, Hand: record.Free, Limit: 1,
		LeaseMS: guard.MaxLease.Milliseconds(), WaitMS: in.WaitSeconds * 1000, Estimate: in.Estimate,
	}
	entry, err := client.ClaimOne(ctx, a.Service, req)
	switch {
	case fault.Is(err, fault.NothingToClaim):
		return taken{
			Note: "There is nothing to take now. Stop, or call take with wait_seconds if you were asked to wait for work.",
		}, nil
	case err != nil:
		return taken{}, err
	}
	if ctx.Err() != nil { // nobody will read the answer
		return taken{}, errors.Join(context.Cause(ctx), client.ReleaseAll(ctx, a.Service, []client.Entry{entry}, "the agent's call was cancelled"))
	}
	order, err := supervisor.TrustedOrder(&entry.Row, a.Signers, req)
	if err != nil {
		hold := a.hold(nameOf(&entry.Row), entry.Row.WorkerProvenance.OpaqueHandle)
		// If this fails too, the lease lapses.
		_, _ = client.Nack.Do(ctx, a.Service, client.NackRequest{Hold: hold, Reason: "the agent does not trust the directive"})
		return taken{}, err
	}
	now, err := standingOf(&entry)
	return taken{
		Taken: true, Note: "You have taken this job, which the field order describes. " + dataNotice,
		Order: supervisor.Describe(order, entry), Standing: &now,
	}, err
}
