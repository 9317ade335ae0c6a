package spend

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/table"
)

// CheckChallenge is the stateless rule of a challenge.
func CheckChallenge(c *record.Challenge) error {
	if c.WindowMS < time.Second.Milliseconds() || c.WindowMS > guard.MaxArmWindow.Milliseconds() {
		return fault.Errorf(fault.OutOfRange, "the window must be 1s to 24h")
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
		s.challengeSeq = step.Seq
		return nil
	})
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

// ApplyArm uses up the challenge, and arms the producer.
func ApplyArm(t table.Tables, step record.Step, a *record.Arm) error {
	return change(t, func(s *State) error {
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
	})
}

// CheckDisarm is the stateless rule of a disarm.
func CheckDisarm(d *record.Disarm) error {
	return fault.CheckText("the reason", d.Reason, record.MaxReason)
}

// ApplyDisarm ends the arm, and any ceremony that is under way. Nothing refuses it.
func ApplyDisarm(t table.Tables, _ record.Step, _ *record.Disarm) error {
	return change(t, func(s *State) error {
		s.Arm, s.Challenge = Arm{}, guard.Challenge{}
		return nil
	})
}
