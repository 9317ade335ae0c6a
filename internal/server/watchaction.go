package server

import (
	"bytes"
	"cmp"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/evidence"
	"github.com/irin/irin/internal/ops"
	"github.com/irin/irin/internal/record"
)

// A watchBody is what any action on one directive may send.
type watchBody struct {
	// Whatever else a caller says of its provenance is not believed, and so not read.
	Provenance struct {
		Handle string `json:"opaque_handle"`
	} `json:"worker_provenance"`
	ExtensionMS *int64         `json:"extension_ms"`
	Result      jsontext.Value `json:"worker_result"`
	Metrics     jsontext.Value `json:"worker_metrics"`
	Reason      string         `json:"error_reason"`
}

func (s *Server) addWatchAction(name string, op *api.Spec, act func(*exchange, api.Hold, *watchBody) (api.Changed, error)) {
	s.handle("POST /watch/outbox/{id}/"+name, op.Access, ops.CostOf(op).Budget, func(x *exchange) error {
		target, err := x.watchTarget(x.r.Header.Get("X-Tenant-Scope"))
		if err != nil {
			return err
		}
		var body watchBody
		if err := x.decode(&body); err != nil {
			return err
		}
		// No handle is one more wrong handle here, and never the operator's word.
		_, err = act(x, api.Hold{Target: target, Handle: cmp.Or(body.Provenance.Handle, "none")}, &body)
		// Only a token that reaches every tenant may learn that the directive is another's.
		if api.Is(err, api.NotFound) && x.token.Tenant == "" {
			if _, elsewhere := api.Show.Do(x.r.Context(), x.ops, api.ShowRequest{Target: api.Target{ID: target.ID}}); !api.Is(elsewhere, api.NotFound) {
				return api.Errorf(api.TenantScopeMismatch, "the directive is not one of the tenant %q", target.Tenant)
			}
		}
		if err != nil {
			return err
		}
		return x.begin(http.StatusNoContent, "")
	})
}

func watchHeartbeat(x *exchange, hold api.Hold, body *watchBody) (api.Changed, error) {
	return api.Heartbeat.Do(x.r.Context(), x.ops, api.HeartbeatRequest{Hold: hold, LeaseMS: clampLease(body.ExtensionMS)})
}

func watchNack(x *exchange, hold api.Hold, body *watchBody) (api.Changed, error) {
	return api.Nack.Do(x.r.Context(), x.ops, api.NackRequest{Hold: hold, Reason: body.Reason})
}

func watchOperatorAck(x *exchange, hold api.Hold, _ *watchBody) (api.Changed, error) {
	return api.OperatorAck.Do(x.r.Context(), x.ops, api.OperatorAckRequest{Target: hold.Target})
}

// watchWorkerAck keeps worker_result and worker_metrics as the report, in one JSON object. As text,
// their numbers stay as they were sent, which RFC 8785 would not promise.
func watchWorkerAck(x *exchange, hold api.Hold, body *watchBody) (changed api.Changed, err error) {
	var report []byte
	if body.Result != nil || body.Metrics != nil {
		report, err = json.Marshal(struct {
			Result  jsontext.Value `json:"worker_result,omitzero"`
			Metrics jsontext.Value `json:"worker_metrics,omitzero"`
		}{body.Result, body.Metrics})
		if err != nil {
			return changed, malformed(err)
		}
	}
	req := api.AckRequest{Hold: hold}
	req.Account.Report, req.Account.ReportFile, err = evidence.Keep(bytes.NewReader(report), func(r io.Reader) (record.File, error) {
		return api.PutEvidence.Do(x.r.Context(), x.ops, api.Upload{Hold: hold, Content: r})
	})
	if err != nil {
		return changed, err
	}
	return api.Ack.Do(x.r.Context(), x.ops, req)
}
