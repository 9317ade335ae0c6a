package irin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/report"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/verify"
)

var proveCommand = &command{
	Use:     "prove ID",
	Summary: "print a receipt that proves one directive's history, and reveals no other",
	About: `With --checkpoint, it also proves that the chain begins as the auditor's checkpoints say. The exit
status is 6 if the chain does not. A receipt carries the cosignatures on those, and the store's own.`,
	Example: `irin chain prove 3f9c --checkpoint auditors.checkpoint > receipt.json
irin verify receipt.json --key log.pub --checkpoint auditors.checkpoint`,
	Flags: []flag{checkpointFlag},
	Run:   connected(runProve),
}

func runProve(s *session) error {
	if chainFlag.IsSet() {
		return fault.Errorf(fault.Usage, "a receipt is signed with the log key, so only the log's owner can make one").
			WithHint("Ask the owner for `irin chain prove ID`. `irin outbox show ID --chain` shows the directive from your copy.")
	}
	given, err := s.checkpoints()
	if err != nil {
		return withCheckpointHint(err)
	}
	req := client.ProveRequest{Target: s.target()}
	for _, c := range given {
		req.Checkpoints = append(req.Checkpoints, string(c.Note))
	}
	var receipt client.Receipt
	if len(given) == 0 {
		receipt, err = client.Prove.Do(s.Ctx, s.conn, req.Target)
	} else {
		receipt, err = client.ProveAgainst.Do(s.Ctx, s.conn, req)
	}
	if err == nil {
		s.JSONLine(receipt.Receipt)
	}
	return err
}

// receiptOptions returns what the line says to trust. Without a key there or in a policy, that is the store's log keys.
func (s *session) receiptOptions() (o verify.ReceiptOptions, err error) {
	if o.Checkpoints, err = s.checkpoints(); err != nil {
		return o, withCheckpointHint(err)
	}
	if o.Policy, err = backend.Policy(); err != nil {
		return o, err
	}
	if o.Keys, err = backend.TrustedKeys(); err != nil || len(o.Keys) > 0 || o.Policy.NamesLogs() {
		return o, err
	}
	own, err := s.ownKeys(keys.Log)
	err = hintFor(err, fault.Usage, keyOrPolicyHint)
	for _, k := range own {
		o.Keys = append(o.Keys, k.Public)
	}
	return o, err
}

func withReceiptHint(err error) error {
	return hintFor(withCheckpointHint(err), fault.NoQuorum, "Ask the owner for a new receipt, made after `irin chain checkpoint --policy FILE`.")
}

// describeReach says which of the directive's lines the auditor's checkpoint covers, and which the witnesses saw.
func describeReach(f *text.Fields, r *verify.Finding) {
	if c := r.Checkpoint; c != nil {
		f.Add("checkpoint", "yours, of %s, covers %s", text.Count(c.Records, "record"), listRecords(r, c.Covered))
		describeUncovered(f, r, c, "your checkpoint does NOT cover")
	}
	if w := r.Witnessed; w != nil {
		var seen []string
		for _, s := range w.Sightings {
			seen = append(seen, listRecords(r, s.Seqs)+" "+describeSighting(&s.Sighting))
		}
		f.Add("quorum", "%s", w.Quorum)
		f.Add("witnessed", "%s", strings.Join(seen, "\n"))
		describeUncovered(f, r, &w.Coverage, "the cosignatures here do NOT cover")
		for _, warning := range witnessWarnings(&verify.Witnessed{Contradictions: w.Contradictions, Ignored: w.Ignored}) {
			f.Add("warning", "%s", warning)
		}
	}
}

func describeUncovered(f *text.Fields, r *verify.Finding, c *verify.Coverage, lack string) {
	switch {
	case c.Complete:
	case c.Status == "":
		f.Add("warning", "%s %s\nthat is all of them, so they could be from a forked history", lack, listRecords(r, c.Uncovered))
	default:
		f.Add("warning", "%s %s\nthose could be from a forked history; before them, the directive was %s", lack, listRecords(r, c.Uncovered), c.Status)
	}
}

// statusCaveat keeps the status from being read as covered when it is not.
func statusCaveat(r *verify.Finding) (caveat string) {
	if r.Checkpoint != nil && !r.Checkpoint.Complete {
		caveat += "; NOT covered by your checkpoint"
	}
	if r.Witnessed != nil && !r.Witnessed.Complete {
		caveat += "; NOT witnessed"
	}
	return caveat
}

// listRecords names records by their seq, and by their kind if they are in the history. Of a long list it names the ends.
func listRecords(r *verify.Finding, seqs []int64) string {
	const mostNamed = 8
	switch n := len(seqs); {
	case n == 0:
		return "none of the directive's records"
	case n > mostNamed:
		return fmt.Sprintf("its %d records from %d to %d", n, seqs[0], seqs[n-1])
	}
	words := make([]string, len(seqs))
	for i, seq := range seqs {
		words[i] = strconv.FormatInt(seq, 10)
		if j := slices.IndexFunc(r.History, func(d verify.Deed) bool { return d.Seq == seq }); j >= 0 {
			words[i] += " (" + r.History[j].Kind + ")"
		}
	}
	if len(words) == 1 {
		return "its record " + words[0]
	}
	return "its records " + strings.Join(words, ", ")
}

func (v *verifier) verifyReceipts(items []fence.Item) error {
	s := v.session
	options, err := v.options()
	if err != nil {
		return err
	}
	var findings []*verify.Finding
	for _, item := range items {
		finding, err := verify.ReceiptWith(item.Data, options)
		if err == nil {
			err = s.scope().Admits(finding.Envelope.Tenant)
		}
		if err != nil {
			return item.Place.Wrap(withReceiptHint(err))
		}
		findings = append(findings, finding)
	}
	for i, finding := range findings {
		if i > 0 && !s.WantsJSON() {
			s.Printf("")
		}
		if err := s.show(finding, func(f *text.Fields) { describeFinding(f, finding) }); err != nil {
			return err
		}
	}
	return nil
}

func describeFinding(f *text.Fields, r *verify.Finding) {
	f.Add("receipt", "valid, for directive %s", r.ID)
	if r.Test {
		f.Add("warning", "%s", testWarning)
	}
	for _, id := range r.Revoked {
		f.Add("warning", "the key %s was revoked after it signed", id)
	}
	describeReach(f, r)
	f.Add("log", "%s, at %s", r.Origin, text.Count(r.Records, "record"))
	f.Add("tenant", "%s", r.Envelope.Tenant)
	f.Add("job", "%s", r.Envelope.Job)
	describeSigning(f, r.AppendedAtMS, r.Envelope.CreatedAtMS, r.SignerID)
	describeHistory(f, r.History)
	f.Add("status", "%s as of %s, after %s%s", r.Status, text.Time(r.AsOfMS), text.Count(r.Attempts, "attempt"), statusCaveat(r))
	for _, run := range r.EarlierRuns {
		f.Add("attempt "+strconv.FormatInt(run.Attempt, 10), "%s", describeEarlierRun(&run))
	}
	describeHand(f, r.Hand, r.HandVouchedBy)
	if r.Run != nil {
		describeProvenRun(f, r.Run)
	}
	f.Add("provenance", "%s", explainProvenance(r.Provenance.Status))
	describeAccount(f, r.Account, nil, true)
	describeDropped(f, r.Dropped)
	f.Add("proven", "%s", strings.Join(r.Proven, "\n"))
	f.Add("not proven", "%s", strings.Join(r.NotProven, "\n"))
}

func describeProvenRun(f *text.Fields, r *verify.Run) {
	run := &client.Run{Hand: r.Hand, HandVouchedBy: r.HandVouchedBy, Grant: r.Grant, Check: r.Check, Usage: r.Usage, Net: r.Net}
	report.DescribeRun(f, run, nil)
	describeVerdicts(f, run)
}

// describeEarlierRun keeps a later, better confined attempt from hiding what an earlier one was allowed.
func describeEarlierRun(r *verify.Run) string {
	var details text.Fields
	describeProvenRun(&details, r)
	return fmt.Sprintf("ended as %s; its hand was %s, %s\n%s", r.EndCause, r.Hand, r.HandVouchedBy.Meaning(), details.String())
}
