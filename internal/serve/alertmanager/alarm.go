package alertmanager

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/rules/escalation"
)

// A payload is what the council is told of an alert.
type payload struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     string            `json:"starts_at"`
	GeneratorURL string            `json:"generator_url,omitzero"`
	Shortened    bool              `json:"shortened,omitzero"` // some of it was cut, or left out
}

// The characters that a payload keeps of each value: as many as fit, between these.
const shortestValue, longestValue = 64, escalation.MaxPayload

func (a *alert) alarm() (client.Alarm, error) {
	// Alertmanager's API keeps milliseconds, and a time's zone is the sender's.
	a.StartsAt = a.StartsAt.UTC().Truncate(time.Millisecond)
	data, err := a.payload()
	return client.Alarm{ID: a.id(), Reason: a.reason(), Urgency: urgency(a.Labels.kept["severity"]), Payload: data}, err
}

// id covers the fingerprint as well as the labels, since that also stands for what was cut from them.
func (a *alert) id() string {
	parts := []string{a.Fingerprint}
	for _, name := range slices.Sorted(maps.Keys(a.Labels.kept)) {
		parts = append(parts, name, a.Labels.kept[name])
	}
	return newID(a.Labels.kept["alertname"], a.StartsAt, parts...)
}

// newID returns an ID that a model can copy, and that a shell takes as one word.
func newID(name string, since time.Time, parts ...string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' {
			return r
		}
		return -1
	}, name)
	sum := sha256.New()
	fmt.Fprint(sum, since.UnixMilli())
	for _, part := range parts {
		fmt.Fprintf(sum, " %d:%s", len(part), part)
	}
	return fmt.Sprintf("%.40s-%.8x", cmp.Or(name, "alert"), sum.Sum(nil))
}

func (a *alert) reason() string {
	word := func(p pairs, name string, most int) string { return text.Clip(strings.TrimSpace(p.kept[name]), most) }
	reason := cmp.Or(word(a.Labels, "alertname", 100), "an alert")
	if instance := word(a.Labels, "instance", 200); instance != "" {
		reason += " on " + instance
	}
	if summary := cmp.Or(word(a.Annotations, "summary", 500), word(a.Annotations, "description", 500)); summary != "" {
		return reason + ": " + summary
	}
	return reason + " is firing"
}

func urgency(severity string) string {
	switch strings.ToLower(severity) {
	case "critical", "page", "emergency", "fatal", "error", "high":
		return "high"
	case "info", "informational", "notice", "debug", "none", "low":
		return "low"
	}
	return "medium"
}

// payload cuts the longest values until the alert fits. If that is not enough, it leaves some out.
func (a *alert) payload() ([]byte, error) {
	longest, count := longestValue, max(len(a.Labels.kept), len(a.Annotations.kept))
	for {
		p := payload{StartsAt: a.StartsAt.Format(time.RFC3339Nano), Shortened: a.Labels.dropped+a.Annotations.dropped > 0}
		p.GeneratorURL = p.clip(a.GeneratorURL, longest)
		p.Labels, p.Annotations = p.take(a.Labels.kept, count, longest), p.take(a.Annotations.kept, count, longest)
		data, err := json.Marshal(p)
		switch {
		case err != nil || len(data) <= escalation.MaxPayload:
			return data, err
		case longest > shortestValue:
			longest = max(shortestValue, longest*3/4)
		default:
			count = count * 3 / 4
		}
	}
}

// take returns up to count of the pairs, the telling ones first.
func (p *payload) take(all map[string]string, count, longest int) map[string]string {
	const longestName = 200
	taken := map[string]string{}
	for _, name := range slices.Concat(telling, slices.Sorted(maps.Keys(all))) {
		if value, ok := all[name]; ok && len(taken) < count {
			taken[p.clip(name, longestName)] = p.clip(value, longest)
		}
	}
	p.Shortened = p.Shortened || len(taken) < len(all)
	return taken
}

func (p *payload) clip(value string, longest int) string {
	clipped := text.Clip(value, longest)
	p.Shortened = p.Shortened || clipped != value
	return clipped
}

// truncation is the alarm for the alerts that irin never saw, and that would otherwise be lost in silence.
func (g *group) truncation() client.Alarm {
	return client.Alarm{
		ID: newID("AlertsLeftOut", g.Alerts.since, g.Key), Urgency: "medium",
		Reason: fmt.Sprintf("Alertmanager left out %d of the alerts in the group %s, because its webhook sets max_alerts",
			g.Truncated, text.Clip(g.Key, 500)),
	}
}
