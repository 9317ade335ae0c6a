package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/rules/record"
)

// artifacts counts what a hand attaches, and holds what it attaches once it is being stopped. By then the store
// may have ended the run, and a grace is too short to wait for a disk. So those go with the closing request.
type artifacts struct {
	count int
	late  []lateArtifact
}

type lateArtifact struct {
	name  string
	file  *os.File
	start int64 // of its content
}

// attach serves a call that has a file, which is open at the start of its content.
func (u *run) attach(ctx context.Context, call Call, file *os.File) (answer Answer, err error) {
	most := record.MaxArtifacts
	if u.Workspace {
		most-- // One is the patch.
	}
	switch s := u.snapshot(); {
	case u.Workspace && call.File == workspace.PatchName:
		return answer, fault.Errorf(fault.Conflict, "%s is the name of the patch that irin makes of the workspace", call.File).
			WithHint("Give the file another name with --name.")
	case u.artifacts.count == most:
		return answer, fault.Errorf(fault.TooLarge, "a run may record %d artifacts", most)
	case s.stopping || s.overBudget || s.lease.Ended != nil:
		answer.Entry, err = &s.lease.Entry, u.setAside(call.File, file)
	default:
		answer, err = u.call(ctx, call, u.withoutSecrets(file))
	}
	if err == nil {
		u.artifacts.count++
	}
	return answer, err
}

func (u *run) withoutSecrets(content io.Reader) io.Reader {
	return u.Secrets.Refusing(content, func(name string) error { return holdsSecret("the artifact", name) })
}

// setAside keeps a file open, and so keeps its content once the sandbox is removed.
func (u *run) setAside(name string, file *os.File) error {
	if !u.order.Allows(fence.Report) {
		return fault.Errorf(fault.DisallowedVerb, "disallowed verb: directive %s does not grant %q", u.order.ID, fence.Report)
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err = cmp.Or(err, record.CheckArtifactName(name)); err != nil {
		return err
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	u.artifacts.late = append(u.artifacts.late, lateArtifact{name, os.NewFile(uintptr(fd), name), start})
	return nil
}

// uploadArtifacts puts in evidence the patch and the late artifacts. A late one that is refused is left out.
func (u *run) uploadArtifacts(window context.Context) (uploaded []record.Artifact, err error) {
	upload := func(name string, content func() io.Reader) error {
		artifact, err := client.Retry(window, func(ctx context.Context) (record.Artifact, error) { return u.hand.Upload(ctx, name, content()) })
		if err == nil {
			uploaded = append(slices.DeleteFunc(uploaded, func(a record.Artifact) bool { return a.Name == name }), artifact)
		}
		return err
	}
	if patch := u.result.patch; patch != nil {
		if err := upload(workspace.PatchName, func() io.Reader { return bytes.NewReader(patch.Data) }); err != nil {
			return nil, err
		}
	}
	for _, late := range u.artifacts.late {
		content := func() io.Reader {
			return u.withoutSecrets(io.NewSectionReader(late.file, late.start, record.MaxEvidence+1))
		}
		if err := upload(late.name, content); err != nil {
			u.tell("%+q was not attached: %v", late.name, err)
		}
	}
	return uploaded, nil
}

func (a *artifacts) close() {
	for _, late := range a.late {
		_ = late.file.Close()
	}
}
