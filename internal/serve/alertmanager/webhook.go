// Package alertmanager turns the webhook of Prometheus's Alertmanager into alarms. Pass the body through
// [Clip], and then to [Read], which holds one alert at a time however large the group is.
//
// An alarm's ID follows from the alert's labels and the moment at which it began to fire. So a resend has the
// same ID and a new firing has another, in whatever order they come, and nothing has to be remembered.
package alertmanager

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

// Path is where irind takes the webhook.
const Path = "/v1/alertmanager"

// A group is one delivery. Members that irin has no use for are passed over, as later versions add some.
type group struct {
	Key       string `json:"groupKey"`
	Truncated uint64 `json:"truncatedAlerts"` // left out because of max_alerts
	Alerts    alerts `json:"alerts"`
}

type alert struct {
	Status       string    `json:"status"`
	Labels       pairs     `json:"labels"`
	Annotations  pairs     `json:"annotations"`
	StartsAt     time.Time `json:"startsAt"`
	GeneratorURL string    `json:"generatorURL"`
	Fingerprint  string    `json:"fingerprint"`
}

// alerts hands on each firing alert as it is decoded, and keeps none.
type alerts struct {
	take    func(*alert) error
	present bool
	since   time.Time // when the first of them began to fire
}

// Check refuses a body that is not a webhook.
func Check(r io.Reader) error {
	_, err := decode(r, func(*alert) error { return nil })
	return err
}

// Read calls raise with an alarm for each alert that is firing, and with one more if Alertmanager left some out.
func Read(r io.Reader, raise func(client.Alarm) error) error {
	var failure error
	g, err := decode(r, func(a *alert) error {
		alarm, err := a.alarm()
		if failure = err; err == nil {
			failure = raise(alarm)
		}
		return failure
	})
	if err = cmp.Or(failure, err); err != nil || g.Truncated == 0 {
		return err
	}
	return raise(g.truncation())
}

func decode(r io.Reader, take func(*alert) error) (*group, error) {
	g := &group{Alerts: alerts{take: take}}
	// Looking for repeated names would take memory for each. Invalid UTF-8 is replaced.
	err := json.UnmarshalRead(r, g, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if _, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fault.Errorf(fault.Code(fence.MalformedJSON), "the request is not valid JSON")
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return nil, refusal
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, notAWebhook("%+q has the wrong type or form", text.Clip(cmp.Or(string(wrong.JSONPointer), "/"), 80))
	}
	if err == nil && !g.Alerts.present {
		err = notAWebhook("it has no alerts")
	}
	return g, err
}

func notAWebhook(format string, args ...any) error {
	return fault.Errorf(fault.Usage, "the request is not a webhook of Alertmanager: "+format, args...).
		WithHint("Any other monitor can send its alarms to %s.", client.RaiseAlarms.Path)
}

func (list *alerts) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	list.present = true
	return each(d, '[', ']', func() error {
		var a alert
		switch err := json.UnmarshalDecode(d, &a); {
		case err != nil:
			return err
		case a.Status == "resolved":
			return nil
		case a.Status != "firing" || a.StartsAt.IsZero():
			return notAWebhook("%+q needs a startsAt, and the status firing or resolved", d.StackPointer())
		}
		if list.since.IsZero() || a.StartsAt.Before(list.since) {
			list.since = a.StartsAt
		}
		return list.take(&a)
	})
}

// pairs are labels or annotations. Those that come after the first maxPairsSize bytes are only counted.
type pairs struct {
	kept          map[string]string
	size, dropped int
}

const maxPairsSize = 256 << 10

// telling are the names that make an alarm's reason and urgency. They are always kept, and are the last to go.
var telling = []string{"alertname", "severity", "instance", "summary", "description"}

func (p *pairs) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	const perPair = 256 // which also bounds their number
	*p = pairs{kept: map[string]string{}}
	return each(d, '{', '}', func() error {
		var name, value string
		if err := json.UnmarshalDecode(d, &name); err != nil {
			return err
		}
		err := json.UnmarshalDecode(d, &value)
		// No payload holds more of a value than this, so a long one does not crowd out the others.
		value = text.Clip(value, longestValue+1)
		if p.size < maxPairsSize || slices.Contains(telling, name) {
			p.kept[name], p.size = value, p.size+len(name)+len(value)+perPair
		} else {
			p.dropped++
		}
		return err
	})
}

// each calls next for every item of the array or object that d is at. A null has none.
func each(d *jsontext.Decoder, begin, end jsontext.Kind, next func() error) error {
	token, err := d.ReadToken()
	switch {
	case err != nil || token.Kind() == 'n':
		return err
	case token.Kind() != begin:
		return errors.New("wrong type")
	}
	for d.PeekKind() != end {
		if err := next(); err != nil {
			return err
		}
	}
	_, err = d.ReadToken()
	return err
}
