package service_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/verify"
)

func TestArgumentsAreInEvidenceAndNotOnTheChain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	long := strings.Repeat("x", 100_000)
	for arg, want := range map[string]string{"private \xff": "[\"private \ufffd\"]", long: `["` + long + `"]`} {
		var first os.FileInfo
		for range 2 {
			s.stage()
			row := must(client.ClaimOne(t.Context(), s.worker, claimPooled))(t).Row
			r, grant := run{Hand: client.Hand{Conn: s.worker, Hold: row.Hold()}, t: t}, client.Grant{Program: "/bin/sh", Level: client.LevelLandlock}
			assert.Equal(t, &grant, must(r.Grant(t.Context(), &grant, []string{arg}))(t).Row.Run.Grant)
			assert.Equal(t, want, r.read(0, *grant.Args))
			info := must(os.Stat(filepath.Join(s.Dir, "evidence", grant.Args.SHA256.String())))(t)
			assert.True(t, first == nil || arg == long || os.SameFile(first, info), "short arguments are written once")
			first = info
		}
	}
	assert.NotContains(t, string(must(os.ReadFile(filepath.Join(s.Dir, chain.ChainFile)))(t)), "private")
}

func TestAGrantCannotNameAnotherTenantsFile(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	theirs := s.start(s.stage(), "").row.Run.Grant
	s.stage(func(o *directive.Order, p *fence.Proposal) { o.Tenant, p.Scope.Tenant = "beta", "beta" })
	beta := s.workerOf("beta")
	row := must(client.ClaimOne(t.Context(), beta, claimPooled))(t).Row
	for _, args := range []string{"", "other bytes"} {
		req := client.GrantRequest{Hold: row.Hold(), Grant: *theirs, Args: client.Quoted(args)}
		assert.Equal(t, client.BadEvidence, codeOf(client.RecordGrant.Do(t.Context(), beta, req)))
	}
}

func TestAReceiptSaysWhatRanAndWhoVouches(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.set("retry.delay", "0s")
	s.set("gate.command", "true")
	target := s.stage()
	first := s.start(target, "make test")
	failed := client.StopRequest{Cause: client.CauseGateRefused, Transcript: client.Transcript{Check: &client.GateVerdict{Command: "make test", Output: "FAIL"}}}
	failed.Transcript.Net = must(first.Traffic(t.Context(), []client.NetEntry{
		{Host: "api.example", Allowed: true}, {Host: "evil.example", Reason: "not allowed", Count: 3}, {Host: "evil.example", Reason: "not allowed"},
	}))(t)
	require.NoError(t, failed.Sign(&first.row, s.Worker))
	first.stop(failed)

	second := s.start(target, "make test")
	ack := client.AckRequest{Hold: second.Hold, Account: *second.work("fixed", "+1")}
	assert.Equal(t, client.Conflict, codeOf(client.Ack.Do(t.Context(), s.worker, ack)), "it has not been checked")
	ack.Transcript.Check = &client.GateVerdict{Command: "make test", Passed: true}
	require.NoError(t, ack.Sign(&second.row, s.Worker))
	delivered := must(client.Ack.Do(t.Context(), s.worker, ack))(t).Row.Run
	assert.Equal(t, []string{"make test", "true"}, []string{delivered.Check.Command, delivered.Gate.Command})

	finding, _ := s.finding(target)
	assert.Equal(t, &verify.Run{
		Attempt: 2, Hand: client.ConfinedHand, HandVouchedBy: client.ByWorkerKey, EndCause: client.CauseDelivered,
		Grant: second.row.Run.Grant, Check: ack.Transcript.Check, Usage: new(client.RunUsage),
	}, finding.Run)
	assert.Equal(t, []verify.Run{{
		Attempt: 1, Hand: client.ConfinedHand, HandVouchedBy: client.ByWorkerKey, EndCause: client.CauseGateRefused,
		Grant: first.row.Run.Grant, Check: failed.Transcript.Check, Usage: &client.RunUsage{Refused: 4},
		Net: &client.Traffic{List: failed.Transcript.Net.List, Refused: 4, Refusals: []client.Refusal{{Host: "evil.example", Reason: "not allowed"}}},
	}}, finding.EarlierRuns)
}

func TestAStopWithARevokedKeyKeepsItsWork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.start(s.stage(), "")
	req := client.StopRequest{Cause: client.CauseExited, Transcript: client.Transcript{Work: r.work("so far", "+1")}}
	require.NoError(t, req.Sign(&r.row, s.Worker))
	s.Seal(record.Revoke{KeyID: sig.KeyID(sig.Public(s.Worker))})
	row := r.stop(req).Row
	assert.Equal(t, []any{client.ByClaimer, req.Transcript.Work}, []any{row.Run.HandVouchedBy, row.Account})
}

func TestACommandThatNeverStartedCostsNoAttempt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	target := s.stage()
	release := func(r run) client.Code {
		return codeOf(client.Release.Do(t.Context(), s.worker, client.ReleaseRequest{Hold: r.Hold, Reason: "no room"}))
	}
	r := s.start(target, "")
	must(client.Heartbeat.Do(t.Context(), s.worker, client.HeartbeatRequest{Hold: r.Hold, LeaseMS: 90_000}))(t)
	require.Empty(t, release(r))
	finding, _ := s.finding(target)
	assert.Equal(t, []any{client.Staged, int64(0), (*verify.Run)(nil)}, []any{finding.Status, finding.Attempts, finding.Run})

	r = s.start(target, "")
	must(client.WriteLog.Do(t.Context(), s.worker, client.LogRequest{Hold: r.Hold, Data: []byte("started\n")}))(t)
	assert.Equal(t, client.NotActionable, release(r))
}

func TestWhatFollowsEachEnding(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.set("retry.delay", "20s")
	const untilMidnight = 15 * 3600_000
	for _, c := range []struct {
		client.StopRequest
		status client.Status
		delay  int64
	}{
		{client.StopRequest{Cause: client.CauseExited}, client.Staged, 20_000},
		{client.StopRequest{Cause: client.CauseGateRefused}, client.Staged, 20_000},
		{client.StopRequest{Cause: client.CauseLimit}, client.Returned, 0},
		{client.StopRequest{Cause: client.CauseBudget}, client.Returned, 0},
		{client.StopRequest{Cause: client.CauseBudget, DailyCap: true}, client.Staged, untilMidnight},
	} {
		c.Transcript.Peaks = client.Resources{Memory: 1 << 30, Disk: 5, Processes: 2}
		entry := s.start(s.stage(), "").stop(c.StopRequest)
		assert.Equal(t, []any{c.status, c.delay, c.Transcript.Peaks}, []any{entry.Row.Status, max(0, entry.Limits.NotBeforeMS-s.Now), entry.Row.Run.Peaks}, c.Cause)
	}
}

func TestTheBackoffDoublesUpToItsLongest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.set("retry.max_delay", "10m")
	for attempts, want := range []int64{240_000, 480_000, 600_000} {
		target := s.stage()
		s.set("retry.delay", "0s")
		for range attempts {
			s.start(target, "").stop(client.StopRequest{Cause: client.CauseExited})
		}
		s.set("retry.delay", "4m")
		assert.Equal(t, s.Now+want, s.start(target, "").stop(client.StopRequest{Cause: client.CauseExited}).Limits.NotBeforeMS)
		assert.True(t, must(client.CheckBacklog.Do(t.Context(), s.worker, client.BacklogRequest{ClaimRequest: claimPooled}))(t).Waiting, "a draining pool waits it out")
		must(client.Cancel.Do(t.Context(), s.operator, client.CancelRequest{Target: target}))(t)
	}
}

func TestWorkIsKeptAfterTheStoreHasClosedItsRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	target := s.stage()
	r := s.start(target, "")
	must(r.Attach(t.Context(), "notes", strings.NewReader("early")))(t)
	id := must(client.Cancel.Do(t.Context(), s.operator, client.CancelRequest{Target: target}))(t).Row.ID
	log := must(client.PutEvidence.Do(t.Context(), s.worker, client.Upload{Hold: r.Hold, Content: strings.NewReader("live")}))(t)
	s.Seal(record.Output{Ref: s.Ref(id), Attempt: 1, Log: &log, Recovered: true})

	row := r.stop(client.StopRequest{Cause: client.CauseInterrupted, Transcript: client.Transcript{Work: r.work("finished", "+1")}}).Row
	require.Len(t, row.Account.Artifacts, 2)
	assert.Equal(t, row.Account.Artifacts, row.Run.Artifacts)
	assert.Equal(t, []string{"finished", "early", "+1"}, []string{row.Account.Report, r.read(0, row.Run.Artifacts[0].File), r.read(0, row.Run.Artifacts[1].File)})
	assert.Equal(t, client.NotActionable, codeOf(r.Upload(t.Context(), "more", bytes.NewReader(nil))), "once its output is in, the run is over")
}

func TestAClaimSaysWhatItPassedOver(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	target := s.stage(func(_ *directive.Order, p *fence.Proposal) { p.Scope.Subject = "/src/theirs" })
	id := s.show(target).Row.ID
	for want, change := range map[string]func(*client.ClaimRequest){
		`its subject "/src/theirs" is outside ["/src/ours"]`: func(c *client.ClaimRequest) { c.Within = []string{"/src/ours"} },
		"this worker has found that it cannot run it":        func(c *client.ClaimRequest) { c.Skip = []directive.ID{id} },
	} {
		claim := claimPooled
		change(&claim)
		assert.False(t, must(client.CheckBacklog.Do(t.Context(), s.worker, client.BacklogRequest{ClaimRequest: claim}))(t).Waiting)
		for byID, code := range map[string]client.Code{"": client.NothingToClaim, target.ID: client.NotActionable} {
			claim.ID = byID
			_, err := client.Claim.Do(t.Context(), s.worker, claim)
			require.ErrorContains(t, err, target.ID+" was passed over: "+want)
			assert.Equal(t, code, client.CodeOf(err))
		}
		// A worker does not rely on the server for that.
		row := s.show(target).Row
		assert.Equal(t, client.BadEnvelope, codeOf(row.Verify([]ed25519.PublicKey{sig.Public(s.Signer)}, claim)))
	}
	assert.Zero(t, s.show(target).Row.Attempts)
	relative := claimPooled
	relative.Within = []string{"src"}
	assert.Equal(t, client.OutOfRange, codeOf(client.Claim.Do(t.Context(), s.worker, relative)))
}

// A worker can work out a handle before its claim is answered, and so have two requests share a commit.
func TestNothingNamesAClaimBeforeItIsSealed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.show(s.stage()).Row.ID
	ack := &record.Ack{Statement: &record.Statement{Key: sig.Public(s.Worker), Log: s.LogID}}
	ack.Statement.Signature = sig.Sign(s.Worker, must(ack.Statement.Message(ack.Account))(t))
	grant := &record.Granted{Grant: client.Grant{Program: "/bin/sh", Level: client.LevelLandlock}}
	claim := &record.Claim{Ref: s.Ref(id), Attempt: 1, Hand: record.Confined, Worker: "w", LeaseUntilMS: s.Now + 1000}
	opened := must(store.Open(s.Dir, store.Options{Now: "2027-01-02T09:00:00Z"}))(t)
	for _, body := range []record.Body{ack, grant} {
		require.ErrorContains(t, opened.Update(func(tx *store.Tx) error {
			ack.Ref = record.Ref{After: tx.Next(), ID: id}
			grant.Ref = ack.Ref
			return errors.Join(tx.Add(claim), tx.Add(body))
		}), "has not been answered")
	}
}
