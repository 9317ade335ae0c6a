package rules

import (
	"errors"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/spend"
	"github.com/irin/irin/internal/rules/table"
)

// kinds lists every kind of record, with its check and its apply.
func kinds() []rule {
	return []rule{
		define(nil, keys.ApplyGenesis),
		define(nil, keys.ApplyRotate),
		define[record.Assume](nil, nil),
		define(checkTorn, nil),
		define(checkLoss, both(spend.AfterLoss, access.AfterLoss)),
		define(settings.CheckInit, settings.ApplyInit),
		define(settings.CheckConfig, both(settings.ApplyConfig, spend.AfterConfig)),
		define(keys.CheckEnroll, keys.ApplyEnroll),
		define(keys.CheckRevoke, both(keys.ApplyRevoke, outbox.AfterRevoke)),
		define(access.CheckToken, access.ApplyToken),
		define(nil, access.ApplyRevoke),
		define(nil, access.ApplyRequest),

		define(outbox.CheckDirective, outbox.ApplyDirective),
		define(outbox.CheckClaim, outbox.ApplyClaim),
		define(nil, outbox.ApplyHeartbeat),
		define(nil, outbox.ApplyLapse),
		define(outbox.CheckAck, outbox.ApplyAck),
		define(outbox.CheckJudged, outbox.ApplyJudged),
		define(outbox.CheckRelease, outbox.ApplyRelease),
		define(outbox.CheckNack, outbox.ApplyNack),
		define(outbox.CheckStop, outbox.ApplyStop),
		define(outbox.CheckOperatorAck, outbox.ApplyOperatorAck),
		define(outbox.CheckCancel, outbox.ApplyCancel),
		define(outbox.CheckExtend, outbox.ApplyExtend),

		define(hands.CheckSay, hands.ApplySay),
		define(hands.CheckAccept, hands.ApplyAccept),
		define(hands.CheckAttach, hands.ApplyAttach),
		define(hands.CheckMessage[record.Notify], hands.ApplyMessage[record.Notify]),
		define(hands.CheckMessage[record.Review], hands.ApplyMessage[record.Review]),
		define(hands.CheckMessage[record.Escalate], hands.ApplyMessage[record.Escalate]),
		define(hands.CheckOutput, hands.ApplyOutput),

		define(docs.CheckDoc, docs.ApplyDoc),
		define(docs.CheckProgress, docs.ApplyProgress),
		define(docs.CheckRemember, docs.ApplyRemember),
		define(nil, docs.ApplyRuling),

		define(escalation.CheckSentinel, escalation.ApplySentinel),
		define(nil, escalation.ApplyUnload),
		define(escalation.CheckFiring, escalation.ApplyFiring),
		define(escalation.CheckEscalation, escalation.ApplyEscalation),
		define(nil, escalation.ApplyRetry),
		define(nil, escalation.ApplyAnswered),
		define(spend.CheckWriterClaim, spend.ApplyWriterClaim),
		define(nil, spend.ApplyWriterRenew),
		define(nil, spend.ApplyWriterRelease),
		define(nil, spend.ApplyReserve),
		define(spend.CheckSettle, spend.ApplySettle),
		define(nil, spend.ApplyAcknowledge),
		define(spend.CheckArmKey, spend.ApplyArmKey),
		define(spend.CheckChallenge, spend.ApplyChallenge),
		define(spend.CheckArm, spend.ApplyArm),
		define(spend.CheckDisarm, spend.ApplyDisarm),
	}
}

func checkTorn(t *chain.Torn) error {
	if t.Size < 1 {
		return errors.New("a torn write has at least one byte")
	}
	return nil
}

func checkLoss(l *record.Loss) error {
	if l.HeadRecords < 0 || l.SetAside != nil && l.SetAside.Size < 1 {
		return errors.New("a loss cannot have a negative count, or set nothing aside")
	}
	return nil
}

// both applies a record that matters to two features.
func both[B any](first, second func(table.Tables, record.Step, B) error) func(table.Tables, record.Step, B) error {
	return func(t table.Tables, step record.Step, body B) error {
		if err := first(t, step, body); err != nil {
			return err
		}
		return second(t, step, body)
	}
}
