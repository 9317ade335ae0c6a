package tamper_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/fence"
)

// Writers now refuse each of these, but a released version wrote them.
func TestWhatAReleaseWroteStillVerifies(t *testing.T) {
	t.Parallel()
	dated := func(ms int64) edit {
		return func(o *order, _ *fence.Proposal) {
			o.Created, o.TTL = o.Created.Add(time.Duration(ms)*time.Millisecond), 1000*24*time.Hour
		}
	}
	for name, write := range map[string]func(*scene){
		"a directive dated before the log": func(s *scene) { s.stage(dated(-300 * day)).hold() },
		"a directive dated in the future":  func(s *scene) { s.stage(dated(300 * day)).hold() },
		"a claim after a step back past the expiry": func(s *scene) {
			s.stage().wait(3 * day).Seal(s.Directive("later"))
			s.wait(-3 * day).hold().Seal(s.ack())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			write(s)
			report := s.audit(s.bytes())
			assert.True(t, report.OK, report.Message)
		})
	}
}
