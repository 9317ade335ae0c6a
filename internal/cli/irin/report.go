package irin

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/realpath"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/report"
	"github.com/irin/irin/verify"
)

var (
	outputFlag = &cmdline.String{Name: "output", Short: "o", Default: "-", Usage: "write the page to `FILE`, which only you can read; - is stdout"}
	sinceFlag  = &cmdline.String{Name: "since", Usage: "only directives appended, and runs claimed, at `TIME` or later"}
	untilFlag  = &cmdline.String{Name: "until", Usage: "only those before `TIME`"}
)

var reportCommand = &command{
	Use:     "report [FILE|BUNDLE]",
	Summary: "audit the chain, and summarise it as one HTML page",
	About: `The page shows only what the audit checked. It opens with the inbox, counts everything in the time
range, and details the newest. It covers every tenant unless one is named. If the chain does not verify,
the page says only that and the exit status is 6.
` + aboutTimes,
	Example: `irin report -o report.html --since 24h
irin report for-audit -o report.html --key log.pub --checkpoint kept.checkpoint`,
	Flags: []flag{outputFlag, sinceFlag, untilFlag, checkpointFlag, backend.PolicyFlag, maxAgeFlag},
	Hints: auditHints,
	Run:   standalone(runReport),
}

func runReport(s *session) error {
	// A mistake on the line should not cost a whole audit.
	if _, err := s.selection(time.Now()); err != nil {
		return err
	}
	if err := s.checkOutput(); err != nil {
		return err
	}
	tables := index.Scratch(true).WithoutSearch()
	defer tables.Close()
	verdict, failure := s.audit(&audit.Audit{Tables: tables})
	if verdict == nil {
		return failure
	}
	page := &report.Page{Verdict: verdict, Warnings: warnings(verdict)}
	if verdict.OK {
		describeLinks(&page.Links, verdict)
		describeWitnessed(&page.Witnessed, verdict.Witnessed)
		var err error
		if page.Survey, err = s.survey(tables, verdict.Tip); err != nil {
			return err
		}
	}
	return cmp.Or(s.writePage(page), failure)
}

// survey reads the tables that the audit left, and never the store's index.
func (s *session) survey(tables *index.Index, tip chain.Tip) (*report.Survey, error) {
	content := io.ReaderAt(s.fetched)
	if path := s.auditedPath(); path != "" || !s.remote() {
		if dir, err := s.dir(); err == nil && path == "" {
			path = filepath.Join(dir, chain.ChainFile)
		}
		var err error
		if content, err = s.chainAt(path); err != nil {
			return nil, err
		}
	}
	audited, err := s.openAudited(content, tables, tip)
	if err != nil {
		return nil, err
	}
	selection, err := s.selection(audited.Now())
	if err != nil {
		return nil, err
	}
	if since, until := selection.SinceMS, selection.UntilMS; since != nil && until != nil && *since >= *until {
		return nil, s.Usage("--since must be before --until")
	}
	return report.Take(s.Ctx, audited, selection)
}

func (s *session) selection(now time.Time) (report.Selection, error) {
	since, sinceErr := s.moment(sinceFlag, now)
	until, untilErr := s.moment(untilFlag, now)
	return report.Selection{Tenant: backend.TenantFlag.Value(), SinceMS: since, UntilMS: until}, cmp.Or(sinceErr, untilErr)
}

// checkOutput refuses to put the page in the place of anything that an audit rests on.
func (s *session) checkOutput() error {
	path := outputFlag.Value()
	if path == "-" {
		if s.WantsJSON() {
			return s.Usage("the page is not JSON, so --json needs -o FILE")
		}
		return nil
	}
	refuse := func(why string) error {
		return fault.Errorf(fault.Usage, "the page cannot go to %s: %s", path, why).WithHint("Give another -o, or none for stdout.")
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return refuse("it is not a regular file")
	}
	inputs := slices.Concat([]string{s.auditedPath(), backend.PolicyFlag.Value()}, backend.KeyFlag.Value(), checkpointFlag.Value())
	if slices.ContainsFunc(inputs, func(input string) bool { return realpath.Same(input, path) }) {
		return refuse("the audit reads that file")
	}
	// Split does not clean the path, so ".." after a symbolic link means what it does to the kernel.
	folder, _ := filepath.Split(path)
	if _, err := os.Stat(folder + "."); err != nil {
		return err
	}
	own, _ := s.dir()
	for above := range realpath.Upward(path) {
		if realpath.Same(above, own) || exists(above+"/"+chain.ChainFile) && exists(above+"/keys/log.pem") {
			return refuse("it is inside a store")
		}
		if realpath.Same(above, s.auditedPath()) {
			return refuse("it is inside the bundle")
		}
	}
	return nil
}

func exists(path string) bool { return realpath.Same(path, path) }

func (s *session) writePage(page *report.Page) error {
	var html bytes.Buffer
	if err := page.Write(&html); err != nil {
		return err
	}
	path := outputFlag.Value()
	if path == "-" {
		_, err := html.WriteTo(s.Out)
		return err
	}
	if err := durable.Copy(path, &html, 0o600); err != nil {
		return err
	}
	outcome := "verifies"
	if !page.Verdict.OK {
		outcome = "does not verify"
	} else if w := page.Verdict.Witnessed; w != nil && w.Unwitnessed > 0 {
		outcome += ", but no quorum has cosigned " + lineRange(w.Records+1, w.Records+w.Unwitnessed)
	}
	if !s.WantsJSON() {
		for _, warning := range page.Warnings {
			s.Notef("%s", warning)
		}
	}
	return s.say(struct {
		File string `json:"file"`
		*verify.Report
	}{path, page.Verdict}, "wrote %s: the chain %s", path, outcome)
}
