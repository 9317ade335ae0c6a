package irin

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/engine/successor"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/verify"
)

var succeedCommand = &command{
	Use:     "succeed",
	Summary: "close the log, move it to the store's archive, and start the next",
	About: `The log must have no unfinished work. The next one carries on its keys, tokens, settings, prices,
documents, sentinels and the day's spending, and has a new ID. Servers and pools need no restart.
The closed log's folder can be read with --dir, moved away or deleted, and never written again.`,
	Example: `irin chain succeed
irin chain verify --predecessor ~/.local/state/irin/archive`,
	Run: standalone(runSucceed),
}

func runSucceed(s *session) error {
	dir, err := s.ownDir()
	if err != nil {
		return err
	}
	if store.IsMirror(dir) {
		return fault.Errorf(fault.Usage, "a log in PostgreSQL cannot be succeeded in place, and %s is a mirror of one", dir).
			WithHint("Stop its servers, make an up-to-date mirror a store, succeed that, and import it. docs/succession.md has the steps.")
	}
	if err := s.connect(); err != nil {
		return err
	}
	result, err := service.New(s.store).Succeed(s.Ctx)
	if err != nil {
		return err
	}
	return s.show(result, func(f *text.Fields) { describeSuccession(f, &result) })
}

func describeSuccession(f *text.Fields, r *successor.Result) {
	f.Add("closed", "%s, after %s", r.Closed.Origin, text.Count(r.Closed.Records, "record"))
	f.Add("archive", "%s", r.Archive)
	f.Add("log", "%s", r.Next.ID)
	f.Add("origin", "%s", r.Next.Origin)
	if r.Expired > 0 {
		f.Add("left behind", "%s, which can no longer be extended", text.Count(r.Expired, "expired directive"))
	}
	if r.Disarmed {
		f.Add("disarmed", "an arm ends with its log, so run `irin arm` and start `irin dispatch` again")
	}
}

func describeLineage(f *text.Fields, summary client.Summary) {
	if p := summary.Predecessor; p != nil {
		f.Add("follows", "%s", p.Origin)
	}
	if summary.Closed {
		f.Add("closed", "it can only be read")
	}
}

var predecessorFlag = &cmdline.Strings{
	Name: "predecessor", Usage: "also audit the link from the closed log at `PATH`, or from all in an archive; oldest first",
}

// predecessors opens the chains that --predecessor names. They never change, and so need no lock.
func predecessors() (chains []io.Reader, _ error) {
	for _, path := range predecessorFlag.Value() {
		files, err := chainsAt(path)
		if err != nil {
			return nil, err
		}
		for _, name := range files {
			file, err := os.Open(name)
			if err != nil {
				return nil, err
			}
			chains = append(chains, file)
		}
	}
	return chains, nil
}

// chainsAt returns the chain files of a path that is one, or a log's folder, or a folder of those.
func chainsAt(path string) (files []string, _ error) {
	has := func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, chain.ChainFile))
		return err == nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	if has(path) {
		return []string{filepath.Join(path, chain.ChainFile)}, nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if dir := filepath.Join(path, entry.Name()); has(dir) {
			files = append(files, filepath.Join(dir, chain.ChainFile))
		}
	}
	if err == nil && len(files) == 0 {
		err = fault.Errorf(fault.Usage, "there is no closed log in %s", path).
			WithHint("--predecessor takes a chain file, a closed log's folder, or a store's %s/.", store.ArchiveDir)
	}
	return files, err
}

func describeLinks(f *text.Fields, r *verify.Report) {
	switch p := r.Predecessor; {
	case p == nil:
	case p.Report == nil:
		f.Add("follows", "%s, it says; --predecessor checks that", p.Origin)
	default:
		f.Add("follows", "%s, which has %s; the link holds", p.Origin, text.Count(p.Records, "record"))
	}
	if r.Closed != nil {
		f.Add("closed", "at %s; the next log is %s", text.Time(r.Closed.AtMS), r.Closed.Next)
	}
}

// earlierWarnings returns the warnings of the predecessors that were audited.
func earlierWarnings(r *verify.Report) (all []string) {
	for p := r.Predecessor; p != nil && p.Report != nil; p = p.Report.Predecessor {
		alone := *p.Report
		alone.Predecessor, alone.Test = nil, false
		for _, warning := range warnings(&alone) {
			all = append(all, fmt.Sprintf("in %s, %s", p.Origin, warning))
		}
	}
	return all
}
