package report

import (
	"context"
	"math"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/inbox"
)

// A Flag says how a directive or a run differs from an ordinary one. It is words, so that it needs no colour.
type Flag struct{ Words, Tone string }

var (
	operatorsAck = Flag{"operator's ack", "operator_ack"}
	unconfined   = Flag{"unconfined", "exposed"}
	openNetwork  = Flag{"open network", "exposed"}
)

func flagsOf(run *client.Run) (flags []Flag) {
	switch run.Hand {
	case client.UnconfinedHand:
		flags = append(flags, unconfined)
	case client.NetworkedHand:
		flags = append(flags, openNetwork)
	default:
	}
	if run.Net != nil && run.Net.Refused > 0 {
		flags = append(flags, Flag{"gateway refused", "refused"})
	}
	return flags
}

// Flags returns what sets the run apart.
func (r Run) Flags() []Flag {
	if r.Unread {
		return append(flagsOf(&r.Run), Flag{"left a message", "attention"})
	}
	return flagsOf(&r.Run)
}

// Flags returns what sets the directive or its last run apart.
func (d Directive) Flags() (flags []Flag) {
	if d.byOperator() {
		flags = append(flags, operatorsAck)
	}
	if d.Run != nil {
		flags = append(flags, flagsOf(d.Run)...)
	}
	if d.Attention != nil {
		flags = append(flags, Flag{"needs you: " + CountItems(*d.Attention), "attention"})
	}
	return flags
}

func (d Directive) byOperator() bool {
	return d.Status == client.Acked && d.WorkerProvenance.Status == guard.Unavailable
}

// toneOf returns the class that marks a status or a cause. Only an ordinary delivery has a delivery's.
func toneOf[S ~string](state S, flags []Flag) string {
	if len(flags) > 0 && (state == S(client.Acked) || state == S(client.CauseDelivered)) {
		return flags[0].Tone
	}
	return string(state)
}

// Tone returns the class that marks the directive's status.
func (d Directive) Tone() string { return toneOf(d.Status, d.Flags()) }

// Tone returns the class that marks the run's cause.
func (r Run) Tone() string { return toneOf(r.Cause(), r.Flags()) }

// LastRun returns the directive's last run. It must have had one.
func (d Directive) LastRun() Run {
	return Run{RunRow: client.RunRow{Run: *d.Run}, Unread: slices.ContainsFunc(d.Inbox, func(item client.InboxItem) bool {
		return item.Open && item.Kind.IsMessage() && item.Attempt == d.Run.Attempt
	})}
}

const flaggedSuffix = " but flagged"

// flagged returns the name under which a state counts, so that no green bar has what is not ordinary.
func flagged[S ~string](state S, tone string) S {
	if tone != string(state) {
		return state + flaggedSuffix
	}
	return state
}

// Unusual counts what the page must not let pass for ordinary deliveries.
type Unusual struct{ OperatorAcks, Unconfined, OpenNetwork int64 }

// Any reports whether there is any.
func (u Unusual) Any() bool { return u != Unusual{} }

// readInbox takes the list that `irin inbox` prints. It is of the present, whatever the selection's times.
func (v *Survey) readInbox(ctx context.Context, conn client.Conn) (err error) {
	req := client.InboxRequest{Scope: client.Scope{Tenant: v.Tenant}, Page: client.Page{Limit: client.MaxPage}, Brief: true}
	v.Inbox, err = client.ListInbox.Do(ctx, conn, req)
	return err
}

// hasUnread reports whether a message from a run of the directive at seq is still in the inbox.
func hasUnread(tx *store.Tx, seq, attempt int64) bool {
	f := inbox.Filter{Directive: seq, Concerns: []client.InboxKind{client.InboxEscalate, client.InboxReview, client.InboxNotify}}
	return slices.ContainsFunc(inbox.List(tx, f, inbox.Item{}, math.MaxInt), func(id int64) bool { return inbox.Find(tx, id).Attempt == attempt })
}
