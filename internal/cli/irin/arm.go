package irin

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
)

var (
	windowFlag       = &cmdline.Duration{Name: "window", Default: 12 * time.Hour, Usage: "stay armed for `D`, 24h at most"}
	rehearseFlag     = &cmdline.Switch{Name: "rehearse", Usage: "try the steps with any key, and arm nothing"}
	sshKeyFlag       = &cmdline.String{Name: "ssh-key", Usage: "have ssh-keygen sign with the key in `FILE`"}
	keyNameFlag      = &cmdline.String{Name: "name", Usage: "the key's `NAME`; else that of its file"}
	disarmReasonFlag = &cmdline.String{Name: "reason", Default: "the operator disarmed", Usage: "`WHY`, for the record"}
)

var armCommand = &command{
	Use:     "arm",
	Summary: "allow `irin dispatch` to spend money, by touching a FIDO2 key",
	About: `The enrolled key signs a challenge, which is valid for 120 s and names this log, the spending limits
and the window. For a key on another machine, use stage and confirm. Loosening a limit disarms.`,
	Example: `irin arm enroll ~/.ssh/id_ed25519_sk.pub
irin arm --ssh-key ~/.ssh/id_ed25519_sk`,
	Flags: []flag{sshKeyFlag, windowFlag, rehearseFlag},
	Hints: hints{
		fault.BadSignature: "Stage a new challenge, and sign those very bytes with `ssh-keygen -Y sign -n irin-arm`.",
		fault.BadKey:       "Give the .pub file that `ssh-keygen -t ed25519-sk` wrote.",
		fault.Conflict:     "`irin spend` lists the keys.",
		fault.NotFound:     "`irin spend` lists the keys.",
	},
	Run: connected(runArm),
	Sub: []*command{{
		Use:     "enroll PUBLIC_KEY_FILE",
		Summary: "allow an OpenSSH key to arm",
		About:   "Software can imitate a FIDO2 key, so enrol only one that you know to be in a hardware token.",
		Example: "irin arm enroll ~/.ssh/id_ed25519_sk.pub",
		Flags:   []flag{keyNameFlag},
		Run:     connected(runArmEnroll),
	}, {
		Use:     "revoke NAME",
		Summary: "remove an arming key, and disarm if it was the one that armed",
		Example: "irin arm revoke id_ed25519_sk",
		Run: connected(func(s *session) error {
			state, err := client.ShowProducer.Do(s.Ctx, s.conn, client.Empty{})
			if err != nil {
				return err
			}
			for _, k := range state.ArmKeys {
				if k.Name != s.Arg(0) {
					continue
				}
				k.Revoked = true
				if _, err := client.SetArmKey.Do(s.Ctx, s.conn, k); err != nil {
					return err
				}
				return s.say(k, "%s is revoked", k.Name)
			}
			return fault.Errorf(fault.NotFound, "there is no arming key %+.80q", s.Arg(0))
		}),
	}, {
		Use:     "stage",
		Summary: "print a challenge, to sign on the machine that has the key",
		Example: `irin arm stage > challenge
ssh-keygen -Y sign -n irin-arm -f ~/.ssh/id_ed25519_sk challenge
irin arm confirm challenge.sig`,
		Flags: []flag{windowFlag},
		Run: connected(func(s *session) error {
			challenge, err := client.StageArm.Do(s.Ctx, s.conn, client.StageArmRequest{WindowMS: windowFlag.Value().Milliseconds()})
			if err != nil {
				return err
			}
			if err = s.showText(challenge, challenge.Text); !s.WantsJSON() {
				s.Notef("sign these very bytes within 120 s: ssh-keygen -Y sign -n %s -f KEY FILE", guard.ArmNamespace)
			}
			return err
		}),
	}, {
		Use:     "confirm [SIGNATURE_FILE]",
		Summary: "arm with the signature of a staged challenge",
		Example: "irin arm confirm challenge.sig",
		Flags:   []flag{rehearseFlag},
		Run: connected(func(s *session) error {
			signature, err := s.readText(s.Arg(0), record.MaxReason)
			if err != nil {
				return err
			}
			return s.confirmArm(signature)
		}),
	}},
}

var disarmCommand = &command{
	Use:     "disarm",
	Summary: "stop `irin dispatch` from spending, at once and with no key",
	Flags:   []flag{disarmReasonFlag},
	Run: connected(func(s *session) error {
		state, err := client.Disarm.Do(s.Ctx, s.conn, record.Disarm{Reason: disarmReasonFlag.Value()})
		if err != nil {
			return err
		}
		return s.say(state, "disarmed; %v is in flight, and the loss bound is %v", state.InFlight, state.LossBound)
	}),
}

func runArm(s *session) error {
	if !sshKeyFlag.IsSet() {
		return s.Usage("arming needs --ssh-key, or `irin arm stage` and `irin arm confirm`")
	}
	challenge, err := client.StageArm.Do(s.Ctx, s.conn, client.StageArmRequest{WindowMS: windowFlag.Value().Milliseconds()})
	if err != nil {
		return err
	}
	var f text.Fields
	f.Add("signing", "%s", challenge.Text)
	if !s.WantsJSON() {
		s.NoteFields(&f)
	}
	sign := exec.CommandContext(s.Ctx, "ssh-keygen", "-Y", "sign", "-n", guard.ArmNamespace, "-f", sshKeyFlag.Value())
	sign.Stdin, sign.Stderr = strings.NewReader(challenge.Text), os.Stderr
	signature, err := sign.Output()
	if err != nil {
		return fault.Errorf(fault.IO, "ssh-keygen did not sign: %v", err).
			WithHint("It needs OpenSSH 8.2 or later, the key's file and its token.")
	}
	return s.confirmArm(string(signature))
}

func (s *session) confirmArm(signature string) error {
	// It goes on the chain as ssh-keygen wrote it, which is the only form that ssh-keygen reads.
	req := client.ConfirmArmRequest{Signature: string(text.TrimLines([]byte(signature))), Rehearse: rehearseFlag.Value()}
	state, err := client.ConfirmArm.Do(s.Ctx, s.conn, req)
	switch {
	case err != nil:
		return err
	case req.Rehearse || state.Arm == nil:
		return s.say(state, "the rehearsal's signature is valid; nothing was armed")
	case state.ChargeUnit == 0:
		s.Notef("charge_unit is 0, so the council still gets no network and no secrets")
	}
	return s.say(state, "armed until %s: %v a call, and at most %v a UTC day",
		text.Time(state.Arm.Until), state.ChargeUnit, state.DailyCeiling)
}

func runArmEnroll(s *session) error {
	content, err := s.readText(s.Arg(0), record.MaxInline)
	if err != nil {
		return err
	}
	key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(content))
	if err != nil || strings.TrimSpace(string(rest)) != "" {
		return fault.Errorf(fault.BadKey, "%s is not one OpenSSH public key", s.Arg(0))
	}
	enrolled := record.ArmKey{
		Key: spend.KeyText(key), Name: cmp.Or(keyNameFlag.Value(), strings.TrimSuffix(filepath.Base(s.Arg(0)), ".pub")),
	}
	if _, err := client.SetArmKey.Do(s.Ctx, s.conn, enrolled); err != nil {
		return err
	}
	if !guard.IsHardware(key) {
		s.Notef("this is not a FIDO2 (sk-) key, so it can only --rehearse")
	}
	return s.say(enrolled, "%s (%s) is enrolled", enrolled.Name, ssh.FingerprintSHA256(key))
}
