package main

import (
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
)

var spendCommand = &command{
	Name:    "spend",
	Summary: "show what the producer has spent today, and the most that it still can",
	About: `The loss bound is the most that can be spent after a disarm:
min(daily_ceiling, charge_unit * claims_per_tick + in flight). It holds while no call costs more than
its reserve, which irin can only see afterwards.`,
	Example: "irin spend",
	Flags:   []flag{{Name: "acknowledge", Kind: cmdline.Switch, Usage: "let the producer go on after an overshoot"}},
	Run:     connected(runSpend),
}

func runSpend(s *session) error {
	look := client.ShowProducer.Do
	if s.On("acknowledge") {
		look = client.Acknowledge.Do
	}
	state, err := look(s.Ctx, s.ops, client.Empty{})
	if err != nil {
		return err
	}
	return s.show(state, func(f *text.Fields) {
		f.Add("today", "%v of %v, on %s UTC", state.Today, state.DailyCeiling, state.Day)
		f.Add("in flight", "%v", state.InFlight)
		f.Add("charge unit", "%v, for up to %s a round", state.ChargeUnit, text.Count(state.ClaimsPerTick, "call"))
		f.Add("loss bound", "%v", state.LossBound)
		describeProducer(f, state)
		for _, k := range state.ArmKeys {
			kind, _, _ := strings.Cut(k.Key, " ")
			f.Add("arming key", "%s (%s)", k.Name, kind)
		}
	})
}

func describeProducer(f *text.Fields, state client.Producer) {
	if state.Arm != nil {
		f.Add("armed", "until %s, by %s", text.Time(state.Arm.Until), state.Arm.KeyName)
	} else {
		f.Add("armed", "no")
	}
	if state.Writer != nil {
		f.Add("producer", "%s, last heard at %s", state.Writer.Holder, text.Time(state.Writer.RenewedAt))
	} else {
		f.Add("producer", "none holds the writer claim")
	}
	if state.Overshoot != nil {
		f.Add("overshoot", "the call settled at seq %d cost more than its reserve, so the producer is stopped", *state.Overshoot)
	}
}
