package ops

import (
	"context"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/store"
)

func init() {
	handle(api.ShowProducer, largest, (*Local).showProducer)
	handleWrite(api.SetArmKey, oneRow, (*Local).setArmKey, replayProducer)
	handleWrite(api.StageArm, oneRow, (*Local).stageArm, replayChallenge)
	handleWrite(api.ConfirmArm, oneRow, (*Local).confirmArm, replayProducer)
	handleWrite(api.Disarm, oneRow, (*Local).disarm, replayProducer)
	handleWrite(api.Acknowledge, oneRow, (*Local).acknowledge, replayProducer)
}

// showProducer returns the state of the producer and its money.
func (l *Local) showProducer(context.Context, api.Empty) (out api.Producer, err error) {
	err = l.store.View(func(tx *store.Tx) error { out = describeProducer(tx); return nil })
	return out, err
}

func describeProducer(tx *store.Tx) api.Producer {
	s := spend.Load(tx)
	purse := s.Purse(tx, "", tx.Now)
	out := api.Producer{
		Limits: purse.Limits, Day: time.UnixMilli(tx.Now).UTC().Format(time.DateOnly), Today: purse.Today,
		InFlight: s.Open.Amount, LossBound: purse.LossBound(s.Open.Amount), Overshoot: orNull(s.Overshoot),
		ArmLapsed: s.Lapsed(tx, tx.Now), ArmKeys: spend.ArmKeys(tx),
	}
	for _, k := range out.ArmKeys {
		if !out.ArmLapsed && k.Key == s.Arm.Key {
			out.Arm = &api.ActiveArm{Window: s.Arm.Window, KeyName: k.Name}
		}
	}
	if s.Writer.Live(tx.Now) {
		out.Writer = &s.Writer
	}
	for _, sentinel := range spend.Sentinels(tx) {
		out.Sentinels = append(out.Sentinels, sentinel.Sentinel)
	}
	return out
}

// steer runs a change of the producer's state, and returns that state.
func (l *Local) steer(ctx context.Context, f func(*store.Tx) error) (out api.Producer, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		err := f(tx)
		out = describeProducer(tx)
		return err
	})
	return out, err
}

func adding(body record.Body) func(*store.Tx) error {
	return func(tx *store.Tx) error { return tx.Add(body) }
}

// setArmKey enrols a key for arming, or revokes one.
func (l *Local) setArmKey(ctx context.Context, req record.ArmKey) (api.Producer, error) {
	return l.steer(ctx, adding(&req))
}

// disarm ends the arm. It is recorded even if there is none.
func (l *Local) disarm(ctx context.Context, req record.Disarm) (api.Producer, error) {
	return l.steer(ctx, adding(&req))
}

// acknowledge clears an overshoot.
func (l *Local) acknowledge(ctx context.Context, _ api.Empty) (api.Producer, error) {
	return l.steer(ctx, adding(&record.Acknowledge{}))
}

// endLapsedArm records the end of an arm whose window is over, so that no step of the clock revives it.
func endLapsedArm(tx *store.Tx) error {
	if s := spend.Load(tx); !s.Lapsed(tx, tx.Now) {
		return nil
	}
	return tx.Add(&record.Disarm{Reason: spend.WindowOver})
}

// newChallenge replaces any challenge that there is.
func (l *Local) newChallenge(tx *store.Tx, windowMS int64) error {
	// A disarm ends a ceremony too, so one that is due must not be left to come in the middle of it.
	if err := endLapsedArm(tx); err != nil {
		return err
	}
	return tx.Add(&record.Challenge{Nonce: chain.Hash(l.store.Random("nonce", tx.Tip().Hash)), WindowMS: windowMS})
}

// stageArm stores a new challenge.
func (l *Local) stageArm(ctx context.Context, req api.StageArmRequest) (out api.Challenge, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		err := l.newChallenge(tx, req.WindowMS)
		out = describeChallenge(tx)
		return err
	})
	return out, err
}

func describeChallenge(tx *store.Tx) api.Challenge {
	challenge := spend.Load(tx).Challenge
	return api.Challenge{
		Text: challenge.Text(), Namespace: guard.ArmNamespace,
		ExpiresAtMS: challenge.IssuedAt + guard.ChallengeLife.Milliseconds(),
	}
}

func replayChallenge(_ *Local, tx *store.Tx, _ api.StageArmRequest, _ access.Span) (api.Challenge, error) {
	return describeChallenge(tx), nil
}

func replayProducer[Request any](_ *Local, tx *store.Tx, _ Request, _ access.Span) (api.Producer, error) {
	return describeProducer(tx), nil
}

// confirmArm arms the producer, given a signature of the challenge.
func (l *Local) confirmArm(ctx context.Context, req api.ConfirmArmRequest) (api.Producer, error) {
	key, err := guard.SSHSigner([]byte(req.Signature))
	if err != nil {
		return api.Producer{}, api.Errorf(api.BadSignature, "%v", err).WithHint("Give the file that `ssh-keygen -Y sign` wrote.")
	}
	return l.steer(ctx, func(tx *store.Tx) error {
		s := spend.Load(tx)
		if err := s.Answerable(tx, record.Step{At: tx.Now, New: true}); err != nil {
			return err
		}
		arm := &record.Arm{Challenge: s.Challenge.Text(), Key: spend.KeyText(key), Signature: req.Signature}
		if !req.Rehearse {
			return tx.Add(arm)
		}
		if err := spend.CheckArm(arm); err != nil && !api.Is(err, api.NotHardware) {
			return err
		}
		// A hardware key's rehearsal must not leave a signature about that could arm.
		return l.newChallenge(tx, s.Challenge.WindowMS)
	})
}
