package audit_test

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// hostile is text that would run, fetch, hide or reorder something if it were not kept as text.
const hostile = `</pre></title>"'><script>alert(1)</script><img src=/fetched>` + "\u202e\x1b[2J\u200b"

// variedSite has hostile text in every place that takes text, and runs that end in every way.
func variedSite(t *testing.T) site {
	s := newSite(t, "report", "--origin", "<b>log</b>")
	id := s.submit(hostile, "--subject", hostile, "--rationale", hostile, "--stop-condition", hostile,
		"--return-expectation", hostile+strings.Repeat("W", 3000), "--max-attempts", "9", "--budget", "5")
	s.claim(id, "--worker", hostile).at("09:00:20").OK("outbox", "nack", "--reason", hostile)
	for i, cause := range []record.Cause{record.Exited, record.Interrupted, record.Silence, record.Budget} {
		s.at(fmt.Sprintf("09:0%d:00", i+1)).claim(id)
		f := s.forge()
		stop := &record.Stop{Ref: f.Ref(s.parseID(id)), Cause: cause, Reason: hostile}
		if f.Now += 30_000; cause == record.Budget {
			stop.Spent = 6
		}
		f.Seal(stop)
	}

	s = s.at("10:00:00")
	refused := s.claimed("the gate", "--max-attempts", "1")
	s.claim(s.submit("a file")).OK("outbox", "ack", "--report-file", s.save("binary", "\xff"))
	f, file := s.forge(), record.File{SHA256: chain.Sum([]byte("\xff")), Size: 1}
	f.Seal(&record.Stop{
		Ref: f.Ref(s.parseID(refused)), Cause: record.GateRefused, Reason: "the gate refused",
		Account: &record.Account{Report: hostile, Artifacts: []record.Artifact{{Name: "<i>\u202efdp.exe", File: file}}},
		Gate:    &record.Verdict{Command: hostile, Ending: hostile, Output: hostile},
	})
	s.claim(s.submit("the disk")).at("10:02:00").OK("outbox", "ack", "--report", "61%\nof it", "--worker-key", s.Path("keys", "worker.pem"))

	s = s.at("11:00:00")
	s.claimed("slowly", "--ceiling", "1m")
	s.OK("outbox", "cancel", s.claimed("in vain"))
	s.OK("outbox", "ack", "--operator", s.claimed("by hand"))
	s.claimed("the mail", "--tenant", "globex")
	s.OK("submit", "--dismiss", "--rationale", "A false alarm.")
	return s.at("11:03:00")
}

func (s site) claimed(name string, flags ...string) string {
	id := s.submit(name, flags...)
	s.claim(id)
	return id
}

// words returns what a reader of the page reads.
func words(page string) string {
	_, body, _ := strings.Cut(page, "<body>")
	return strings.Join(strings.Fields(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " "))), " ")
}

func assertReads(t *testing.T, page string, phrases ...string) {
	t.Helper()
	text := words(page)
	for _, phrase := range phrases {
		assert.Contains(t, text, phrase)
	}
}

func TestReportShowsWhatTheChainHolds(t *testing.T) {
	t.Parallel()
	s := variedSite(t)
	page := s.OK("report")
	assertReads(t, page,
		"irin audit of <b>log</b> The chain verifies", "Signed is not done", "Warning: this is a test store",
		"9 directives by status returned 3 acked 2 acked but flagged 1 cancelled 1 claimed 1 dismissed 1",
		"12 runs by end cause delivered 2 budget 1 cancelled 1 ceiling 1 exited 1 gate_refused 1 interrupted 1 nacked 1 open 1 operator_ack 1 silence 1",
		"3 acked by provenance opaque_handle_only 1 unavailable 1 verified_exact 1",
		"acme 8 3 3 11 globex 1 0 0 1",
		"Check the disk 2027-01-02 10:00:00, attempt 1 delivered 2m", `by the test user, calling itself "tester"`,
		"2027-01-02T11:00:00Z acked as operator by the test user",
		"verified_exact : an enrolled worker key signed this account, for this run Report 61% of it",
		"Report 1 byte in evidence, SHA-256 "+chain.Sum([]byte("\xff")).String(),
		"Gate refused </pre>", "Work so far </pre>", "Still owed </pre>", `Artifacts (1) <i>\u202efdp.exe`,
		`<script>alert(1)</script><img src=/fetched>\u202e\x1b[2J\u200b`, "WWW...",
	)
	assert.NotRegexp(t, "<script|<img|<i>|<b>log|\u202e|\x1b|\u200b|W{1000}W{1000}|ZgotmplZ", page)
	assert.Contains(t, page, `<line x1="48.78%" x2="50.41%"`, "the disk's run is minutes 60 to 62 of 123")

	for flags, want := range map[string][]string{
		"--tenant globex":                             {"Tenant globex,", "1 directive by", "1 run by"},
		"--tenant nobody":                             {"0 directives by", "Runs None. Directives None."},
		"--since 2027-01-02T11:00:00+01:00":           {"from 2027-01-02 10:00:00", "8 directives by", "7 runs by"},
		"--until 2027-01-02T10:00:00Z":                {"before 2027-01-02 10:00:00", "1 directive by", "5 runs by"},
		"--since 2027-01-02T09:02:00Z --until 2h":     {"0 directives by", "1 run by", "attempt 3"},
		"--since 3m":                                  {"5 directives by", "4 runs by"},
		"--since 2027-01-03":                          {"0 directives by"},
		"--since 1970-01-01 --until 2027-01-03":       {"9 directives by"},
		"--chain " + s.chainFile() + " --key log.pub": {"9 directives by", "Not checked the evidence files"},
	} {
		assertReads(t, s.OK(append([]string{"report"}, strings.Fields(flags)...)...), want...)
	}
	assert.NotContains(t, s.OK("report", "--tenant", "acme"), "the mail")
	assertReads(t, s.OK("report", "--checkpoint", s.checkpoint("kept")), "are as a checkpoint signed them")

	s.OK("config", "set", "canary_tenant", "acme")
	assertReads(t, s.OK("report"), "other tenants are left out (1 with directives). 8 directives by")
	s.fails(s.Run("report", "--tenant", "globex"), 3, "single_tenant_violation")
}

func TestReportCountsAllAndDetailsTheNewest(t *testing.T) {
	t.Parallel()
	s := newSite(t, "bounded")
	s.submitMany(450)
	for range 2 {
		s.OK("claim", "--limit", "200")
	}
	f := s.forge()
	f.Now += 1000
	var others []record.Body
	for i := range 52 {
		others = append(others, f.Directive("newer", func(o *directive.Order, p *fence.Proposal) {
			o.Tenant = fmt.Sprint("t", i)
			p.Scope.Tenant = o.Tenant
		}))
	}
	f.Seal(others...)
	page := s.at("09:01:00").OK("report")
	assertReads(t, page,
		"502 directives by status claimed 400 staged 102", "400 runs by end cause open 400", "And 3 more",
		"Only the newest 100 of 400 are drawn", "Only the newest 200 of 502 are shown", "Job Check 302 ", "staged Look at the disk. t51,",
	)
	assert.NotContains(t, words(page), "Job Check 301 ")
	assert.Equal(t, 200, strings.Count(page, `<details class="card directive">`))
	assert.Equal(t, 98, strings.Count(page, `<a href="#d-`), "runs link only to directives that are shown")
}

func TestReportNeverReadsOrChangesTheStoresIndex(t *testing.T) {
	t.Parallel()
	s := newSite(t, "index")
	s.submitMany(30)
	want := s.OK("report")
	s.write(s.Path("index.db"), "not an index")
	assert.Equal(t, want, s.OK("report"))
	assert.Equal(t, "not an index", s.read(s.Path("index.db")))
}

func TestReportOfABadChainIsTheVerdictAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, "bad")
	s.submit("the secret")
	s.submit("the disk")
	kept := s.checkpoint("kept")
	for cause, spoil := range map[string]func(site){
		"bad_chain: line 6": func(s site) { s.editChain("the disk", "the desk") },
		"chain_shorter":     func(s site) { s.cutTo(5) },
		"its chain is gone": func(s site) { require.NoError(t, os.Remove(s.chainFile())) },
	} {
		s.OK("report", "-o", "page.html")
		bad := s.clone(t)
		spoil(bad)
		s.fails(bad.Run("report", "-o", "page.html", "--checkpoint", kept), 6, cause)
		page := s.read(filepath.Join(s.Work, "page.html"))
		assertReads(t, page, "The chain does not verify", cause)
		assert.NotRegexp(t, "secret|Counts|verifies", words(page))
	}
}

func TestReportFileIsPrivateAndReplacesNothingThatMatters(t *testing.T) {
	t.Parallel()
	s, other := newSite(t, "output"), testkit.NewStore(t)
	page := filepath.Join(s.Work, "page.html")
	require.NoError(t, os.Link(s.chainFile(), page))
	require.NoError(t, os.Chmod(page, 0o644))
	s.OK("report", "-o", page)
	info, err := os.Stat(page)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode())

	require.NoError(t, os.Symlink(s.Path("keys"), filepath.Join(s.Work, "folder")))
	require.NoError(t, os.Symlink(s.chainFile(), filepath.Join(s.Work, "link")))
	s.save("copy.jsonl", s.read(s.chainFile()))
	s.checkpoint("kept")
	for why, outputs := range map[string][]string{
		"inside a store":     {s.chainFile(), s.Path("new.html"), other.Path("head"), "folder/log.pem", "folder/../head"},
		"not a regular file": {"link", "."},
		"reads that file":    {"copy.jsonl", "./log.pub", "kept"},
	} {
		for _, output := range outputs {
			s.fails(s.Run("report", "-o", output, "--chain", "copy.jsonl", "--key", "log.pub", "--checkpoint", "kept"), 2, why)
		}
	}
	s.OK("chain", "verify")
}
