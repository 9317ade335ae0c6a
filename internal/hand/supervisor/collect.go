package supervisor

import (
	"context"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/hand/workspace"
	"github.com/irin/irin/internal/rules/record"
)

const (
	// patchPatience bounds the making of a patch, which then holds what it has got to.
	patchPatience = 2 * time.Minute
	// hogShare is what part of its limit the patch of a hand that passed its disk limit may take in the store.
	hogShare = 8
	// hintBytes is how much of the end of the output is searched for what the sandbox denied.
	hintBytes = 8 << 10
)

// A result is what a hand left, held where it outlasts the sandbox.
type result struct {
	reportFile *os.File
	answer     string // an agent's last word
	traffic    []client.NetEntry
	patch      *workspace.Patch
	peaks      sandbox.Resources
	hint       string
	check      *verdict
}

// collect takes what the hand left, and begins to remove its sandbox. That must not wait for
// the store, whose disk the hand may have filled.
func (u *run) collect(ctx context.Context, end ending) ending {
	if end.cause != "" {
		u.update(func(s *state) { s.stopping = true })
		u.mailbox.drain()
	}
	u.mailbox.stopServing()
	u.output.masked.End(end.cause != "")
	r := &u.result
	r.peaks = u.box.Peaks()
	var err error
	if r.reportFile, err = u.mailbox.report(); err != nil {
		end = end.or(u.reason("its report could not be taken: " + err.Error()))
	}
	if end = u.closeGateway(u.takeAnswer(end)); end.cause != "" && end.cause != record.Budget {
		r.hint = u.box.Hint(u.output.all.Last(hintBytes))
	}
	if err := u.makePatch(ctx, end); err != nil {
		u.tell("no patch could be made: %v", err)
		end = end.or(u.reason("its changes could not be taken: " + err.Error()))
	}
	go u.box.Close() //nolint:errcheck // A later Close waits for this one, and the reaper cleans up even if it fails.
	return end
}

func (u *run) makePatch(ctx context.Context, end ending) (err error) {
	if u.workspace == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patchPatience)
	defer cancel()
	options := workspace.PatchOptions{Secrets: u.Secrets}
	if end.limit == sandbox.Disk {
		options.Limit = min(u.grant.Limits.Disk/hogShare, record.MaxEvidence)
	}
	if u.result.patch, err = u.workspace.Patch(ctx, options); err == nil && u.result.patch.Note() != "" {
		u.tell("%s", u.result.patch.Note())
	}
	return err
}

// report returns the hand's report file if it wrote one, and else its answer or stdout, with how much of that was not kept.
func (u *run) report(cutShort bool) (report io.Reader, cut int64) {
	if file := u.result.reportFile; file != nil {
		return u.Secrets.Masking(io.NewSectionReader(file, 0, math.MaxInt64), cutShort), 0
	}
	if u.Agent != nil {
		return strings.NewReader(u.result.answer), 0
	}
	return u.output.report()
}
