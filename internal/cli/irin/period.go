package irin

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
)

const (
	day = 24 * time.Hour
	// aboutTimes is for the help of the commands that take a period.
	aboutTimes = "A TIME is RFC 3339, a date or today or yesterday (its start, in UTC), or a time ago such as 12h or 7d."
)

// period returns the period that a command's flags name, by the store's clock.
func (s *session) period(since, until *cmdline.String) (p client.Period, err error) {
	if !since.IsSet() && !until.IsSet() {
		return p, nil
	}
	source, err := s.source()
	if err != nil {
		return p, err
	}
	now := source.Now()
	var sinceErr, untilErr error
	p.SinceMS, sinceErr = s.moment(since, now)
	p.UntilMS, untilErr = s.moment(until, now)
	if p.SinceMS != nil && p.UntilMS != nil && *p.SinceMS >= *p.UntilMS {
		return p, s.Usage("--since must be before --until")
	}
	return p, cmp.Or(sinceErr, untilErr)
}

// moment returns the Unix millisecond that a flag names, or nil if it is not given.
func (s *session) moment(flag *cmdline.String, now time.Time) (*int64, error) {
	if !flag.IsSet() {
		return nil, nil
	}
	if t, ok := parseMoment(flag.Value(), now); ok {
		return new(t.UnixMilli()), nil
	}
	return nil, s.Usage("%s is %+q, but must be like 2027-01-02T09:00:00Z, 2027-01-02, 12h or 7d", flag, flag.Value())
}

func parseMoment(value string, now time.Time) (time.Time, bool) {
	switch value {
	case "today":
		return now.Truncate(day), true
	case "yesterday":
		return now.Truncate(day).Add(-day), true
	}
	if ago, err := time.ParseDuration(value); err == nil && ago >= 0 {
		return now.Add(-ago), true
	}
	if digits, ok := strings.CutSuffix(value, "d"); ok {
		days, err := strconv.ParseUint(digits, 10, 16)
		return now.Add(-time.Duration(days) * day), err == nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, text.MinuteLayout} {
		if t, err := time.Parse(layout, value); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
