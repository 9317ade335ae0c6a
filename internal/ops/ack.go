package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/store"
)

// A delivery is an account on its way through the gate.
type delivery struct {
	api.AckRequest
	entry   api.Entry
	command string
	judged  bool
	verdict *record.Verdict
	refusal string // why the gate refused it, if it did
}

// Ack delivers a run's account. If the gate has anything to check, that happens between two
// holdings of the lock.
func (l *Local) Ack(ctx context.Context, req api.AckRequest) (api.Changed, error) {
	if err := outbox.CheckAccount(&req.Account); err != nil {
		return api.Changed{}, err
	}
	if err := l.checkTranscript(req.Transcript); err != nil {
		return api.Changed{}, err
	}
	d := &delivery{AckRequest: req}
	changed, err := l.change(ctx, d.decide)
	if errors.Is(err, errUnjudged) {
		if err = l.judge(ctx, d); err == nil {
			changed, err = l.change(ctx, d.decide)
		}
	}
	if err != nil {
		return changed, err
	}
	if run := changed.Row.Run; run.Hand != record.Free {
		l.dropLiveLog(changed.Row.ID, run.Attempt)
	}
	if d.refusal != "" && !changed.Repeated {
		return changed, gateRefusal(d.refusal, &changed.Row)
	}
	return changed, nil
}

func gateRefusal(reason string, row *api.Row) error {
	return api.Errorf(api.GateRefused, "%s; directive %s is %s", reason, row.ID, row.Status)
}

var errUnjudged = errors.New("the gate has yet to judge the account")

func (d *delivery) decide(tx *store.Tx) (outbox.Item, record.Body, error) {
	it, run, err := findRun(tx, d.Hold)
	if err != nil || run.Cause == record.Delivered {
		return it, nil, err
	}
	if err := checkLive(&it, &run); err != nil {
		return it, nil, err
	}
	if d.Statement == nil && !d.judged {
		d.Account = d.Account.With(run.Artifacts)
	}
	d.command = settings.Get(tx, settings.GateCommand)
	if !d.judged && (d.command != "" || len(d.Account.Files()) > 0) {
		// What the rules would refuse anyway is not worth the gate's time.
		ack := &record.Ack{Account: d.Account, Statement: d.Statement}
		if err := cmp.Or(outbox.CheckAck(ack), it.MayDeliver(tx, &d.Account, d.Statement)); err != nil {
			return it, nil, err
		}
		d.entry, err = entryAt(tx, it.Seq)
		return it, nil, cmp.Or(err, errUnjudged)
	}
	if err := addTranscript(tx, &it, &run, d.Transcript); err != nil {
		return it, nil, err
	}
	if d.refusal == "" {
		return it, &record.Ack{Ref: it.Ref(), Account: d.Account, Gate: d.verdict, Statement: d.Statement}, nil
	}
	stop := &record.Stop{Ref: it.Ref(), Cause: record.GateRefused, Reason: d.refusal, Gate: d.verdict, DelayMS: backoff(&run)}
	if d.verdict != nil {
		stop.Account = &d.Account
	}
	return it, stop, nil
}

func (l *Local) judge(ctx context.Context, d *delivery) (err error) {
	d.judged = true
	for _, file := range d.Account.Files() {
		// The caller can mend a file that it names only now, and so keeps its run.
		declared := slices.ContainsFunc(d.entry.Row.Run.Artifacts, func(a record.Artifact) bool { return a.File == file })
		if !declared {
			if err := l.checkUploaded(file); err != nil {
				return err
			}
		}
		err := l.evidence().Check(file)
		if declared && api.Is(err, api.BadEvidence) {
			d.refusal = fmt.Sprintf("the gate refused the account: %v", err)
			return nil
		}
		if err != nil {
			return err
		}
	}
	if d.command == "" {
		return nil
	}
	// The worker is not to lose its lease to the time that the gate takes.
	if lease := (gateTimeout + gateMargin).Milliseconds(); d.entry.Row.Run.LeaseUntilMS < d.entry.NowMS+lease {
		renewal := api.HeartbeatRequest{Hold: d.Hold, LeaseMS: lease}
		if _, err := l.aside().Heartbeat(context.WithoutCancel(ctx), renewal); err != nil {
			return err
		}
	}
	d.entry.Row.Account = &d.Account
	d.verdict, err = l.runGate(d.command, &d.entry.Row)
	if err == nil && !d.verdict.Passed {
		d.refusal = "the gate refused the account (" + d.verdict.Ending + ")"
	}
	return err
}

// OperatorAck closes a directive on the operator's word.
func (l *Local) OperatorAck(ctx context.Context, req api.OperatorAckRequest) (api.Changed, error) {
	if err := l.checkAccount(&req.Account); err != nil {
		return api.Changed{}, err
	}
	return l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		it, err := find(tx, req.Target)
		if it.Status == api.Acked {
			return it, nil, err
		}
		return it, &record.OperatorAck{Ref: it.Ref(), Account: req.Account}, err
	})
}

// checkAccount refuses a malformed account, and one whose files are not in evidence.
func (l *Local) checkAccount(account *record.Account) error {
	if err := outbox.CheckAccount(account); err != nil {
		return err
	}
	return l.checkEvidence(account.Files()...)
}
