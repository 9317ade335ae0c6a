package tamper_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/internal/rules/record"
)

func TestTheSlotOfAQueueThatExpiredBeforeAStepBack(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(*scene){
		"goes to a claim that needs it": func(s *scene) { s.stage().hold(pooled) },
		"stays its own in a released chain, even once the lane is closed": func(s *scene) {
			head := s.id
			s.then(record.Config{Key: "lane.external", Value: "2"}).stage().hold(pooled)
			s.then(record.Config{Key: "lane.external", Value: "0"})
			s.id = head
			s.hold(pooled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t).then(record.Config{Key: "lane.external", Value: "1"}).stage(queued).hold(pooled)
			s.then(s.nack(0)).wait(3 * day).Seal(s.Directive("later"))
			write(s.wait(-3 * day))
			report := s.audit(s.bytes())
			assert.True(t, report.OK, report.Message)
		})
	}
}
