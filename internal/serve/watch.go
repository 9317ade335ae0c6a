package serve

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"slices"
	"strconv"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
)

// The IRIN Watch outbox protocol, which clamps where irin's own routes refuse, and has four statuses.

const defaultWatchLeaseMS = 30_000

func (s *Server) addWatchRoutes() {
	s.open("GET /watch/outbox/pubkey", s.watchPubkey)
	s.handle("GET /watch/outbox/{tenant}", client.Auditors|client.Producers, service.Ordinary, watchList)
	s.handle("GET /watch/outbox/{tenant}/{id}", client.Auditors|client.Producers, service.Ordinary, watchShow)
	s.handle("POST /watch/outbox/claim", client.Workers, service.Ordinary, watchClaim)
	s.addWatchAction("heartbeat", client.Heartbeat.Spec, watchHeartbeat)
	s.addWatchAction("worker_ack", client.Ack.Spec, watchWorkerAck)
	s.addWatchAction("nack", client.Nack.Spec, watchNack)
	s.addWatchAction("ack", client.OperatorAck.Spec, watchOperatorAck)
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
	row.Status = watchStatus(row.Status)
	return row
}

func clampLease(ms *int64) int64 {
	return min(max(*cmp.Or(ms, new(int64(defaultWatchLeaseMS))), guard.MinLease.Milliseconds()), guard.MaxLease.Milliseconds())
}

func clampLimit(n int64) int { return int(min(max(n, 1), client.MaxPage)) }

func (s *Server) watchPubkey(x *exchange) error {
	var key client.Key
	err := x.lookUp(func() (err error) {
		key, err = s.ops.OwnSigner(x.r.Context())
		return err
	})
	if err != nil {
		return err
	}
	return x.reply(struct {
		Alg       string            `json:"alg"`
		KeyID     string            `json:"kid"`
		KidFormat string            `json:"kid_format"`
		Public    ed25519.PublicKey `json:"pubkey_b64"`
		Note      string            `json:"note"`
	}{
		directive.Alg, key.KeyID, "irin-v1-<the first 16 hex digits of the key's SHA-256>", key.Public,
		"The store's own signer. Other enrolled keys may sign too. Get a key to trust from its owner, not from the server that it is to check.",
	})
}

func watchList(x *exchange) error {
	query := x.r.URL.Query()
	req := client.ListRequest{Scope: client.Scope{Tenant: x.r.PathValue("tenant")}, Page: client.Page{Cursor: query.Get("cursor")}}
	if err := req.LimitTo(x.token); err != nil {
		return err
	}
	limit, err := strconv.ParseInt(cmp.Or(query.Get("limit"), "50"), 10, 64)
	if req.Limit = clampLimit(limit); err != nil && !errors.Is(err, strconv.ErrRange) {
		return fault.Errorf(fault.OutOfRange, "the limit is not a whole number")
	}
	if wanted := client.Status(query.Get("status")); wanted != "" {
		req.Statuses = slices.DeleteFunc(record.Statuses(), func(status client.Status) bool { return watchStatus(status) != wanted })
		if len(req.Statuses) == 0 {
			return fault.Errorf(fault.OutOfRange, "the status must be staged, acked, dismissed or expired")
		}
	}
	list, err := client.ListDirectives.Do(x.r.Context(), x.ops, req)
	if err != nil {
		return err
	}
	var page struct {
		Directives []client.Row `json:"directives"`
		Next       *string      `json:"next_cursor"`
	}
	for _, row := range list.Items {
		page.Directives = append(page.Directives, watchRow(row))
	}
	if list.Next != "" {
		page.Next = &list.Next
	}
	return x.reply(page)
}

func watchShow(x *exchange) error {
	target, err := x.watchTarget(x.r.PathValue("tenant"))
	if err != nil {
		return err
	}
	entry, err := client.Show.Do(x.r.Context(), x.ops, client.ShowRequest{Target: target})
	if err != nil {
		return err
	}
	return x.reply(watchRow(entry.Row))
}

func (x *exchange) watchScope(tenant string) (client.Scope, error) {
	scope := client.Scope{Tenant: tenant}
	if tenant == "" {
		return scope, fault.Errorf(fault.TenantScopeRequired, "the X-Tenant-Scope header must name the tenant")
	}
	err := scope.LimitTo(x.token)
	return scope, err
}

// watchTarget takes whole IDs only, so that nobody can fish for another tenant's by prefix.
func (x *exchange) watchTarget(tenant string) (client.Target, error) {
	scope, err := x.watchScope(tenant)
	target := client.Target{Scope: scope, ID: x.r.PathValue("id")}
	if err == nil && new(directive.ID).UnmarshalText([]byte(target.ID)) != nil {
		err = fault.Errorf(fault.NotFound, "there is no such directive")
	}
	return target, err
}

func watchClaim(x *exchange) error {
	scope, err := x.watchScope(x.r.Header.Get("X-Tenant-Scope"))
	if err != nil {
		return err
	}
	var body struct {
		Limit      *int64 `json:"limit"`
		ClaimLimit *int64 `json:"claim_limit"`
		LeaseMS    *int64 `json:"lease_duration_ms"`
		Topic      string `json:"topic"`
	}
	if err := x.decode(&body); err != nil {
		return err
	}
	limit := clampLimit(*cmp.Or(body.Limit, body.ClaimLimit, new(int64(10))))
	claimed, err := client.Claim.Do(x.r.Context(), x.ops, client.ClaimRequest{
		Scope: scope, Topic: body.Topic, Hand: record.Free, Worker: cmp.Or(x.token.Name, "token-"+x.token.ID),
		Limit: limit, LeaseMS: clampLease(body.LeaseMS),
	})
	if err != nil && !fault.Is(err, fault.NothingToClaim) {
		return err
	}
	answer := struct {
		Tenant  string       `json:"tenant"`
		Claimed []client.Row `json:"claimed"`
	}{Tenant: scope.Tenant}
	for _, entry := range claimed.Entries {
		answer.Claimed = append(answer.Claimed, watchRow(entry.Row))
	}
	return x.reply(answer)
}
