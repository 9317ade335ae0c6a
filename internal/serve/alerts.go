package serve

import (
	"io"
	"net/http"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/serve/admission"
	"github.com/irin/irin/internal/serve/alertmanager"
)

const (
	maxWebhookBody = 512 << 20
	// A group is written in steps of at most so many alarms and bytes, so that it holds the lock only briefly.
	stepAlarms, stepBytes = 250, 1 << 20
)

// serveAlertmanager escalates a group's alerts. If it fails half-way, the repeat adds the rest.
func (c *call) serveAlertmanager() error {
	req := client.RaiseRequest{Scope: client.Scope{Tenant: c.r.URL.Query().Get("tenant")}}
	body := admission.Spool{Ticket: c.ticket, Refusable: true}
	defer body.Discard()
	if err := req.LimitTo(c.token); err != nil {
		return err
	}
	if err := c.receiveWebhook(&body); err != nil {
		return err
	}
	if err := alertmanager.Check(body.Reader()); err != nil {
		return err
	}
	var total client.Raised
	size := 0
	step := func() error {
		raised, err := client.RaiseAlarms.Do(c.r.Context(), c.service, req)
		total.New, total.Known = total.New+raised.New, total.Known+raised.Known
		req.Alarms, size = nil, 0
		return err
	}
	err := alertmanager.Read(body.Reader(), func(alarm client.Alarm) error {
		req.Alarms, size = append(req.Alarms, alarm), size+len(alarm.Payload)+len(alarm.Reason)
		if len(req.Alarms) < stepAlarms && size < stepBytes {
			return nil
		}
		return step()
	})
	if err == nil {
		err = step()
	}
	if err != nil {
		return err
	}
	return c.reply(total)
}

// receiveWebhook spools the body, and then waits for the memory of one step.
func (c *call) receiveWebhook(body *admission.Spool) error {
	if c.r.ContentLength > maxWebhookBody {
		return bodyError(&http.MaxBytesError{Limit: maxWebhookBody})
	}
	if _, err := io.CopyBuffer(alertmanager.Clip(body), c.body(maxWebhookBody), make([]byte, 8<<10)); err != nil {
		return err
	}
	return c.ticket.ReserveBody(c.r.Context(), min(body.Size(), stepBytes))
}
