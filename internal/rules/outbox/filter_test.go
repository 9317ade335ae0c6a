package outbox_test

import (
	"testing"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit/ruletest"
)

func about(subject string) ruletest.Edit {
	return func(_ *directive.Order, p *fence.Proposal) { p.Scope.Subject = subject }
}

func search(f record.Filter) outbox.Search {
	return outbox.Search{Tenant: "acme", Topic: directive.DefaultTopic, Filter: f}
}

func TestWhichSubjectsAreWithinAFolder(t *testing.T) {
	for subject, want := range map[string]bool{
		"/src/app": true, "/src/app/": true, "/src/app/main.go": true, "//src/./app": true, "/etc/../src/app": true,
		"/src/apple": false, "/src": false, "/": false, "/src/app/../../etc": false, "/SRC/app": false,
		"host-3": true, "src/other": true, "https://example.com/x": true,
	} {
		s := ruletest.New(t).Stage(about(subject))
		for _, dir := range []string{"/src/app", "/src/app/"} {
			s.Equal(want, len(outbox.NextForPool(s, search(record.Filter{Within: []string{dir}}), directive.Lanes(), s.Now)) == 1, subject)
		}
		s.Len(outbox.NextForPool(s, search(record.Filter{Within: []string{"/"}}), directive.Lanes(), s.Now), 1, subject)
	}
}

func TestAQueuesNextStepIsPassedOverToo(t *testing.T) {
	inQueue := ruletest.Terms(func(t *directive.Terms) { t.Queue = "q" })
	ours, theirs := search(record.Filter{Within: []string{"/ours"}}), search(record.Filter{Within: []string{"/theirs"}})
	s := ruletest.New(t).Stage(inQueue, about("/ours"))
	first := s.ID
	second := s.Stage(inQueue, about("/theirs")).Seq
	s.ID = first
	s.Hold(ruletest.Pooled)
	s.False(outbox.HasUpcoming(s, ours, directive.External, s.Now, s.Now))
	s.True(outbox.HasUpcoming(s, theirs, directive.External, s.Now, s.Now))
	s.Then(s.Ack())
	s.Empty(outbox.NextForPool(s, ours, directive.Lanes(), s.Now))
	s.Equal([]int64{second}, outbox.NextForPool(s, theirs, directive.Lanes(), s.Now))
}
