package serve

import (
	"bytes"
	"cmp"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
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

func (s *Server) addWatchAction(name string, op *client.Spec, act func(*exchange, client.Hold, *watchBody) (client.Changed, error)) {
	s.handle("POST /watch/outbox/{id}/"+name, op.Access, service.CostOf(op).Budget, func(x *exchange) error {
		target, err := x.watchTarget(x.r.Header.Get("X-Tenant-Scope"))
		if err != nil {
			return err
		}
		var body watchBody
		if err := x.decode(&body); err != nil {
			return err
		}
		// No handle is one more wrong handle here, and never the operator's word.
		_, err = act(x, client.Hold{Target: target, Handle: cmp.Or(body.Provenance.Handle, "none")}, &body)
		// Only a token that reaches every tenant may learn that the directive is another's.
		if fault.Is(err, fault.NotFound) && x.token.Tenant == "" {
			if _, elsewhere := client.Show.Do(x.r.Context(), x.ops, client.ShowRequest{Target: client.Target{ID: target.ID}}); !fault.Is(elsewhere, fault.NotFound) {
				return fault.Errorf(fault.TenantScopeMismatch, "the directive is not one of the tenant %q", target.Tenant)
			}
		}
		if err != nil {
			return err
		}
		return x.begin(http.StatusNoContent, "")
	})
}

func watchHeartbeat(x *exchange, hold client.Hold, body *watchBody) (client.Changed, error) {
	return client.Heartbeat.Do(x.r.Context(), x.ops, client.HeartbeatRequest{Hold: hold, LeaseMS: clampLease(body.ExtensionMS)})
}

func watchNack(x *exchange, hold client.Hold, body *watchBody) (client.Changed, error) {
	return client.Nack.Do(x.r.Context(), x.ops, client.NackRequest{Hold: hold, Reason: body.Reason})
}

func watchOperatorAck(x *exchange, hold client.Hold, _ *watchBody) (client.Changed, error) {
	return client.OperatorAck.Do(x.r.Context(), x.ops, client.OperatorAckRequest{Target: hold.Target})
}

// watchWorkerAck keeps worker_result and worker_metrics as the report, in one JSON object. As text,
// their numbers stay as they were sent, which RFC 8785 would not promise.
func watchWorkerAck(x *exchange, hold client.Hold, body *watchBody) (changed client.Changed, err error) {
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
	req := client.AckRequest{Hold: hold}
	req.Account.Report, req.Account.ReportFile, err = record.InlineOrFile(bytes.NewReader(report), func(r io.Reader) (record.File, error) {
		return client.PutEvidence.Do(x.r.Context(), x.ops, client.Upload{Hold: hold, Content: r})
	})
	if err != nil {
		return changed, err
	}
	return client.Ack.Do(x.r.Context(), x.ops, req)
}
