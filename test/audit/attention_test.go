package audit_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/record"
)

// binary is the evidence file that variedSite has.
var binary = record.File{SHA256: chain.Sum([]byte("\xff")), Size: 1}

// supervised seals a pool hand's delivered run. during may add records before its ack.
func (s site) supervised(name string, hand record.Hand, grant record.Grant, during func(seal func(record.Body), ref func() record.Ref)) {
	id, f := s.parseID(s.submit(name)), s.forge()
	ref := func() record.Ref { return f.Ref(id) }
	f.Seal(&record.Claim{Ref: ref(), Attempt: 1, Hand: hand, Worker: "pool", LeaseUntilMS: f.Now + 60_000})
	f.Seal(&record.Granted{Ref: ref(), Grant: grant})
	if during != nil {
		during(func(body record.Body) { f.Seal(body) }, ref)
	}
	f.Seal(&record.Ack{Ref: ref(), Account: record.Account{Report: "done"}})
}

// busySite is variedSite after a day of administration, with hands that spend, speak and are refused.
func busySite(t *testing.T) site {
	s := variedSite(t)
	s.OK("price", "set", "large-1", "--input", "1", "--output", "5")
	s.OK("price", "set", "large-1", "--input", "3", "--output", "15")
	s.OK("config", "set", "hands.daily_cap", "20")
	s.OK("config", "set", "gate.command", hostile)
	s.OK("config", "set", "gate.command", "")
	s.enroll("ci", "--role", "signer")
	s.OK("key", "revoke", "ci", "--reason", hostile)
	s.Token("worker", "--tenant", "globex", "--name", "builder")
	s.OK("token", "revoke", "builder")

	s.supervised("unconfined", record.Unconfined, record.Grant{Program: "/bin/sh", Level: record.NoSandbox, Net: true}, nil)
	s.supervised("networked", record.Networked, record.Grant{Program: "/usr/bin/curl", Level: record.Namespaces, Net: true}, nil)
	agent := record.Grant{Program: "/usr/bin/agent", Level: record.Namespaces, API: []string{"anthropic"}, Dir: "/srv/app", Workspace: true}
	s.supervised("agent", record.Confined, agent, func(seal func(record.Body), ref func() record.Ref) {
		total := record.Usage{Calls: 1, InputTokens: 100_000, OutputTokens: 2000, Cost: 330_000, AtReserve: 1}
		seal(&record.CallReserve{Ref: ref(), Model: "large-1", Input: 100_000, Output: 2000, Total: total})
		total = total.Plus(record.Usage{Calls: 1, InputTokens: 5, OutputTokens: 5, Unpriced: 1, AtReserve: 1})
		s.OK("config", "set", "hands.daily_cap", "")
		seal(&record.CallReserve{Ref: ref(), Model: "<script>", Input: 5, Output: 5, Total: total})
		refusals := []record.Refusal{{Host: "evil.example:443", Reason: hostile}}
		seal(&record.Output{Ref: ref(), Attempt: 1, Net: &record.Traffic{List: binary, Refused: 2, Refusals: refusals}})
	})
	s.forge().Seal(&record.Drop{File: binary, Reason: hostile})

	id := s.submit("the fan", "--action", "read,report,notify,escalate")
	hand := s.claim(id)
	hand.OK("hand", "escalate", "the fan has stopped "+hostile)
	hand.OK("hand", "notify", "it is 71 degrees")
	hand.OK("outbox", "ack", "--report", "stopped")
	s.OK("inbox", "done", "--kind", "notify", "--note", hostile)
	s.OK("outbox", "extend", s.submit("later"), "--attempts", "+2")
	s.OK("escalation", "add", "it is hot", "--id", "heat")
	s.OK("escalation", "cancel", "heat", "--reason", "it is summer")
	s.OK("key", "rotate")
	return s
}

func section(page, id string) string {
	_, rest, _ := strings.Cut(page, `<section id="`+id+`">`)
	content, _, _ := strings.Cut(rest, "</section>")
	return "<body>" + content
}

func TestReportOpensWithWhatNeedsAttention(t *testing.T) {
	t.Parallel()
	s := busySite(t)
	page := s.OK("report")
	assert.Equal(t, `<section id="attention">`, regexp.MustCompile(`<section[^>]*>`).FindString(page))
	assert.NotRegexp(t, "<script|<img|<i>|\u202e|\x1b|\u200b|ZgotmplZ", page)

	counts := regexp.MustCompile(`\ninbox +(.*)`).FindStringSubmatch(s.OK("status"))[1]
	assertReads(t, section(page, "attention"), "The inbox has "+counts+", as", "the fan has stopped </pre>",
		"1 operator's ack No worker", "1 unconfined run The hand", "1 run with an open network The hand")
	for _, command := range regexp.MustCompile(`(?m)^  (?:next|or) +(.*)`).FindAllStringSubmatch(s.OK("inbox"), -1) {
		assertReads(t, section(page, "attention"), command[1])
	}
	assertReads(t, section(page, "spending"), "Total $0.33 + unpriced", "2027-01-02 hands 2 102010 $0.33 + unpriced*", "<script> hands 1 10 unpriced*")
	assertReads(t, section(page, "timeline"), "Program /usr/bin/agent", "Folder /srv/app, as a private copy", "evil.example:443: </pre>")
	assertReads(t, section(page, "directives"), "Hand's notify it is 71 degrees", "Report 1 byte, SHA-256 "+binary.SHA256.String()+" The file was dropped at",
		"cleared at 2027-01-02T11:03:00Z by the test user: </pre>")
	assertReads(t, section(page, "actions"), "extended 2027-01-02 11:03:00 Check later --attempts +2 by the test user",
		`the escalation "heat" it is summer`, "from the inbox: 1 notify </pre>", "operator's ack 2027-01-02 11:00:00 Check by hand by the test user", "cancelled 2027-01-02 11:00:00 Check in vain")
	assertReads(t, section(page, "keys"), "the log key, to irin-v1-", `revoked 2027-01-02 11:03:00 the signer key "ci"`, "(builder, worker), for globex")
	assertReads(t, section(page, "settings"), "gate.command to nothing Before: </pre>", "large-1 at $3.00 in, $15.00 out", "Before: $1.00 in")
	assertReads(t, section(page, "drops"), "dropped 2027-01-02 11:03:00 1 B with the SHA-256 "+binary.SHA256.String()+" </pre>")

	// Each is marked in words, and none has the mark of a delivery.
	for job, flag := range map[string]string{
		"by hand": "operator's ack", "unconfined": "unconfined", "networked": "open network", "agent": "gateway refused", "the fan": "needs you: 1 escalate",
	} {
		assertReads(t, page, "acked Check "+job+" "+flag)
		assert.NotRegexp(t, `"mark acked">acked</span> <span class="title"><bdi>Check `+job, page)
	}
	assert.Contains(t, page, `"mark acked">acked</span> <span class="title"><bdi>Check the disk`)
	assertReads(t, section(page, "timeline"), "delivered 0s unconfined", "delivered 0s open network", "delivered 0s left a message")
	assertReads(t, section(page, "counts"), "acked but flagged 5", "acked 2", "delivered but flagged 4", "7 acked by provenance")

	assert.NotRegexp(t, "builder|globex", words(s.OK("report", "--tenant", "acme")))
	theirs := s.OK("report", "--tenant", "globex")
	assertReads(t, theirs, "The inbox is empty", "Spending None", "Operator's actions None", "Dropped files None", "builder")
	assertReads(t, s.OK("report", "--until", "2027-01-02T11:01:00Z"), "the fan has stopped", "Settings and prices None")
}

func TestReportKeepsAnUnconfinedRunInSightAndItsHistoriesShort(t *testing.T) {
	t.Parallel()
	s := newSite(t, "buried")
	s.supervised("long ago", record.Unconfined, record.Grant{Program: "/bin/old", Level: record.NoSandbox, Net: true}, nil)
	s = s.at("09:01:00")
	s.submitMany(101)
	s.OK("claim", "--limit", "101")
	var changes []record.Body
	for i := range 60 {
		changes = append(changes, &record.Config{Key: "lane." + string(directive.Lanes()[0]), Value: fmt.Sprint(i + 1)})
	}
	s.forge().Seal(changes...)
	page := s.OK("report")
	assertReads(t, section(page, "timeline"), "And the newest 1 of the earlier runs", "Program /bin/old")
	assertReads(t, section(page, "settings"), "Only the newest 50 of 60", " to 60 Before: 59", " to 11 ")
	assert.NotContains(t, words(page), " to 10 ")
}

func TestReportSaysThatALogWasSucceeded(t *testing.T) {
	t.Parallel()
	s := newSite(t, "succeeded", "--origin", "ops")
	s.OK("config", "set", "hands.daily_cap", "20")
	s.OK("chain", "succeed")
	assertReads(t, s.OK("report"), "Follows ops, it says", "hands.daily_cap to 20 carried over from the previous log")
	closed := s.Finish(s.Program("sh", "-c", `irin report --dir "$IRIN_DIR"/archive/*`))
	assertReads(t, closed.Stdout, "Closed at 2027-01-02T09:00:00Z; the next log is")
}
