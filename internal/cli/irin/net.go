package irin

import (
	"bufio"
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/report"
)

var runNetCommand = &command{
	Use:     "net ID",
	Summary: "list a run's model calls and connections, allowed or refused",
	About: `The list is the gateway's, checked against its hash, and holds no content. It is recorded when the
run ends. Tokens marked with * are the call's reserve, because the provider's figures never arrived.`,
	Example: "irin runs net 3f9c --json | jq 'select(.allowed | not)'",
	Flags:   []flag{attemptFlag},
	Run:     connected(runRunNet),
}

var netColumns = columns[client.NetEntry]{"TIME,HOST,MODEL,IN,OUT,RESULT+,SENT?,RECEIVED?,KIND?", func(e client.NetEntry) []string {
	tokens := func(n int64) string {
		switch {
		case e.AtReserve:
			return fmt.Sprint(n, "*")
		case e.InputTokens+e.OutputTokens == 0:
			return "-"
		}
		return strconv.FormatInt(n, 10)
	}
	return []string{
		time.UnixMilli(e.AtMS).UTC().Format(time.TimeOnly), cmp.Or(e.Host, "-"), cmp.Or(e.Model, "-"), tokens(e.InputTokens), tokens(e.OutputTokens),
		netResult(e), text.Size(e.BytesSent), text.Size(e.BytesReceived), e.Kind,
	}
}}

func netResult(e client.NetEntry) string {
	result := "REFUSED"
	if e.Allowed {
		result = "allowed"
	}
	if e.Count > 1 {
		result += fmt.Sprintf(" %d times", e.Count)
	}
	if e.Allowed && e.Status != 0 {
		result += fmt.Sprintf(" (%d)", e.Status)
	}
	if e.Reason != "" {
		result += ": " + e.Reason
	}
	return result
}

func runRunNet(s *session) error {
	run, err := client.ShowRun.Do(s.Ctx, s.conn, s.runRequest())
	if err != nil {
		return err
	}
	if warning := report.Warning(run.Hand); warning != "" {
		s.Notef("%s", warning)
	}
	if run.Net == nil {
		s.Notef("%s", whyNoList(&run.Run))
		return nil
	}
	list, err := s.openEvidence(run.ID.String(), run.Net.List)
	if err != nil {
		return err
	}
	defer list.Close()
	// A worker wrote the list, so it may be of any length, and is printed a part at a time.
	const part = 10_000
	var entries []client.NetEntry
	lines := bufio.NewScanner(list)
	for err == nil && lines.Scan() {
		if len(entries) == part {
			if err := netColumns.print(s, entries); err != nil {
				return err
			}
			entries = nil
		}
		entries = append(entries, client.NetEntry{})
		err = json.Unmarshal(lines.Bytes(), &entries[len(entries)-1])
	}
	if err = cmp.Or(err, lines.Err()); err != nil {
		return fault.Errorf(fault.BadEvidence, "the file %s is not a list of calls: %v", run.Net.List.SHA256, err).
			WithHint("The chain is not at fault: that is what the run's worker handed in.")
	}
	return netColumns.print(s, entries)
}

func whyNoList(run *client.Run) string {
	var calls int64
	if run.Usage != nil {
		calls = run.Usage.Calls
	}
	switch g := run.Grant; {
	case g == nil || len(g.API)+len(g.Allow) == 0:
		return "the run had no gateway, so there is no list"
	case run.EndCause == nil:
		return fmt.Sprintf("the list is recorded when the run ends; so far it has made %s", text.Count(calls, "model call"))
	case calls > 0 || run.Output == nil || run.Output.Recovered:
		return fmt.Sprintf("its supervisor has handed in no list; the chain counts %s", text.Count(calls, "model call"))
	}
	return "none"
}
