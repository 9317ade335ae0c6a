// Package watch translates the IRIN Watch outbox protocol to irin's operations. Start at [Routes].
//
// That protocol clamps a number where irin's own routes refuse it, ignores unknown members, and has
// four statuses where irin has seven. It has no idempotency keys. Tokens, limits and the writing of
// answers are left to package serve, and authorisation to the service.
package watch

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// A Request is one that the server has admitted.
type Request struct {
	*http.Request
	Token   client.Token
	Service client.Conn // acting as the token
	// Decode reads the JSON body, and ReleaseBody says that what it decoded is no longer kept.
	Decode      func(any, ...json.Options) error
	ReleaseBody func()
}

// A Route is one of the protocol's routes that need a token.
type Route struct {
	Pattern string
	Access  client.Access
	Op      *client.Spec // that it stands for
	// Serve returns the answer's JSON, or nil for 204.
	Serve func(*Request) (any, error)
}

// Routes are all but the route of the public key, for which see [DescribeKey].
var Routes = []Route{
	{"GET /watch/outbox/{tenant}", client.Auditors | client.Producers, client.ListDirectives.Spec, list},
	{"GET /watch/outbox/{tenant}/{id}", client.Auditors | client.Producers, client.Show.Spec, show},
	{"POST /watch/outbox/claim", client.Workers, client.Claim.Spec, claim},
	action("heartbeat", client.Heartbeat.Spec, heartbeat),
	action("worker_ack", client.Ack.Spec, workerAck),
	action("nack", client.Nack.Spec, nack),
	action("ack", client.OperatorAck.Spec, operatorAck),
}

// DescribeKey returns the answer that gives the store's own signer.
func DescribeKey(key client.Key) any {
	return struct {
		Alg       string            `json:"alg"`
		KeyID     string            `json:"kid"`
		KidFormat string            `json:"kid_format"`
		Public    ed25519.PublicKey `json:"pubkey_b64"`
		Note      string            `json:"note"`
	}{
		directive.Alg, key.KeyID, "irin-v1-<the first 16 hex digits of the key's SHA-256>", key.Public,
		"The store's own signer. Other enrolled keys may sign too. Get a key to trust from its owner, not from the server that it is to check.",
	}
}

func watchStatus(status client.Status) client.Status {
	switch status {
	case client.Claimed:
		return client.Staged
	case client.Returned, client.Cancelled:
		return client.Expired
	default:
		return status
	}
}

func watchRow(row client.Row) client.Row {
	row.Status, row.Inbox = watchStatus(row.Status), nil
	return row
}

func clampLease(ms *int64) int64 {
	const defaultMS int64 = 30_000
	return min(max(*cmp.Or(ms, new(defaultMS)), guard.MinLease.Milliseconds()), guard.MaxLease.Milliseconds())
}

func clampLimit(n int64) int { return int(min(max(n, 1), client.MaxPage)) }

// scope returns the tenant that the path or else the header names, if the token reaches it.
func (r *Request) scope() (client.Scope, error) {
	scope := client.Scope{Tenant: cmp.Or(r.PathValue("tenant"), r.Header.Get("X-Tenant-Scope"))}
	if scope.Tenant == "" {
		return scope, fault.Errorf(fault.TenantScopeRequired, "the X-Tenant-Scope header must name the tenant")
	}
	err := scope.LimitTo(r.Token)
	return scope, err
}

// target takes whole IDs only, so that nobody can fish for another tenant's by prefix.
func (r *Request) target() (client.Target, error) {
	scope, err := r.scope()
	target := client.Target{Scope: scope, ID: r.PathValue("id")}
	if err == nil && new(directive.ID).UnmarshalText([]byte(target.ID)) != nil {
		err = fault.Errorf(fault.NotFound, "there is no such directive")
	}
	return target, err
}

func list(r *Request) (any, error) {
	scope, err := r.scope()
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	limit, err := strconv.ParseInt(cmp.Or(query.Get("limit"), "50"), 10, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return nil, fault.Errorf(fault.OutOfRange, "the limit is not a whole number")
	}
	req := client.ListRequest{Scope: scope, Page: client.Page{Cursor: query.Get("cursor"), Limit: clampLimit(limit)}}
	if wanted := client.Status(query.Get("status")); wanted != "" {
		req.Statuses = slices.DeleteFunc(record.Statuses(), func(status client.Status) bool { return watchStatus(status) != wanted })
		if len(req.Statuses) == 0 {
			return nil, fault.Errorf(fault.OutOfRange, "the status must be staged, acked, dismissed or expired")
		}
	}
	found, err := client.ListDirectives.Do(r.Context(), r.Service, req)
	var page struct {
		Directives []client.Row `json:"directives"`
		Next       *string      `json:"next_cursor"`
	}
	for _, row := range found.Items {
		page.Directives = append(page.Directives, watchRow(row))
	}
	if next := found.Next; next != "" {
		page.Next = &next
	}
	return page, err
}

func show(r *Request) (any, error) {
	target, err := r.target()
	if err != nil {
		return nil, err
	}
	entry, err := client.Show.Do(r.Context(), r.Service, client.ShowRequest{Target: target})
	return watchRow(entry.Row), err
}

func claim(r *Request) (any, error) {
	scope, err := r.scope()
	if err != nil {
		return nil, err
	}
	var body struct {
		Limit      *int64 `json:"limit"`
		ClaimLimit *int64 `json:"claim_limit"`
		LeaseMS    *int64 `json:"lease_duration_ms"`
		Topic      string `json:"topic"`
	}
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	claimed, err := client.Claim.Do(r.Context(), r.Service, client.ClaimRequest{
		Scope: scope, Topic: body.Topic, Hand: record.Free, Worker: cmp.Or(r.Token.Name, "token-"+r.Token.ID),
		Limit: clampLimit(*cmp.Or(body.Limit, body.ClaimLimit, new(int64(10)))), LeaseMS: clampLease(body.LeaseMS),
	})
	if err != nil && !fault.Is(err, fault.NothingToClaim) {
		return nil, err
	}
	answer := struct {
		Tenant  string       `json:"tenant"`
		Claimed []client.Row `json:"claimed"`
	}{Tenant: scope.Tenant}
	for _, entry := range claimed.Entries {
		answer.Claimed = append(answer.Claimed, watchRow(entry.Row))
	}
	return answer, nil
}

// An actionBody is what any action on one directive may send.
type actionBody struct {
	// Whatever else a caller says of its provenance is not believed, and so not read.
	Provenance struct {
		Handle string `json:"opaque_handle"`
	} `json:"worker_provenance"`
	ExtensionMS *int64         `json:"extension_ms"`
	Result      jsontext.Value `json:"worker_result"`
	Metrics     jsontext.Value `json:"worker_metrics"`
	Reason      string         `json:"error_reason"`
}

func action(name string, op *client.Spec, act func(*Request, client.Hold, *actionBody) (client.Changed, error)) Route {
	return Route{"POST /watch/outbox/{id}/" + name, op.Access, op, func(r *Request) (any, error) {
		target, err := r.target()
		if err != nil {
			return nil, err
		}
		var body actionBody
		if err := r.Decode(&body); err != nil {
			return nil, err
		}
		// No handle is one more wrong handle here, and never the operator's word.
		hold := client.Hold{Target: target, Handle: cmp.Or(body.Provenance.Handle, "none")}
		_, err = act(r, hold, &body)
		// Only a token that reaches every tenant may learn that the directive is another's.
		if fault.Is(err, fault.NotFound) && r.Token.Tenant == "" {
			if _, elsewhere := client.Show.Do(r.Context(), r.Service, client.ShowRequest{Target: client.Target{ID: target.ID}}); !fault.Is(elsewhere, fault.NotFound) {
				err = fault.Errorf(fault.TenantScopeMismatch, "the directive is not one of the tenant %q", target.Tenant)
			}
		}
		return nil, err
	}}
}

func heartbeat(r *Request, hold client.Hold, body *actionBody) (client.Changed, error) {
	return client.Heartbeat.Do(r.Context(), r.Service, client.HeartbeatRequest{Hold: hold, LeaseMS: clampLease(body.ExtensionMS)})
}

func nack(r *Request, hold client.Hold, body *actionBody) (client.Changed, error) {
	return client.Nack.Do(r.Context(), r.Service, client.NackRequest{Hold: hold, Reason: body.Reason})
}

func operatorAck(r *Request, hold client.Hold, _ *actionBody) (client.Changed, error) {
	return client.OperatorAck.Do(r.Context(), r.Service, client.OperatorAckRequest{Target: hold.Target})
}

// workerAck keeps worker_result and worker_metrics as the report, in one JSON object. As text,
// their numbers stay as they were sent, which RFC 8785 would not promise.
func workerAck(r *Request, hold client.Hold, body *actionBody) (changed client.Changed, err error) {
	var report []byte
	if body.Result != nil || body.Metrics != nil {
		report, err = json.Marshal(struct {
			Result  jsontext.Value `json:"worker_result,omitzero"`
			Metrics jsontext.Value `json:"worker_metrics,omitzero"`
		}{body.Result, body.Metrics})
		if err != nil {
			return changed, err
		}
	}
	req := client.AckRequest{Hold: hold}
	req.Account.Report, req.Account.ReportFile, err = record.InlineOrFile(bytes.NewReader(report), func(content io.Reader) (record.File, error) {
		return client.PutEvidence.Do(r.Context(), r.Service, client.Upload{Hold: hold, Content: content})
	})
	if err != nil {
		return changed, err
	}
	if req.Account.ReportFile != nil { // The handle was good and the report is on disk, so a slow gate need hold no memory.
		*body = actionBody{}
		r.ReleaseBody()
	}
	return client.Ack.Do(r.Context(), r.Service, req)
}
