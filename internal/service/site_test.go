package service_test

import (
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

// A site is a store whose clock stands still, as its operator and the holder of a worker's token use it.
type site struct {
	*testkit.Forge
	t                *testing.T
	operator, worker *service.Local
	staged           int
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	s.operator, s.Forge = newStore(t)
	s.worker = s.workerOf("acme")
	return s
}

func (s *site) workerOf(tenant string) *service.Local {
	token := must(client.CreateToken.Do(s.t.Context(), s.operator, client.TokenRequest{Role: client.AsWorker, Tenant: tenant}))(s.t)
	worker, _, err := s.operator.As(token.Secret)
	require.NoError(s.t, err)
	return worker
}

// must unwraps an answer: must(f())(t).
func must[T any](answer T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return answer
	}
}

func codeOf[T any](_ T, err error) client.Code { return client.CodeOf(err) }

type edit = func(*directive.Order, *fence.Proposal)

func (s *site) stage(edits ...edit) client.Target {
	s.staged++
	d := s.Directive(strconv.Itoa(s.staged), edits...)
	s.Seal(d)
	return client.Target{ID: d.Order.ID.String()}
}

func (s *site) set(key, value string) {
	must(client.SetConfig.Do(s.t.Context(), s.operator, client.SetRequest{Key: key, Value: value}))(s.t)
}

func (s *site) show(target client.Target) client.Entry {
	return must(client.Show.Do(s.t.Context(), s.operator, client.ShowRequest{Target: target}))(s.t)
}

// finding returns what a directive's receipt proves, and the receipt's size.
func (s *site) finding(target client.Target) (*verify.Finding, int) {
	receipt := must(client.Prove.Do(s.t.Context(), s.operator, target))(s.t).Receipt
	return must(verify.Receipt(receipt, sig.Public(s.LogKey)))(s.t), len(receipt)
}

var claimPooled = client.ClaimRequest{Limit: 1, LeaseMS: 60_000, Worker: "w", Hand: client.ConfinedHand}

// A run is a pool hand's, with its row as it was once the grant was recorded.
type run struct {
	client.Hand
	row client.Row
	t   *testing.T
}

// start claims a directive, and records a grant that has the model API and the check.
func (s *site) start(target client.Target, check string) run {
	claim := claimPooled
	claim.ID = target.ID
	entry := must(client.ClaimOne(s.t.Context(), s.worker, claim))(s.t)
	r := run{Hand: client.Hand{Conn: s.worker, Hold: entry.Row.Hold()}, t: s.t}
	grant := client.Grant{Program: "/bin/agent", Level: client.LevelLandlock, API: []string{"openai"}, Dir: "/src", Workspace: true, Check: check}
	r.row = must(r.Grant(s.t.Context(), &grant, []string{"-p"}))(s.t).Row
	return r
}

// work returns an account whose one artifact is a patch.
func (r run) work(report, patch string) *client.Account {
	artifact := must(r.Upload(r.t.Context(), "changes.patch", strings.NewReader(patch)))(r.t)
	return &client.Account{Report: report, Artifacts: []client.Artifact{artifact}}
}

func (r run) stop(req client.StopRequest) client.Entry {
	req.Hold, req.Reason = r.Hold, "it ended"
	return must(client.Stop.Do(r.t.Context(), r.Conn, req))(r.t).Entry
}

// read returns a file of the run's own directive, or of an earlier step, or else the code of the refusal.
func (r run) read(step int64, file client.File) string {
	content, err := client.GetEvidence.Do(r.t.Context(), r.Conn, client.Download{Target: r.Target, Handle: r.Handle, Step: step, File: file})
	if err != nil {
		return string(client.CodeOf(err))
	}
	defer content.Close()
	return string(must(io.ReadAll(content))(r.t))
}
