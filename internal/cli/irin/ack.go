package irin

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/keyfile"
	"github.com/irin/irin/internal/rules/record"
)

var (
	operatorFlag   = &cmdline.Switch{Name: "operator", Usage: "close it as the operator, without a handle"}
	reportFlag     = &cmdline.String{Name: "report", MayBeEmpty: true, Usage: "the report's `TEXT`"}
	reportFileFlag = &cmdline.String{Name: "report-file", Usage: "take the report from `FILE`, byte for byte; - is stdin"}
	artifactFlag   = &cmdline.Strings{Name: "artifact", Usage: "deliver this `FILE` too; needs the verb report"}
	workerKeyFlag  = &cmdline.String{Name: "worker-key", Usage: "sign the result with the enrolled worker key in this `PEM` file"}
	nackReasonFlag = &cmdline.String{Name: "reason", Usage: "`WHY` it was not delivered; required"}
	delayFlag      = &cmdline.Duration{Name: "delay", Usage: "allow no claim for `D`"}
	handleFlag     = &cmdline.String{Name: "handle", Env: "IRIN_HANDLE", Usage: "the secret `HANDLE` that the claim gave"}
)

const grantedVerbsHint = "A hand can do only what its directive's scope.allowed_actions lists."

var ackCommand = &command{
	Name:    "ack",
	Args:    "[ID]",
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
		return s.showChange(client.OperatorAck.Do(s.Ctx, s.ops, client.OperatorAckRequest{Target: hold.Target, Account: account}))
	}
	req := client.AckRequest{Hold: hold, Account: account}
	if workerKeyFlag.IsSet() {
		if err := s.signAccount(&req); err != nil {
			return err
		}
	}
	return s.showChange(client.Ack.Do(s.Ctx, s.ops, req))
}

func (s *session) signAccount(req *client.AckRequest) error {
	key, err := keyfile.ReadPrivate(workerKeyFlag.Value())
	if err != nil {
		return err
	}
	entry, err := client.Show.Do(s.Ctx, s.ops, client.ShowRequest{Target: req.Target, Handle: req.Handle})
	if err != nil {
		return err
	}
	return req.Sign(&entry.Row, key)
}

// account gathers what the flags hand in, and puts its files in evidence.
func (s *session) account(hold client.Hold) (account record.Account, err error) {
	hand := client.Hand{Conn: s.ops, Hold: hold}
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
			artifact, err := hand.Keep(s.Ctx, filepath.Base(path), r)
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
	Name:    "nack",
	Args:    "[ID]",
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
		return s.showChange(client.Nack.Do(s.Ctx, s.ops, client.NackRequest{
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
	}
	return client.Hold{Target: target, Handle: handleFlag.Value()}, err
}

// shownHandle returns IRIN_HANDLE if it goes with the ID. A worker's token reads no run without it.
func (s *session) shownHandle(id string) string {
	if s.remote() && id != "" && strings.HasPrefix(os.Getenv("IRIN_ID"), id) {
		return os.Getenv("IRIN_HANDLE")
	}
	return ""
}
