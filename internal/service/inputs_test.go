package service_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/rules/record"
)

func inQueue(name string) edit {
	return func(o *directive.Order, _ *fence.Proposal) { o.Terms.Queue = name }
}

func (r run) inputs() client.Inputs {
	return must(client.ListInputs.Do(r.t.Context(), r.Conn, client.InputsRequest{Hold: r.Hold}))(r.t)
}

// deliver acks the run with a patch, and returns that file.
func (r run) deliver(patch string) client.File {
	account := r.work("done", patch)
	must(client.Ack.Do(r.t.Context(), r.Conn, client.AckRequest{Hold: r.Hold, Account: *account}))(r.t)
	return account.Artifacts[0].File
}

func TestARunReadsItsOwnQueuesResultsAndNoOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.set("retry.delay", "0s")
	steps := []client.Target{s.stage(inQueue("a")), s.stage(inQueue("a")), s.stage(inQueue("a")), s.stage(inQueue("a")), s.stage(inQueue("a"))}
	other := s.start(s.stage(inQueue("b")), "").deliver("of the other queue")
	fail := func(r run, patch string) client.File {
		work := r.work("so far", patch)
		r.stop(client.StopRequest{Cause: client.CauseExited, Transcript: client.Transcript{Work: work}})
		return work.Artifacts[0].File
	}
	failed := fail(s.start(steps[0], ""), "of a failed attempt")
	first := s.start(steps[0], "")
	delivered := first.deliver("of step 1")
	cancelled := fail(s.start(steps[1], ""), "of a cancelled step")
	must(client.Cancel.Do(t.Context(), s.operator, client.CancelRequest{Target: steps[1]}))(t)
	must(client.OperatorAck.Do(t.Context(), s.operator, client.OperatorAckRequest{Target: steps[2], Account: client.Account{Report: "by hand"}}))(t)

	r := s.start(steps[3], "")
	in := r.inputs()
	require.Len(t, in.Steps, 3)
	assert.Empty(t, in.Attempts)
	assert.Equal(t, client.Result{
		ID: first.row.ID, Number: 1, Subject: "host-3", Status: client.Acked, Dir: "/src", Workspace: true, EndCause: client.CauseDelivered,
		Account: &client.Account{Report: "done", Artifacts: []client.Artifact{{Name: "changes.patch", File: delivered}}},
	}, in.Steps[0])
	assert.Nil(t, in.Steps[1].Account)
	assert.Equal(t, "by hand", in.Steps[2].Account.Report)
	assert.Equal(t, "of step 1", r.read(1, delivered))
	for step := int64(-1); step <= 6; step++ {
		for _, file := range []client.File{other, failed, cancelled} {
			assert.Equal(t, "not_found", r.read(step, file), step)
		}
	}
	assert.Equal(t, "not_found", r.read(1, *first.row.Run.Grant.Args), "only the results are passed on")

	// A handle outlives its run, and must not read on.
	later := r.deliver("of step 4")
	assert.Equal(t, []string{"not_actionable", "not_actionable"}, []string{r.read(1, delivered), first.read(4, later)})
	assert.Equal(t, client.NotActionable, codeOf(client.ListInputs.Do(t.Context(), s.worker, client.InputsRequest{Hold: r.Hold})))
}

func TestTheNextAttemptIsToldOfTheCheck(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.set("retry.delay", "0s")
	target := s.stage()
	first := s.start(target, "make test")
	attached := must(first.Attach(t.Context(), "notes", strings.NewReader("tried x")))(t).Row.Run.Artifacts
	output := must(client.PutEvidence.Do(t.Context(), s.worker, client.Upload{Hold: first.Hold, Content: strings.NewReader("FAIL")}))(t)
	check := &client.GateVerdict{Command: "make test", Ending: "exit status 1", OutputFile: &output}
	first.stop(client.StopRequest{Cause: client.CauseGateRefused, Transcript: client.Transcript{Check: check}})

	second := s.start(target, "make test")
	in := second.inputs()
	require.Len(t, in.Attempts, 1)
	assert.Equal(t, []any{client.CauseGateRefused, check, attached}, []any{in.Attempts[0].EndCause, in.Attempts[0].Check, in.Attempts[0].Account.Artifacts})
	assert.Equal(t, []string{"FAIL", "tried x"}, []string{second.read(0, output), second.read(0, attached[0].File)})
}

func TestALongQueueGivesItsLatestSteps(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var history []record.Body
	next := s.Seal(record.Config{Key: "retry.delay"}).Seq + 1
	for i := range int64(client.MaxInputs + 5) {
		d := s.Directive(strings.Repeat("x", int(i+1)), inQueue("a"))
		history = append(history, d, record.OperatorAck{Ref: record.Ref{ID: d.Order.ID, After: next + 2*i}})
	}
	s.Seal(history...)
	steps := s.start(s.stage(inQueue("a")), "").inputs().Steps
	require.Len(t, steps, client.MaxInputs)
	assert.Equal(t, []int64{6, client.MaxInputs + 5}, []int64{steps[0].Number, steps[client.MaxInputs-1].Number})
}
