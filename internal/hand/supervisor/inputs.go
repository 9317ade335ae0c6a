package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/rules/record"
)

// inputs is the work that came before a run, which is laid out in the folder $IRIN_INPUTS:
//
//	steps/NNN     an earlier step of its queue
//	previous      a link to the last of those
//	attempts/N    an earlier attempt at its own directive
//
// Each has the file ending, and any of report, check, gate and artifacts/NAME. The file dropped says
// which of those the operator has dropped, when and why.
type inputs struct {
	client.Inputs
	dir     string
	verdict string // the end of what refused the last attempt
	room    int64
	leftOut []string
	dropped int // files
}

func stepFolder(step client.Result) string { return fmt.Sprintf("steps/%03d", step.Number) }

func (u *run) fetchInputs(ctx context.Context) (err error) {
	u.inputs = inputs{}
	in := &u.inputs
	if in.dir, err = u.box.Inputs(); err != nil || u.order.Terms.Queue == "" && u.claimed.Row.Attempts == 1 {
		return err
	}
	in.Inputs, err = client.Retry(ctx, func(ctx context.Context) (client.Inputs, error) {
		return client.ListInputs.Do(ctx, u.Service, client.InputsRequest{Hold: u.hand.Hold})
	})
	if err != nil {
		return err
	}
	// Earlier hands chose these sizes. If they could fill the disk, one directive could stop every pool.
	in.room = u.box.SpareDisk()
	for i, attempt := range slices.Backward(in.Attempts) {
		folder := fmt.Sprint("attempts/", attempt.Number)
		if err := u.fetchResult(ctx, folder, attempt, 0); err != nil {
			return err
		}
		if i == len(in.Attempts)-1 && attempt.EndCause == record.GateRefused {
			in.verdict = cmp.Or(endOfFile(filepath.Join(in.dir, folder, "gate")), endOfFile(filepath.Join(in.dir, folder, "check")))
		}
	}
	for _, step := range slices.Backward(in.Steps) {
		if err := u.fetchResult(ctx, stepFolder(step), step, step.Number); err != nil {
			return err
		}
	}
	if len(in.leftOut) > 0 {
		u.tell("$IRIN_INPUTS has no room for %s, such as %+q", text.Count(len(in.leftOut), "file"), in.leftOut[0])
	}
	if in.dropped > 0 {
		u.tell("$IRIN_INPUTS lacks %s that the operator dropped", text.Count(in.dropped, "file"))
	}
	if len(in.Steps) == 0 {
		return nil
	}
	return os.Symlink(stepFolder(in.Steps[len(in.Steps)-1]), filepath.Join(in.dir, "previous"))
}

// fetchResult fills the folder of one step, or with step 0 of one attempt.
func (u *run) fetchResult(ctx context.Context, folder string, r client.Result, step int64) error {
	type input struct {
		name, text string
		file       *record.File // in place of text
	}
	ending := cmp.Or(string(r.EndCause), string(r.Status))
	if step != 0 {
		ending = string(r.Status)
	} else if r.Reason != "" {
		ending += ": " + r.Reason
	}
	list := []input{{name: "ending", text: ending + "\n"}}
	if r.Check != nil {
		list = append(list, input{"check", r.Check.Output, r.Check.OutputFile})
	}
	if r.Gate != nil {
		list = append(list, input{"gate", r.Gate.Output, r.Gate.OutputFile})
	}
	if r.Account != nil {
		list = append(list, input{"report", r.Account.Report, r.Account.ReportFile})
		for _, artifact := range r.Account.Artifacts {
			// A server is not trusted to name a file on this machine.
			if err := record.CheckArtifactName(artifact.Name); err != nil {
				return err
			}
			list = append(list, input{name: "artifacts/" + artifact.Name, file: &artifact.File})
		}
	}
	var dropped []byte
	for _, in := range list {
		name, content := filepath.Join(folder, in.name), []byte(in.text)
		if in.file != nil && in.file.Size > u.inputs.room {
			u.inputs.leftOut = append(u.inputs.leftOut, name)
			continue
		}
		path := filepath.Join(u.inputs.dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil && in.file != nil {
			content, err = u.download(ctx, *in.file, step)
		}
		if fault.Is(err, fault.Dropped) {
			dropped = fmt.Appendf(dropped, "%s\n", text.Line(in.name+": "+err.Error()))
			u.inputs.dropped++
			continue
		}
		if err == nil {
			err = os.WriteFile(path, content, 0o600)
		}
		if err != nil {
			return fmt.Errorf("the input %+q cannot be made: %w", name, err)
		}
		u.inputs.room -= int64(len(content))
	}
	if dropped == nil {
		return nil
	}
	return os.WriteFile(filepath.Join(u.inputs.dir, folder, "dropped"), dropped, 0o600)
}

// download returns a file of an earlier step, or with step 0 of an earlier attempt, checked against its hash.
func (u *run) download(ctx context.Context, file record.File, step int64) ([]byte, error) {
	return client.Retry(ctx, func(ctx context.Context) ([]byte, error) {
		content, err := client.GetEvidence.Do(ctx, u.Service, client.Download{Target: u.hand.Target, Handle: u.hand.Handle, File: file, Step: step})
		if err != nil {
			return nil, err
		}
		defer content.Close()
		size := min(max(file.Size, 0), record.MaxEvidence)
		whole := bytes.NewBuffer(make([]byte, 0, size))
		err = file.Verify(io.TeeReader(io.LimitReader(content, size+1), whole))
		return whole.Bytes(), err
	})
}

// endOfFile returns as much of a verdict as a prompt takes, or "" if there is none.
func endOfFile(path string) string {
	content, _ := os.ReadFile(path)
	return string(content[max(0, len(content)-toldOfVerdict):])
}

// errPatchDropped returns a step to the operator. Without the changes before it, it would do other work than was ordered.
var errPatchDropped = errors.New("its patch is gone")

// applySteps starts the workspace from the changes of its queue. A step's patch holds those of the steps
// before it in its folder, so each file comes from the last step whose folder has it.
func (u *run) applySteps(ctx context.Context) error {
	var done []string // the folders of the steps that have been applied
	for _, step := range slices.Backward(u.inputs.Steps) {
		// Only a workspace's patch is irin's own, and only a delivered one has passed its check.
		if !step.Workspace || step.EndCause != record.Delivered || step.Account == nil {
			continue
		}
		dir := u.folderOf(step)
		i := slices.IndexFunc(step.Account.Artifacts, func(a record.Artifact) bool { return a.Name == workspace.PatchName })
		if i < 0 || !holds(dir, u.place.dir) && !holds(u.place.dir, dir) || slices.ContainsFunc(done, func(later string) bool { return holds(later, dir) }) {
			continue
		}
		patch, err := u.download(ctx, step.Account.Artifacts[i].File, step.Number)
		if fault.Is(err, fault.Dropped) {
			err = fmt.Errorf("%w: %w", errPatchDropped, err)
		} else if err == nil {
			err = u.workspace.Continue(ctx, bytes.NewReader(patch), workspace.Step{Dir: dir, Except: done})
		}
		if err != nil {
			return fmt.Errorf("the changes of step %d of its queue: %w", step.Number, err)
		}
		if done = append(done, dir); holds(dir, u.place.dir) {
			break
		}
	}
	return nil
}

// folderOf returns where an earlier step's folder is for this worker. Another may have had the same
// folder at another path, and only subjects tell such folders apart.
func (u *run) folderOf(step client.Result) string {
	switch {
	case step.Subject == u.order.Scope.Subject:
		return u.place.dir
	case !filepath.IsAbs(step.Subject) && !holds(step.Dir, u.place.dir) && !holds(u.place.dir, step.Dir):
		return u.WorkDir
	}
	return step.Dir
}
