package irin

import (
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/rules/record"
)

// What commands say about the patch that comes back from a workspace.

func findArtifact(artifacts []record.Artifact, name string) *record.Artifact {
	if i := slices.IndexFunc(artifacts, func(a record.Artifact) bool { return a.Name == name }); i >= 0 {
		return &artifacts[i]
	}
	return nil
}

func delivered(run *client.Run) bool { return run.EndCause != nil && *run.EndCause == record.Delivered }

// deliveredPatch returns nil unless a directive's work was accepted with a patch.
func deliveredPatch(row *client.Row) *record.Artifact {
	if row.Run == nil || !delivered(row.Run) {
		return nil
	}
	return findArtifact(row.Run.Artifacts, workspace.PatchName)
}

func patchCell(row *client.Row) string {
	switch patch := deliveredPatch(row); {
	case patch == nil:
		return ""
	case patch.Size == 0:
		return "empty"
	default:
		return text.Size(patch.Size)
	}
}

// patchAdvice says how to take a directive's accepted changes, if it has a patch.
func patchAdvice(row *client.Row) string {
	switch patch := deliveredPatch(row); {
	case patch == nil:
		return ""
	case patch.Size == 0:
		return "the run changed no file"
	default:
		return "`" + forThisStore("irin runs artifact "+shortID(row.ID)+" "+workspace.PatchName) + "` prints the changes, for `git apply`"
	}
}

// warnOfPatch says what a pipe into `git apply` would hide.
func (s *session) warnOfPatch(run *client.Run, patch *record.Artifact) {
	switch {
	case patch.Size == 0:
		s.Notef("the patch is empty: attempt %d changed no file", run.Attempt)
	case run.Check != nil && !run.Check.Passed:
		s.Notef("this patch failed its check, so attempt %d was not delivered", run.Attempt)
	case !delivered(run):
		s.Notef("this patch is only the work so far: attempt %d was not delivered", run.Attempt)
	}
}
