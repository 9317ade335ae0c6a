package service

import (
	"context"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/spend"
)

func init() {
	handle(client.ShowProducer, largest, (*Local).showProducer)
	handleWrite(client.SetArmKey, oneRow, (*Local).setArmKey, replayProducer)
	handleWrite(client.StageArm, oneRow, (*Local).stageArm, replayChallenge)
	handleWrite(client.ConfirmArm, oneRow, (*Local).confirmArm, replayProducer)
	handleWrite(client.Disarm, oneRow, (*Local).disarm, replayProducer)
	handleWrite(client.Acknowledge, oneRow, (*Local).acknowledge, replayProducer)
}

// showProducer returns the state of the producer and its money.
func (l *Local) showProducer(context.Context, client.Empty) (out client.Producer, err error) {
	err = l.store.View(func(tx *store.Tx) error { out = describeProducer(tx); return nil })
	return out, err
}

func describeProducer(tx *store.Tx) client.Producer {
	s := spend.Load(tx)
	purse := s.Purse(tx, "", tx.Now)
	out := client.Producer{
		Limits: purse.Limits, Day: time.UnixMilli(tx.Now).UTC().Format(time.DateOnly), Today: purse.Today,
		InFlight: s.Open.Amount, LossBound: purse.LossBound(s.Open.Amount), Overshoot: orNull(s.Overshoot),
		ArmLapsed: s.Lapsed(tx, tx.Now), ArmKeys: spend.ArmKeys(tx),
	}
	for _, k := range out.ArmKeys {
		if !out.ArmLapsed && k.Key == s.Arm.Key {
			out.Arm = &client.ActiveArm{Window: s.Arm.Window, KeyName: k.Name}
		}
	}
	if s.Writer.Live(tx.Now) {
		out.Writer = &s.Writer
	}
	for _, sentinel := range escalation.Sentinels(tx) {
		out.Sentinels = append(out.Sentinels, sentinel.Sentinel)
	}
	for _, k := range access.Sentinels(tx) {
		out.SentinelTokens = append(out.SentinelTokens, describeToken(k))
	}
	return out
}

// updateProducer runs a change of the producer's state, and returns that state.
func (l *Local) updateProducer(ctx context.Context, f func(*store.Tx) error) (out client.Producer, err error) {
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
func (l *Local) setArmKey(ctx context.Context, req record.ArmKey) (client.Producer, error) {
	return l.updateProducer(ctx, adding(&req))
}

// disarm ends the arm. It is recorded even if there is none.
func (l *Local) disarm(ctx context.Context, req record.Disarm) (client.Producer, error) {
	return l.updateProducer(ctx, adding(&req))
}

// acknowledge clears an overshoot.
func (l *Local) acknowledge(ctx context.Context, _ client.Empty) (client.Producer, error) {
	return l.updateProducer(ctx, adding(&record.Acknowledge{}))
}

// endLapsedArm records the end of an arm whose window is over, so that no step of the clock revives it.
func endLapsedArm(tx *store.Tx) error {
	if s := spend.Load(tx); !s.Lapsed(tx, tx.Now) {
		return nil
	}
	return tx.AddOwn(&record.Disarm{Reason: spend.WindowOver})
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
func (l *Local) stageArm(ctx context.Context, req client.StageArmRequest) (out client.Challenge, err error) {
	err = l.update(ctx, func(tx *store.Tx) error {
		err := l.newChallenge(tx, req.WindowMS)
		out = describeChallenge(tx)
		return err
	})
	return out, err
}

func describeChallenge(tx *store.Tx) client.Challenge {
	challenge := spend.Load(tx).Challenge
	return client.Challenge{
		Text: challenge.Text(), Namespace: guard.ArmNamespace,
		ExpiresAtMS: challenge.IssuedAt + guard.ChallengeLife.Milliseconds(),
	}
}

func replayChallenge(_ *Local, tx *store.Tx, _ client.StageArmRequest, _ access.Span) (client.Challenge, error) {
	return describeChallenge(tx), nil
}

func replayProducer[Request any](_ *Local, tx *store.Tx, _ Request, _ access.Span) (client.Producer, error) {
	return describeProducer(tx), nil
}

// confirmArm arms the producer, given a signature of the challenge.
func (l *Local) confirmArm(ctx context.Context, req client.ConfirmArmRequest) (client.Producer, error) {
	key, err := guard.SSHSigner([]byte(req.Signature))
	if err != nil {
		return client.Producer{}, fault.Errorf(fault.BadSignature, "%v", err).WithHint("Give the file that `ssh-keygen -Y sign` wrote.")
	}
	return l.updateProducer(ctx, func(tx *store.Tx) error {
		s := spend.Load(tx)
		if err := s.Answerable(tx, record.Step{At: tx.Now, New: true}); err != nil {
			return err
		}
		arm := &record.Arm{Challenge: s.Challenge.Text(), Key: spend.KeyText(key), Signature: req.Signature}
		if !req.Rehearse {
			return tx.Add(arm)
		}
		if err := spend.CheckArm(arm); err != nil && !fault.Is(err, fault.NotHardware) {
			return err
		}
		// A hardware key's rehearsal must not leave a signature about that could arm.
		return l.newChallenge(tx, s.Challenge.WindowMS)
	})
}
