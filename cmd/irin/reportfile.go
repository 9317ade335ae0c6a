package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/report"
)

// checkOutput refuses to put the page in the place of anything that an audit rests on.
func (s *session) checkOutput() error {
	path := s.String("output")
	if path == "-" {
		if s.On("json") {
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
	inputs := slices.Concat(s.Strings("chain"), s.Strings("key"), s.Strings("checkpoint"))
	if slices.ContainsFunc(inputs, func(input string) bool { return sameFile(input, path) }) {
		return refuse("the audit reads that file")
	}
	// Split does not clean the path, so ".." after a symbolic link means what it does to the kernel.
	folder, _ := filepath.Split(path)
	if _, err := os.Stat(folder + "."); err != nil {
		return err
	}
	own, _ := s.dir()
	for folder += "."; ; folder += "/.." {
		if sameFile(folder, own) || exists(folder+"/"+chain.ChainFile) && exists(folder+"/keys/log.pem") {
			return refuse("it is inside a store")
		}
		if !exists(folder+"/..") || sameFile(folder, folder+"/..") {
			return nil
		}
	}
}

func exists(path string) bool { return sameFile(path, path) }

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (s *session) writePage(page *report.Page) error {
	var html bytes.Buffer
	if err := page.Write(&html); err != nil {
		return err
	}
	path := s.String("output")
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
	}
	return s.say(struct {
		File string `json:"file"`
		*audit.Report
	}{path, page.Verdict}, "wrote %s: the chain %s", path, outcome)
}
