package report

import (
	"context"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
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
func (r Run) Flags() []Flag { return flagsOf(&r.Run) }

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

// Tone returns the class that marks the directive's status. Only an ordinary delivery has that of acked.
func (d Directive) Tone() string {
	if flags := d.Flags(); d.Status == client.Acked && len(flags) > 0 {
		return flags[0].Tone
	}
	return string(d.Status)
}

// Tone is [Directive.Tone] for the run's cause.
func (r Run) Tone() string { return toneOf(&r.Run) }

func toneOf(run *client.Run) string {
	if run.EndCause == nil {
		return string(stillOpen)
	}
	if flags := flagsOf(run); *run.EndCause == client.CauseDelivered && len(flags) > 0 {
		return flags[0].Tone
	}
	return string(*run.EndCause)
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
