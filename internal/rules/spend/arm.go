package spend

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/sig"
	"github.com/irin/irin/internal/table"
)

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

// ParseKey reads a key that is spelled as [KeyText] does.
func ParseKey(text string) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil || KeyText(key) != text {
		return nil, api.Errorf(api.BadKey, "not an OpenSSH public key").WithHint("Give the .pub file that `ssh-keygen -t ed25519-sk` wrote.")
	}
	var fields struct {
		Type  string
		Point []byte
		Rest  []byte `ssh:"rest"`
	}
	if strings.Contains(key.Type(), "ed25519") && ssh.Unmarshal(key.Marshal(), &fields) == nil {
		if err := sig.CheckKey(fields.Point); err != nil {
			return nil, api.Errorf(api.BadKey, "%v", err)
		}
	}
	return key, nil
}

// CheckArmKey is the stateless rule of an arming key's enrolment.
func CheckArmKey(k *record.ArmKey) error {
	_, err := ParseKey(k.Key)
	return cmp.Or(err, api.CheckName("name", k.Name))
}

// ApplyArmKey enrols a key, or revokes it and ends an arm that it made.
func ApplyArmKey(t table.Tables, _ record.Step, k *record.ArmKey) error {
	keys := keyList(ArmKeys(t))
	i := slices.IndexFunc(keys, func(old record.ArmKey) bool { return old.Key == k.Key || old.Name == k.Name })
	switch {
	case !k.Revoked && i >= 0:
		return api.Errorf(api.Conflict, "that key, or its name, is enrolled already as %q", keys[i].Name).WithHint("`irin spend` lists the keys.")
	case !k.Revoked:
		keys = append(keys, *k)
	case i < 0 || keys[i].Key != k.Key:
		return api.Errorf(api.NotFound, "there is no arming key %q", k.Name)
	default:
		keys = slices.Delete(keys, i, i+1)
	}
	table.Save(t, armKeys.Key(), &keys)
	return change(t, func(s *State) error {
		if k.Revoked && s.Arm.Key == k.Key {
			s.Arm = Arm{}
		}
		return nil
	})
}

// CheckChallenge is the stateless rule of a challenge.
func CheckChallenge(c *record.Challenge) error {
	if c.WindowMS < time.Second.Milliseconds() || c.WindowMS > guard.MaxArmWindow.Milliseconds() {
		return api.Errorf(api.OutOfRange, "the window must be 1s to 24h")
	}
	return nil
}

// ApplyChallenge stores a challenge. Its text holds the record's place too, so none can recur.
func ApplyChallenge(t table.Tables, step record.Step, c *record.Challenge) error {
	return change(t, func(s *State) error {
		s.Challenge = guard.Challenge{
			LogID: settings.LogID(t).String(), Nonce: chain.Sum(append(c.Nonce[:], step.Prev[:]...)).String(),
			Limits: settings.Limits(t), WindowMS: c.WindowMS, IssuedAt: step.At,
		}
		return nil
	})
}

// CheckArm checks the signature, and that it was made with a touch.
func CheckArm(a *record.Arm) error {
	key, err := ParseKey(a.Key)
	if err = cmp.Or(err, api.CheckText("the signature", a.Signature, record.MaxReason)); err != nil {
		return err
	}
	switch err := guard.VerifyTouch(key, guard.ArmNamespace, []byte(a.Challenge), []byte(a.Signature)); {
	case err == nil:
		return nil
	case errors.Is(err, guard.ErrNotHardware):
		return api.Errorf(api.NotHardware, "%v", err).WithHint("Make one with `ssh-keygen -t ed25519-sk`. Other keys can only --rehearse.")
	case errors.Is(err, guard.ErrNoTouch):
		return api.Errorf(api.NoTouch, "%v", err).WithHint("Use a key that was made without no-touch-required, and touch it.")
	default:
		return api.Errorf(api.BadSignature, "it is not a signature of this store's present challenge (%v)", err).
			WithHint("Stage a new challenge, and sign those very bytes with `ssh-keygen -Y sign -n %s`.", guard.ArmNamespace)
	}
}

// Answerable refuses unless there is a challenge that still holds.
func (s *State) Answerable(t table.Tables, now int64) error {
	fault := ""
	switch {
	case s.Challenge.Nonce == "":
		fault = "there is no challenge: none was staged, or it has been used"
	case !s.Challenge.Open(now):
		fault = "the challenge has lapsed: it lasts 120 s"
	case s.Challenge.Limits != settings.Limits(t):
		fault = "the spend settings have changed since the challenge"
	default:
		return nil
	}
	return api.Errorf(api.BadChallenge, "%s", fault)
}

// ApplyArm uses up the challenge, and arms the producer.
func ApplyArm(t table.Tables, step record.Step, a *record.Arm) error {
	return change(t, func(s *State) error {
		switch err := s.Answerable(t, step.At); {
		case err != nil:
			return err
		case a.Challenge != s.Challenge.Text():
			return api.Errorf(api.BadChallenge, "what was signed is not the present challenge")
		case !slices.ContainsFunc(ArmKeys(t), func(k record.ArmKey) bool { return k.Key == a.Key }):
			return api.Errorf(api.NotEnrolled, "the key that signed is not enrolled for arming")
		}
		window := guard.Window{From: step.At, Until: step.At + s.Challenge.WindowMS}
		s.Arm, s.Challenge, s.Overshoot = Arm{Window: window, Key: a.Key, Limits: s.Challenge.Limits}, guard.Challenge{}, 0
		return nil
	})
}

// CheckDisarm is the stateless rule of a disarm.
func CheckDisarm(d *record.Disarm) error {
	return api.CheckText("the reason", d.Reason, record.MaxReason)
}

// ApplyDisarm ends the arm, and any ceremony that is under way. Nothing refuses it.
func ApplyDisarm(t table.Tables, _ record.Step, _ *record.Disarm) error {
	return change(t, func(s *State) error {
		s.Arm, s.Challenge = Arm{}, guard.Challenge{}
		return nil
	})
}
