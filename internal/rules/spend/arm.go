package spend

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/internal/base/sig"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkArmKey, onState(applyArmKey))
	kind.Define(checkChallenge, onState(applyChallenge))
	kind.Define(CheckArm, onState(applyArm))
	kind.Define(checkDisarm, onState(applyDisarm))
}

func checkChallenge(c *record.Challenge) error {
	if c.WindowMS < time.Second.Milliseconds() || c.WindowMS > guard.MaxArmWindow.Milliseconds() {
		return fault.Errorf(fault.OutOfRange, "the window must be 1s to 24h")
	}
	return nil
}

// applyChallenge stores a challenge. The nonce includes the hash of the previous line, so no two
// challenges have the same text.
func applyChallenge(t table.Tables, step record.Step, c *record.Challenge, s *State) error {
	s.Challenge = guard.Challenge{
		LogID: settings.LogID(t).String(), Nonce: chain.Sum(append(c.Nonce[:], step.Prev[:]...)).String(),
		Limits: settings.Limits(t), WindowMS: c.WindowMS, IssuedAt: step.At,
	}
	s.challengeSeq = step.Seq
	return nil
}

// CheckArm checks the signature, and that it was made with a touch.
func CheckArm(a *record.Arm) error {
	key, err := parseKey(a.Key)
	if err = cmp.Or(err, fault.CheckText("the signature", a.Signature, record.MaxReason)); err != nil {
		return err
	}
	switch err := guard.VerifyTouch(key, guard.ArmNamespace, []byte(a.Challenge), []byte(a.Signature)); {
	case err == nil:
		return nil
	case errors.Is(err, guard.ErrNotHardware):
		return fault.Errorf(fault.NotHardware, "%v", err)
	case errors.Is(err, guard.ErrNoTouch):
		return fault.Errorf(fault.NoTouch, "%v", err)
	default:
		return fault.Errorf(fault.BadSignature, "it is not a signature of this store's present challenge (%v)", err)
	}
}

// Answerable refuses unless there is a challenge that still holds.
func (s *State) Answerable(t table.Tables, step record.Step) error {
	why := ""
	switch {
	case s.Challenge.Nonce == "":
		why = "there is no challenge: none was staged, or it has been used"
	case !s.Challenge.Open(step.At),
		step.New && chaintime.Passed(t, s.challengeSeq, s.Challenge.IssuedAt+guard.ChallengeLife.Milliseconds()):
		why = "the challenge has lapsed: it lasts 120 s"
	case s.Challenge.Limits != settings.Limits(t):
		why = "the spend settings have changed since the challenge"
	default:
		return nil
	}
	return fault.Errorf(fault.BadChallenge, "%s", why)
}

// applyArm uses up the challenge, and arms the producer.
func applyArm(t table.Tables, step record.Step, a *record.Arm, s *State) error {
	switch err := s.Answerable(t, step); {
	case err != nil:
		return err
	case a.Challenge != s.Challenge.Text():
		return fault.Errorf(fault.BadChallenge, "what was signed is not the present challenge")
	case !slices.ContainsFunc(ArmKeys(t), func(k record.ArmKey) bool { return k.Key == a.Key }):
		return fault.Errorf(fault.NotEnrolled, "the key that signed is not enrolled for arming")
	}
	window := guard.Window{From: step.At, Until: step.At + s.Challenge.WindowMS}
	s.Arm, s.Challenge, s.Overshoot = Arm{Window: window, Seq: step.Seq, Key: a.Key, Limits: s.Challenge.Limits}, guard.Challenge{}, 0
	return nil
}

func checkDisarm(d *record.Disarm) error {
	return fault.CheckText("the reason", d.Reason, record.MaxReason)
}

// applyDisarm ends the arm, and any ceremony that is under way. Nothing refuses it.
func applyDisarm(_ table.Tables, _ record.Step, _ *record.Disarm, s *State) error {
	s.Arm, s.Challenge = Arm{}, guard.Challenge{}
	return nil
}

const armKeys table.Name = "pk" // the keys that are enrolled

type keyList []record.ArmKey

func (l *keyList) Code(c *table.Codec) {
	table.List(c, l, func(k *record.ArmKey) { table.Texts(c, &k.Key, &k.Name) })
}

// ArmKeys returns the keys that are enrolled for arming.
func ArmKeys(t table.Tables) []record.ArmKey {
	var keys keyList
	table.Load(t, armKeys.Key(), &keys)
	return keys
}

// KeyText returns a key as records hold it.
func KeyText(key ssh.PublicKey) string {
	return key.Type() + " " + base64.StdEncoding.EncodeToString(key.Marshal())
}

// parseKey reads a key that is spelled as [KeyText] does.
func parseKey(text string) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil || KeyText(key) != text {
		return nil, fault.Errorf(fault.BadKey, "not an OpenSSH public key")
	}
	var fields struct {
		Type  string
		Point []byte
		Rest  []byte `ssh:"rest"`
	}
	if strings.Contains(key.Type(), "ed25519") && ssh.Unmarshal(key.Marshal(), &fields) == nil {
		if err := sig.CheckKey(fields.Point); err != nil {
			return nil, fault.Errorf(fault.BadKey, "%v", err)
		}
	}
	return key, nil
}

func checkArmKey(k *record.ArmKey) error {
	_, err := parseKey(k.Key)
	return cmp.Or(err, fault.CheckName("name", k.Name))
}

// applyArmKey enrols a key, or revokes it and ends an arm that it made.
func applyArmKey(t table.Tables, _ record.Step, k *record.ArmKey, s *State) error {
	keys := keyList(ArmKeys(t))
	i := slices.IndexFunc(keys, func(old record.ArmKey) bool { return old.Key == k.Key || old.Name == k.Name })
	switch {
	case !k.Revoked && i >= 0:
		return fault.Errorf(fault.Conflict, "that key, or its name, is enrolled already as %q", keys[i].Name)
	case !k.Revoked:
		keys = append(keys, *k)
	case i < 0 || keys[i].Key != k.Key:
		return fault.Errorf(fault.NotFound, "there is no arming key %q", k.Name)
	default:
		keys = slices.Delete(keys, i, i+1)
	}
	table.Save(t, armKeys.Key(), &keys)
	if k.Revoked && s.Arm.Key == k.Key {
		s.Arm = Arm{}
	}
	return nil
}
