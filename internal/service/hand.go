package service

import (
	"cmp"
	"context"
	"fmt"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/hands"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handleWrite(client.Speak, renewal, (*Local).speak, replayChange)
}

// speak records what a hand says or does. For a free hand, whose lease is its silence timer, it
// also renews the lease.
func (l *Local) speak(ctx context.Context, req client.SpeakRequest) (client.Changed, error) {
	speech, err := l.prepareSpeech(req)
	if err != nil {
		return client.Changed{}, err
	}
	var overspent error
	changed, err := l.change(ctx, func(tx *store.Tx) (outbox.Item, record.Body, error) {
		overspent = nil // the store may run this again
		it, err := findLive(tx, req.Hold)
		if err != nil {
			return it, nil, err
		}
		var say record.Say
		if req.Say != nil {
			// An amount is added under the lock, so that none is lost to another caller's.
			if say, err = req.Say.Record(it.Run.Spent); err != nil {
				return it, nil, err
			}
		}
		if it.Run.MeteredIn != "" {
			say.Spent = 0 // The hand's text and its silence still count, and [client.Say.Warning] tells it of the rest.
		}
		if it.Run.Overspends(say.Spent) {
			reason := fmt.Sprintf("it spent %d, past the %d accepted", say.Spent, it.Run.Accepted)
			overspent = budgetStop(reason)
			return it, &record.Stop{Ref: it.Ref(), Cause: record.Budget, Reason: reason, Spent: say.Spent}, nil
		}
		if it.Run.Hand == record.Free {
			err = tx.Add(heartbeat(tx, &it, max(it.Run.Lease.Until-it.Run.Lease.From, say.QuietForMS)))
		}
		if req.Say != nil {
			say.Ref = it.Ref()
			return it, &say, err
		}
		return it, speech(it.Ref()), err
	})
	if err == nil {
		err = overspent
	}
	return changed, err
}

func budgetStop(reason string) error {
	return fault.Errorf(fault.OverBudget, "the run is stopped: %s", reason)
}

func heartbeat(tx *store.Tx, it *outbox.Item, length int64) *record.Heartbeat {
	return &record.Heartbeat{Ref: it.Ref(), LeaseUntilMS: it.Offer(tx.Now, length), UsedMS: it.Used(tx.Now)}
}

// prepareSpeech keeps the files of a speech, and returns what makes its record. A say is only checked,
// as its record depends on the run.
func (l *Local) prepareSpeech(req client.SpeakRequest) (func(record.Ref) record.Body, error) {
	switch s := req.Speech; {
	case s == (client.Speech{Say: s.Say}) && s.Say != nil:
		say, err := s.Say.Record(0)
		return nil, cmp.Or(err, hands.CheckSay(&say))
	case s == (client.Speech{Accept: s.Accept}) && s.Accept != nil:
		return func(ref record.Ref) record.Body { return &record.Accept{Ref: ref, Amount: *s.Accept} }, nil
	case s == (client.Speech{Attach: s.Attach}) && s.Attach != nil:
		err := l.checkEvidence(s.Attach.File)
		return func(ref record.Ref) record.Body { return &record.Attach{Ref: ref, Artifact: *s.Attach} }, err
	case s == (client.Speech{Message: s.Message}) && s.Message != nil:
		return prepareMessage(*s.Message)
	case s == (client.Speech{Progress: s.Progress}) && s.Progress != nil:
		file, err := l.putProgress(req.Hold, *s.Progress)
		return func(ref record.Ref) record.Body { return &record.Progress{Ref: ref, File: file} }, err
	case s == (client.Speech{Remember: s.Remember}) && s.Remember != nil:
		remember := record.Remember{Shelf: s.Remember.Shelf}
		err := docs.CheckRemember(&remember)
		if err == nil {
			remember.SHA256, err = l.putMemory(req.Hold, s.Remember.Text)
		}
		return func(ref record.Ref) record.Body { remember.Ref = ref; return &remember }, err
	}
	return nil, fault.Errorf(fault.Usage, "a speech is exactly one of say, accept, attach, message, progress and remember")
}

func prepareMessage(m client.Message) (func(record.Ref) record.Body, error) {
	switch m.Verb {
	case fence.Notify:
		return func(ref record.Ref) record.Body { return &record.Notify{Ref: ref, Text: m.Text} }, nil
	case fence.Review:
		return func(ref record.Ref) record.Body { return &record.Review{Ref: ref, Text: m.Text} }, nil
	case fence.Escalate:
		return func(ref record.Ref) record.Body { return &record.Escalate{Ref: ref, Text: m.Text} }, nil
	default:
		return nil, fault.Errorf(fault.OutOfRange, "a message's verb is notify, review or escalate, not %+.40q", m.Verb)
	}
}
