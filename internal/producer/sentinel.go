package producer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/record"
)

const maxSentinelOutput = 1 << 20

// runSentinels runs the sentinels that are due. One that fails raises nothing and clears nothing, and is
// in the inbox until it works again.
func (p *Producer) runSentinels(ctx context.Context, sentinels []record.Sentinel) error {
	for _, s := range sentinels {
		if p.Scope.Admits(s.Tenant) != nil || time.Now().Before(p.due[s.Name]) {
			continue
		}
		p.due[s.Name] = time.Now().Add(clock.Millis(s.EveryMS))
		alarms, err := p.runSentinel(ctx, s)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		var observed client.Observed
		if err == nil {
			observed, err = outlast(ctx, p, "what a sentinel saw is not recorded", func(ctx context.Context) (client.Observed, error) {
				return client.Observe.Do(ctx, p.Service, client.ObserveRequest{Holder: p.Holder, Sentinel: s.Name, Alarms: alarms})
			})
		}
		if err != nil && !fault.Is(err, fault.WriterLost) {
			p.Warn("the sentinel %s is ignored this time: %v", s.Name, err)
			_, err = client.Observe.Do(ctx, p.Service, client.ObserveRequest{Holder: p.Holder, Sentinel: s.Name, Failure: failureOf(err)})
		}
		if fault.Is(err, fault.WriterLost) {
			return err
		}
		for _, id := range observed.Used {
			p.Warn("the sentinel %s fires again under the id %q, which was escalated before; a new alarm needs a new id",
				s.Name, id)
		}
	}
	return nil
}

func (p *Producer) runSentinel(ctx context.Context, s record.Sentinel) (_ []record.Alarm, err error) {
	box, err := sandbox.Open(nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	result := box.Run(sandbox.Command{Args: s.Command, Env: p.SentinelEnv, Dir: p.SentinelDir},
		sandbox.Limits{Time: clock.Millis(s.TimeoutMS), Output: maxSentinelOutput, Secrets: p.Council.Mask}, ctx.Done())
	// That is how grep and test say that they found nothing.
	quiet := result.Exit.Code == 1 && len(result.Stdout) == 0 && len(result.Stderr) == 0
	if !result.OK && !quiet {
		return nil, sentinelError{result.Ending, "; its stderr ends: " + stderrTail(result.Stderr)}
	}
	alarms, err := ParseAlarms(result.Stdout)
	if err != nil {
		return nil, sentinelError{"its output cannot be read", ": " + err.Error()}
	}
	return alarms, nil
}

// A sentinelError keeps what a sentinel printed apart, since that may hold a secret and the chain forgets nothing.
type sentinelError struct{ cause, printed string }

func (e sentinelError) Error() string { return e.cause + e.printed }

// failureOf returns what the chain may say of a failed run.
func failureOf(err error) string {
	if failed, ok := errors.AsType[sentinelError](err); ok {
		return text.Clip(failed.cause, record.MaxReason/4)
	}
	return "the producer could not run it, or record its alarms (" + string(fault.Classify(err).Code) + ")"
}

// ParseAlarms reads a sentinel's output: nothing, JSON objects, or plain text that is one reason.
func ParseAlarms(output []byte) (alarms []record.Alarm, err error) {
	if output, err = io.ReadAll(text.Decode(bytes.NewReader(output))); err != nil {
		return nil, err
	}
	output = bytes.TrimSpace(output)
	if len(output) > 0 && output[0] != '{' {
		reason := strings.ToValidUTF8(strings.ReplaceAll(string(output), "\r\n", "\n"), "\ufffd")
		return []record.Alarm{{Reason: text.Clip(reason, record.MaxReason/4), Urgency: "medium"}}, nil
	}
	dec := jsontext.NewDecoder(bytes.NewReader(output))
	for {
		object, err := dec.ReadValue()
		if errors.Is(err, io.EOF) {
			return alarms, nil
		}
		var alarm record.Alarm
		if err == nil {
			err = canon.Unmarshal(object, &alarm)
		}
		alarm.Urgency = cmp.Or(alarm.Urgency, "medium")
		if err == nil {
			err = escalation.CheckAlarm(&alarm)
		}
		if err != nil {
			return nil, fmt.Errorf("its alarm %d is not an object of reason, id, urgency and payload: %w", len(alarms)+1, err)
		}
		alarms = append(alarms, alarm)
		if len(alarms) > escalation.MaxAlarms {
			return nil, fmt.Errorf("it gives over %d alarms", escalation.MaxAlarms)
		}
	}
}
