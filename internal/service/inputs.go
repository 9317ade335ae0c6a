package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handle(client.ListInputs, Cost{Base: 2 * client.MaxInputs * maxRow}, (*Local).listInputs)
}

// listInputs returns what came of the earlier steps of a live run's queue, and of its directive's earlier attempts.
func (l *Local) listInputs(_ context.Context, req client.InputsRequest) (out client.Inputs, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		it, err := findLive(tx, req.Hold)
		if err != nil {
			return err
		}
		if out.Steps, err = earlier(it.Step, func(n int64) (client.Result, error) { return stepResult(tx, &it, n) }); err != nil {
			return err
		}
		out.Attempts, err = earlier(it.Run.Attempt, func(n int64) (client.Result, error) {
			run, _ := it.Attempt(tx, n)
			return resultOf(tx, &it, &run, n)
		})
		return err
	})
	return out, err
}

func firstInput(own int64) int64 { return max(1, own-client.MaxInputs) }

// earlier returns the results whose numbers come before a run's own.
func earlier(own int64, result func(n int64) (client.Result, error)) (results []client.Result, err error) {
	for n := firstInput(own); n < own; n++ {
		r, err := result(n)
		if err != nil {
			return nil, err
		}
		results = append(results, r)
	}
	return results, nil
}

// stepResult returns what the nth step of an item's queue passes on. That is only what was acked: the work of a
// step that was cancelled, or of its failed attempts, is for nobody to build on.
func stepResult(tx *store.Tx, it *outbox.Item, n int64) (client.Result, error) {
	q := outbox.LoadQueue(tx, it.Tenant, it.Queue)
	step := outbox.Load(tx, q.Step(tx, it.Tenant, n-1), tx.Now)
	if step.Status == client.Acked && !step.ByOperator {
		return resultOf(tx, &step, &step.Run, n)
	}
	result, err := resultOf(tx, &step, new(outbox.Run), n)
	if err == nil && step.ByOperator {
		result.Account, _, err = readOutcome(tx, step.AccountSeq)
		result.Dropped = evidence.Drops(tx, result.Files())
	}
	return result, err
}

func resultOf(tx *store.Tx, it *outbox.Item, run *outbox.Run, n int64) (client.Result, error) {
	result := client.Result{ID: it.ID, Number: n, Status: it.Status, EndCause: run.Cause, Reason: run.Reason}
	d, err := read[*record.Directive](tx, it.Seq)
	if err != nil {
		return result, err
	}
	result.Subject = d.Order.Scope.Subject
	described, account, err := describeRun(tx, run)
	result.Account, result.Check, result.Gate = account, described.Check, described.Gate
	if len(run.Artifacts) > 0 {
		result.Account = cmp.Or(account, new(record.Account))
		result.Account.Artifacts = run.Artifacts
	}
	if g := described.Grant; g != nil {
		result.Dir, result.Workspace = g.Dir, g.Workspace
	}
	result.Dropped = evidence.Drops(tx, result.Files())
	return result, err
}

// checkInput refuses a download unless it is a file that an earlier step passes on to a live run.
func checkInput(tx *store.Tx, req client.Download) error {
	it, err := findLive(tx, client.Hold{Target: req.Target, Handle: req.Handle})
	if err != nil {
		return err
	}
	if firstInput(it.Step) <= req.Step && req.Step < it.Step {
		result, err := stepResult(tx, &it, req.Step)
		if err != nil || slices.Contains(result.Files(), req.File) {
			return err
		}
	}
	return fault.Errorf(fault.NotFound, "no step %d before directive %s passes on the file %s", req.Step, it.ID, req.File.SHA256)
}
