package main

import (
	"io"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var artifactCommand = &command{
	Name:    "artifact",
	Args:    "ID NAME",
	Summary: "print an artifact, checked against its hash",
	Example: "irin runs artifact 3f9c findings.csv > findings.csv",
	Flags:   []flag{attemptFlag},
	Run: connected(func(s *session) error {
		run, err := s.run()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(run.Artifacts, func(a record.Artifact) bool { return a.Name == s.Arg(1) })
		if i < 0 {
			return fault.Errorf(fault.NotFound, "attempt %d has no artifact %+.80q", run.Attempt, s.Arg(1)).
				WithHint("`irin runs show ID` lists them.")
		}
		return s.printEvidence(run.ID.String(), run.Artifacts[i].File, 0)
	}),
}

func (s *session) printEvidence(id string, file record.File, from int64) error {
	content, err := client.GetEvidence.Do(s.Ctx, s.ops, client.Download{
		Target: client.Target{Scope: s.scope(), ID: id}, Handle: s.shownHandle(id), File: file,
	})
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.CopyN(io.Discard, content, min(from, file.Size)); err != nil {
		return err
	}
	return s.raw(content)
}
