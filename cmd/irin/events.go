package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
)

var eventsCommand = &command{
	Name:    "events",
	Summary: "print the chain's records, oldest first",
	About:   "With --json it prints the chain's own lines, byte for byte. To go on later, give the last seq to --after.",
	Example: "irin chain events --after 120 --follow --json",
	Flags: []flag{
		{Name: "after", Kind: cmdline.Number, Default: "-1", Usage: "start after this `SEQ`"},
		{Name: "follow", Kind: cmdline.Switch, Usage: "wait for more"},
		{Name: "id", Usage: "only the records of the directive with this `ID`"},
		{Name: "limit", Kind: cmdline.Number, Usage: "stop after `N` records"},
	},
	Run: connected(runEvents),
}

func runEvents(s *session) error {
	if err := s.positive("limit"); err != nil {
		return err
	}
	req := client.EventsRequest{Scope: s.scope(), ID: s.String("id"), From: s.Number("after") + 1, Limit: int(s.Number("limit"))}
	if s.On("follow") {
		if s.Given("chain") {
			return s.Usage("--follow needs a store: a chain file is read as it was when it was verified")
		}
		req.WaitMS = longPoll.Milliseconds()
	}
	for {
		events, err := client.ReadEvents.Do(s.Ctx, s.ops, req)
		if err != nil || len(events.Lines) == 0 && !s.On("follow") {
			return err
		}
		for _, line := range events.Lines {
			if err := s.printEvent(line); err != nil {
				return err
			}
		}
		req.From = events.Next
		if s.Given("limit") {
			req.Limit -= len(events.Lines)
			if req.Limit <= 0 {
				return nil
			}
		}
		if err := s.Out.Flush(); err != nil {
			return err
		}
	}
}

func (s *session) printEvent(line []byte) error {
	if s.On("json") {
		s.JSONLine(line)
		return nil
	}
	r, err := chain.Parse(line)
	if err != nil {
		return err
	}
	id, gist := gistOf(r)
	event := fmt.Sprintf("%-6d  %s  %-12s  %-12s  %s", r.Seq, text.Time(r.At), r.Kind, cmp.Or(id, "-"), text.Clip(gist, 100))
	s.Printf("%s", strings.TrimRight(event, " "))
	return nil
}

// gistOf picks the most telling members of a record, whatever its kind.
func gistOf(r chain.Record) (id, gist string) {
	type order struct {
		ID  string `json:"id"`
		Job string `json:"job"`
	}
	var b struct {
		order
		Envelope order `json:"envelope"`
		Account  struct {
			Report string `json:"report"`
		} `json:"account"`
		Origin string `json:"origin"`
		Tenant string `json:"tenant"`
		Name   string `json:"name"`
		KeyID  string `json:"kid"`
		Key    string `json:"key"`
		Value  string `json:"value"`
		Worker string `json:"worker"`
		Cause  string `json:"cause"`
		Reason string `json:"reason"`
		Text   string `json:"text"`
	}
	_ = json.Unmarshal(r.Body, &b) // a member of another type is merely not shown
	if r.Kind == "config" {
		return "", b.Key + " = " + b.Value
	}
	words := []string{b.Envelope.Job, b.Origin, b.Tenant, b.Name, b.KeyID, b.Worker, b.Cause, b.Reason, b.Text, b.Account.Report}
	id = cmp.Or(b.ID, b.Envelope.ID)
	return id[:min(len(id), 12)], strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), ": ")
}
