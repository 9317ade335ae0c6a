package irin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var (
	claimTopicFlag = &cmdline.String{Name: "topic", Default: directive.DefaultTopic, Usage: "claim only directives of this `TOPIC`"}
	waitFlag       = &cmdline.Duration{Name: "wait", Usage: "wait up to `D` for something to claim"}
	workerFlag     = &cmdline.String{Name: "worker", Usage: "the worker's `NAME`, for the record; else $USER"}
	estimateFlag   = &cmdline.Number{Name: "estimate", Positive: true, Usage: "let the run spend `N` of the budget; else all that is left"}
	leaseFlag      = &cmdline.Duration{Name: "lease", Default: 5 * time.Minute, Usage: "the lease lasts for `D` from now, 1s to 5m"}
	claimLimitFlag = &cmdline.Number{Name: "limit", Default: 1, Usage: "claim up to `N` directives, 1 to 200"}
	exportFlag     = &cmdline.Switch{Name: "export", Usage: "print shell code that sets IRIN_ID and IRIN_HANDLE, or unsets them and fails"}
	quietFlag      = &cmdline.Switch{Name: "quiet", Usage: "for cron: print only errors on stderr, and none for an empty outbox"}
	keepFlag       = &cmdline.Switch{Name: "keep", Usage: "go on renewing until the run closes or the calling shell ends"}
)

var claimCommand = &command{
	Use:     "claim [ID]",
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
		Worker: cmp.Or(workerFlag.Value(), os.Getenv("USER"), os.Getenv("LOGNAME"), record.Unnamed), Hand: hand, Limit: 1,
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
	claimed, err := client.Claim.Do(s.Ctx, s.conn, req)
	if err != nil {
		return err
	}
	for i, entry := range claimed.Entries {
		if err := s.printSecret(func() error { return s.showClaim(entry, i) }); err != nil {
			if failure := client.ReleaseAll(s.Ctx, s.conn, claimed.Entries[i:], "its handle could not be printed"); failure != nil {
				return fmt.Errorf("%w; and the claim could not be taken back: %v", err, failure) //nolint:errorlint // The first has the code.
			}
			return fault.Classify(err).WithHint("The claim was taken back, and no attempt is used.")
		}
	}
	switch row := &claimed.Entries[0].Row; {
	case quietFlag.Value() || s.WantsJSON():
	case !exportFlag.Value():
		s.noteNextSteps(claimed.Entries)
	default:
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

var heartbeatCommand = &command{
	Use:     "heartbeat [ID]",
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
	renewed, err := client.Heartbeat.Do(s.Ctx, s.conn, req)
	if !keepFlag.Value() {
		return s.showChange(renewed, err)
	}
	// A short job may be over before its keeper has started.
	if fault.Is(err, fault.NotActionable) || fault.Is(err, fault.InvalidHandle) && s.wasNacked(hold) {
		return nil
	} else if err != nil {
		return err
	}
	ctx := whileChildOf(s.Ctx, parent)
	for err == nil && renewed.Row.Run != nil {
		renewing, stop := context.WithCancel(ctx)
		run := client.NewLease(client.Hand{Conn: s.conn, Hold: hold}, renewed.Entry, clock.Millis(req.LeaseMS)).Keep(renewing)
		<-run.Done()
		stop()
		if cause := context.Cause(run); !errors.Is(cause, client.ErrLeaseExpired) && !fault.Is(cause, fault.Unauthorized) {
			return nil
		}
		// The store has the last word on whether the lease is over. If it cannot be reached, this says why.
		renewed, err = client.Heartbeat.Do(s.Ctx, s.conn, req)
	}
	if fault.Is(err, fault.NotActionable) || fault.Is(err, fault.InvalidHandle) {
		return nil
	}
	return err
}

// wasNacked reports whether a handle is that of a run which its worker has given back.
func (s *session) wasNacked(hold client.Hold) bool {
	run, err := client.ShowRun.Do(s.Ctx, s.conn, client.RunRequest{Target: hold.Target, Handle: hold.Handle})
	return err == nil && run.EndCause != nil && *run.EndCause == client.CauseNacked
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

var (
	operatorFlag   = &cmdline.Switch{Name: "operator", Usage: "close it as the operator, without a handle"}
	reportFlag     = &cmdline.String{Name: "report", MayBeEmpty: true, Usage: "the report's `TEXT`"}
	reportFileFlag = &cmdline.String{Name: "report-file", Usage: "take the report from `FILE`, byte for byte; - is stdin"}
	artifactFlag   = &cmdline.Strings{Name: "artifact", Usage: "deliver this `FILE` too; needs the verb report"}
	workerKeyFlag  = &cmdline.String{Name: "worker-key", Usage: "sign the result with this enrolled `KEY`, private or in ssh-agent"}
	nackReasonFlag = &cmdline.String{Name: "reason", Usage: "`WHY` it was not delivered; required"}
	delayFlag      = &cmdline.Duration{Name: "delay", Usage: "allow no claim for `D`"}
	handleFlag     = &cmdline.String{Name: "handle", Env: "IRIN_HANDLE", Usage: "the secret `HANDLE` that the claim gave"}
)

const grantedVerbsHint = "A hand can do only what its directive's scope.allowed_actions lists, which `irin submit --action` sets."

var ackCommand = &command{
	Use:     "ack [ID]",
	Summary: "deliver the result of claimed work, and close its directive",
	About:   "ID may come from IRIN_ID. Repeating a successful ack is safe, but one with a different result is refused.",
	Example: `irin outbox ack --report "disk is at 61%"`,
	Flags:   []flag{handleFlag, operatorFlag, reportFlag, reportFileFlag, artifactFlag, workerKeyFlag},
	Hints: hints{
		fault.Conflict:       "Deliver again.",
		fault.DisallowedVerb: grantedVerbsHint,
		fault.TooLarge:       "Hand in less, or pack the artifacts into one archive.",
	},
	Run: connected(runAck),
}

func runAck(s *session) error {
	err := cmp.Or(s.Exclusive(operatorFlag, handleFlag, workerKeyFlag), s.Exclusive(reportFlag, reportFileFlag))
	if err != nil {
		return err
	}
	var hold client.Hold
	if operatorFlag.Value() {
		hold.Target, err = s.workTarget()
	} else {
		hold, err = s.hold()
	}
	if err != nil {
		return err
	}
	account, err := s.account(hold)
	if err != nil {
		return err
	}
	if operatorFlag.Value() {
		return s.showChange(client.OperatorAck.Do(s.Ctx, s.conn, client.OperatorAckRequest{Target: hold.Target, Account: account}))
	}
	req := client.AckRequest{Hold: hold, Account: account}
	if workerKeyFlag.IsSet() {
		if err := s.signAccount(&req); err != nil {
			return err
		}
	}
	return s.showChange(client.Ack.Do(s.Ctx, s.conn, req))
}

func (s *session) signAccount(req *client.AckRequest) error {
	key, err := keyfile.ParseSigner(workerKeyFlag.Value())
	if err != nil {
		return err
	}
	entry, err := client.Show.Do(s.Ctx, s.conn, client.ShowRequest{Target: req.Target, Handle: req.Handle})
	if err != nil {
		return err
	}
	return req.Sign(&entry.Row, key)
}

// account gathers what the flags hand in, and puts its files in evidence.
func (s *session) account(hold client.Hold) (account record.Account, err error) {
	hand := client.Hand{Conn: s.conn, Hold: hold}
	if reportFileFlag.IsSet() {
		err = s.readFrom(reportFileFlag.Value(), func(_ string, r io.Reader) (err error) {
			account, err = hand.Account(s.Ctx, r)
			return err
		})
	} else {
		account, err = hand.Account(s.Ctx, strings.NewReader(reportFlag.Value()))
	}
	if err != nil {
		return account, err
	}
	for _, path := range artifactFlag.Value() {
		err := s.readFrom(path, func(_ string, r io.Reader) error {
			artifact, err := hand.Upload(s.Ctx, filepath.Base(path), r)
			account.Artifacts = append(account.Artifacts, artifact)
			return err
		})
		if err != nil {
			return account, err
		}
	}
	return account, nil
}

var nackCommand = &command{
	Use:     "nack [ID]",
	Summary: "give claimed work back undone",
	About: `ID may come from IRIN_ID. The directive can be claimed again, or is returned to the operator if its
attempts, budget or ceiling are used up.`,
	Example: `irin outbox nack --reason "host is down" --delay 10m`,
	Flags:   []flag{handleFlag, nackReasonFlag, delayFlag},
	Run: connected(func(s *session) error {
		hold, err := s.hold()
		if err == nil && !nackReasonFlag.IsSet() {
			err = s.Usage("a nack needs --reason")
		}
		if err != nil {
			return err
		}
		return s.showChange(client.Nack.Do(s.Ctx, s.conn, client.NackRequest{
			Hold: hold, Reason: nackReasonFlag.Value(), DelayMS: delayFlag.Value().Milliseconds(),
		}))
	}),
}

// workTarget returns the directive that the argument names, or else IRIN_ID.
func (s *session) workTarget() (client.Target, error) {
	target := s.target()
	if len(s.Args) == 0 {
		target.ID = os.Getenv("IRIN_ID")
	}
	if target.ID == "" {
		return target, s.Usage("no directive is named: give its ID, or set IRIN_ID")
	}
	return target, nil
}

func (s *session) hold() (client.Hold, error) {
	target, err := s.workTarget()
	if err == nil && handleFlag.Value() == "" {
		err = s.Usage("no handle is given: pass --handle, or set IRIN_HANDLE")
		if hint := hintInPool(); hint != "" {
			err = hintFor(err, fault.Usage, hint)
		}
	}
	return client.Hold{Target: target, Handle: handleFlag.Value()}, err
}

// shownHandle returns IRIN_HANDLE if it goes with the ID. A worker's token reads no run without it.
func (s *session) shownHandle(id string) string {
	if own := os.Getenv("IRIN_ID"); s.remote() && id != "" && own != "" && (strings.HasPrefix(own, id) || strings.HasPrefix(id, own)) {
		return os.Getenv("IRIN_HANDLE")
	}
	return ""
}
