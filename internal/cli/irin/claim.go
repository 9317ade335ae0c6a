package irin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var (
	claimTopicFlag = &cmdline.String{Name: "topic", Default: directive.DefaultTopic, Usage: "claim only directives of this `TOPIC`"}
	waitFlag       = &cmdline.Duration{Name: "wait", Usage: "wait up to `D` for something to claim"}
	workerFlag     = &cmdline.String{Name: "worker", Usage: "the worker's `NAME`, for the record; else $USER"}
	estimateFlag   = &cmdline.Number{Name: "estimate", Positive: true, Usage: "reserve `N` of the directive's budget; else all that is left"}
	leaseFlag      = &cmdline.Duration{Name: "lease", Default: 5 * time.Minute, Usage: "the lease lasts for `D` from now, 1s to 5m"}
	claimLimitFlag = &cmdline.Number{Name: "limit", Default: 1, Usage: "claim up to `N` directives, 1 to 200"}
	exportFlag     = &cmdline.Switch{Name: "export", Usage: "print shell code that sets IRIN_ID and IRIN_HANDLE, or unsets them and fails"}
	quietFlag      = &cmdline.Switch{Name: "quiet", Usage: "for cron: print only errors on stderr, and none for an empty outbox"}
	keepFlag       = &cmdline.Switch{Name: "keep", Usage: "go on renewing until the run closes or the calling shell ends"}
)

var claimCommand = &command{
	Name:    "claim",
	Args:    "[ID]",
	Summary: "take the next directive to work on, and get its secret handle",
	About: `Higher priority goes first, then the oldest. The directive is yours until its lease lapses: renew that
with heartbeat, and finish with ack or nack, which all need the handle. With nothing to claim the
exit status is 4.`,
	Example: `while claim=$(irin claim --export) || { ended=$?; false; }; do
  eval "$claim"
  irin outbox ack --report "$(df -h /)"
done
[ "$ended" -eq 4 ]  # drained; any other status is a failure`,
	Flags: []flag{claimTopicFlag, claimLimitFlag, leaseFlag, waitFlag, workerFlag, estimateFlag, exportFlag, quietFlag},
	Run:   connected(runClaim),
}

func (s *session) claimRequest(id string, hand record.Hand, lease time.Duration) client.ClaimRequest {
	return client.ClaimRequest{
		Scope: s.scope(), ID: id, Topic: claimTopicFlag.Value(), LeaseMS: lease.Milliseconds(), Estimate: estimateFlag.Value(),
		Worker: cmp.Or(workerFlag.Value(), os.Getenv("USER"), os.Getenv("LOGNAME"), "unnamed"), Hand: hand, Limit: 1,
	}
}

func runClaim(s *session) error {
	req := s.claimRequest(s.Arg(0), record.Free, leaseFlag.Value())
	req.Limit, req.WaitMS = int(claimLimitFlag.Value()), waitFlag.Value().Milliseconds()
	switch {
	case len(s.Args) == 1 && req.ID == "":
		return s.Usage("the directive's ID is empty")
	case exportFlag.Value() && (req.Limit > 1 || s.WantsJSON()):
		return s.Usage("--export gives one directive as shell code, so it takes neither --limit nor --json")
	}
	claimed, err := client.Claim.Do(s.Ctx, s.ops, req)
	if err != nil {
		return err
	}
	for i, entry := range claimed.Entries {
		if err := s.handOver(func() error { return s.showClaim(entry, i) }); err != nil {
			if failure := client.ReleaseAll(s.Ctx, s.ops, claimed.Entries[i:], "its handle could not be printed"); failure != nil {
				return fmt.Errorf("%w; and the claim could not be taken back: %v", err, failure) //nolint:errorlint // The first has the code.
			}
			return fault.Classify(err).WithHint("The claim was taken back, and no attempt is used.")
		}
	}
	if row := &claimed.Entries[0].Row; exportFlag.Value() && !quietFlag.Value() {
		order, err := row.Order()
		s.Notef("claimed %s until %s: %s", row.ID, text.Time(row.Run.LeaseUntilMS), order.Job)
		return err
	}
	return nil
}

func (s *session) showClaim(entry client.Entry, nth int) error {
	if exportFlag.Value() {
		s.Printf("export IRIN_ID=%s", entry.Row.ID)
		s.Printf("export IRIN_HANDLE=%s", text.ShellWord(entry.Row.WorkerProvenance.OpaqueHandle))
		return nil
	}
	if nth > 0 && !s.WantsJSON() {
		s.Printf("")
	}
	return s.showEntry(entry)
}

// unsetExports makes a failed `claim --export` fail under eval too, which would otherwise run
// nothing, succeed, and leave the last claim's handle in place.
func unsetExports(call *cmdline.Call, status int) {
	if call.Mentions(exportFlag) {
		call.Printf("unset IRIN_ID IRIN_HANDLE; (exit %d)", status)
	}
}

var heartbeatCommand = &command{
	Name:    "heartbeat",
	Args:    "[ID]",
	Summary: "renew the lease on claimed work",
	About:   "ID may come from IRIN_ID. A lease cannot outlast the directive's ceiling, or be renewed once it has lapsed.",
	Example: `eval "$(irin claim --export)"
irin outbox heartbeat --keep &`,
	Flags: []flag{handleFlag, leaseFlag, keepFlag},
	Run:   connected(runHeartbeat),
}

func runHeartbeat(s *session) error {
	parent := os.Getppid()
	cmdline.KeepQuitIgnored()
	hold, err := s.hold()
	if err != nil {
		return err
	}
	req := client.HeartbeatRequest{Hold: hold, LeaseMS: leaseFlag.Value().Milliseconds()}
	renewed, err := client.Heartbeat.Do(s.Ctx, s.ops, req)
	if !keepFlag.Value() {
		return s.showChange(renewed, err)
	}
	// A short job may be over before its keeper has started.
	if err != nil && !fault.Is(err, fault.NotActionable) {
		return err
	}
	ctx := whileChildOf(s.Ctx, parent)
	for err == nil && renewed.Row.Run != nil {
		renewing, stop := context.WithCancel(ctx)
		run := client.NewLease(client.Hand{Conn: s.ops, Hold: hold}, renewed.Entry, clock.Millis(req.LeaseMS)).Keep(renewing)
		<-run.Done()
		stop()
		if !errors.Is(context.Cause(run), client.ErrLeaseExpired) {
			return nil
		}
		// The store has the last word on whether the lease is over. If it cannot be reached, this says why.
		renewed, err = client.Heartbeat.Do(s.Ctx, s.ops, req)
	}
	if fault.Is(err, fault.NotActionable) || fault.Is(err, fault.InvalidHandle) {
		return nil
	}
	return err
}

// whileChildOf returns a context that ends when the process is handed to another parent.
func whileChildOf(ctx context.Context, parent int) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for os.Getppid() == parent {
			time.Sleep(250 * time.Millisecond)
		}
	}()
	return ctx
}
