package server

import (
	"slices"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/ops"
	"github.com/irin/irin/internal/record"
)

// Roles are those that may use a route, besides the operator, who may use any.
type Roles []record.Access

// Has reports whether a role may.
func (r Roles) Has(role record.Access) bool {
	return role == record.AsOperator || slices.Contains(r, role)
}

var (
	operators Roles
	producers = Roles{record.AsProducer}
	workers   = Roles{record.AsWorker}
	auditors  = Roles{record.AsAuditor}
	readers   = Roles{record.AsProducer, record.AsAuditor}
	// A worker must show a handle on any route whose request can hold one.
	everyone = Roles{record.AsProducer, record.AsWorker, record.AsAuditor}
	hands    = Roles{record.AsWorker, record.AsAuditor}
)

// What answers may cost. An operation that names no cost has that of one row.
var (
	oneRow   = Cost{Base: maxRow}
	renewal  = Cost{Budget: Renewals, Base: maxRow}
	delivery = Cost{Budget: Gated, Base: 2 * maxRow}
	rows     = Cost{Base: maxRow, Each: maxRow, MaxItems: api.MaxPage}
	entries  = Cost{Base: maxRow, Each: 1 << 10, MaxItems: api.MaxPage}
	appended = Cost{Each: maxRow, MaxItems: ops.MaxServedHistory/maxRow + 1}
	// checkedFile is less for memory than to have only a few files hashed at once.
	checkedFile = Cost{Base: 4 << 20}
	megabytes   = Cost{Base: 8 << 20}
	largest     = Cost{Base: budgetSize[Bulk]}
)

// Routes returns the routes under /v1. Each is a POST of a JSON request, for one operation.
func Routes() []Route {
	type s = api.Service
	return []Route{
		reads("identity", everyone, s.Identity, "Say which log this is"),
		reads("keys/list", everyone, s.Keys, "List the public keys").costing(megabytes),
		reads("status", auditors, s.Summary, "Sum up the store"),

		writes("outbox/append", producers, s.Append, "Stage signed directives, all or none").costing(appended).servedBy(serveAppend),
		reads("outbox/show", everyone, s.Show, "Read a directive, or wait for it to change"),
		reads("outbox/list", readers, s.List, "List directives").costing(rows),
		writes("outbox/claim", workers, s.Claim, "Open runs, waiting for work if asked to").costing(rows),
		reads("outbox/backlog", workers, s.Backlog, "Say whether a pool should wait"),
		writes("outbox/heartbeat", workers, s.Heartbeat, "Renew a lease").costing(renewal),
		writes("outbox/ack", workers, s.Ack, "Deliver an account").costing(delivery),
		writes("outbox/nack", workers, s.Nack, "Give work back"),
		writes("outbox/release", workers, s.Release, "Take back a claim that reached no worker"),
		writes("outbox/operator-ack", operators, s.OperatorAck, "Close a directive on the operator's word"),
		writes("outbox/cancel", operators, s.Cancel, "Withdraw a directive"),
		writes("outbox/extend", operators, s.Extend, "Add to a directive's limits"),

		reads("runs/show", everyone, s.Run, "Read a run"),
		reads("runs/list", readers, s.Runs, "List runs").costing(rows),
		reads("runs/read-log", everyone, s.ReadLog, "Read a running hand's output").costing(megabytes),
		reads("runs/write-log", workers, s.WriteLog, "Add to a running hand's output"),
		writes("runs/speak", workers, s.Speak, "Record what a hand says or does").costing(renewal),
		writes("runs/stop", workers, s.Stop, "End a pool hand's run without a delivery"),
		upload("evidence/put", workers, "Keep a file for a record to name"),
		download("evidence/get", everyone, "Read a file that a directive's records name"),
		reads("queues/show", readers, s.Queue, "Read a queue and its steps").costing(rows),
		reads("queues/list", readers, s.Queues, "List queues").costing(entries),

		reads("docs/show", hands, s.Doc, "Read a document or a shelf").costing(largest),
		reads("docs/log", auditors, s.DocLog, "List a document's versions").costing(entries),
		writes("docs/put", operators, s.PutDoc, "Add a version of a document"),
		reads("librarian/list", auditors, s.Memories, "List requests to the Librarian").costing(entries),
		reads("librarian/show", operators, s.Memory, "Read a request, with its text").costing(megabytes),
		writes("librarian/rule", operators, s.Rule, "Approve or reject a request"),

		reads("chain/events", auditors, s.Events, "Read the chain's lines, or wait for more").costing(megabytes),
		reads("chain/checkpoint", auditors, s.Checkpoint, "Sign a checkpoint"),
		reads("chain/prove", auditors, s.Prove, "Make a directive's receipt").costing(largest),
		reads("config/list", auditors, s.Settings, "List the settings"),
		writes("config/set", operators, s.Set, "Change a setting"),
		writes("keys/enroll", operators, s.Enroll, "Enrol a key"),
		writes("keys/revoke", operators, s.Revoke, "Revoke a key"),
		reads("tokens/list", auditors, s.Tokens, "List the tokens").costing(largest),
		writes("tokens/create", operators, s.CreateToken, "Make a token"),
		writes("tokens/revoke", operators, s.RevokeToken, "Revoke a token"),

		reads("producer/show", auditors, s.Producer, "Read the producer's state and spend").costing(largest),
		writes("sentinels/add", operators, s.AddSentinel, "Load a sentinel"),
		writes("sentinels/remove", operators, s.RemoveSentinel, "Unload a sentinel"),
		reads("escalations/list", auditors, s.Escalations, "List escalations").costing(rows),
		writes("escalations/add", operators, s.Escalate, "Add an escalation"),
		writes("escalations/retry", operators, s.Retry, "Put an escalation back in line"),
		writes("arm/key", operators, s.SetArmKey, "Enrol or revoke an arming key"),
		writes("arm/stage", operators, s.StageArm, "Store a challenge"),
		writes("arm/confirm", operators, s.ConfirmArm, "Arm, given the challenge's signature"),
		writes("arm/disarm", operators, s.Disarm, "Disarm"),
		writes("producer/acknowledge", operators, s.Acknowledge, "Clear an overshoot"),
		writes("producer/claim", operators, s.ClaimWriter, "Take the writer claim"),
		writes("producer/renew", operators, s.RenewWriter, "Renew the writer claim").costing(renewal),
		writes("producer/release", operators, s.ReleaseWriter, "Give up the writer claim"),
		writes("producer/observe", operators, s.Observe, "Report a sentinel's alarms"),
		writes("producer/reserve", operators, s.Reserve, "Reserve spend for the next escalation"),
		writes("producer/settle", operators, s.Settle, "Settle a council call"),
	}
}
