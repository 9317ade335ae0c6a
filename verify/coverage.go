package verify

import (
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/rules/record"
)

// A Coverage says which of a directive's records in a receipt are among the chain's first Records.
// The others rest on the word of the log key's holder, who could have shown somebody else different ones.
type Coverage struct {
	Records   int64   `json:"records"`
	Complete  bool    `json:"complete"` // all are covered, and so are the status and the account
	Covered   []int64 `json:"covered"`  // by their seq
	Uncovered []int64 `json:"uncovered"`
	Status    Status  `json:"status,omitzero"` // as the covered records leave it, if there are any
}

// A WitnessedCoverage is the [Coverage] by what a quorum has seen. Its other fields are as in [Witnessed].
type WitnessedCoverage struct {
	Coverage
	Quorum         string           `json:"quorum"`
	Sightings      []RecordSighting `json:"sightings"` // oldest first
	Contradictions []Contradiction  `json:"contradictions,omitempty"`
	Ignored        []string         `json:"ignored,omitempty"`
}

// A RecordSighting is the earliest [Sighting] of some of a directive's records.
type RecordSighting struct {
	Sighting
	Seqs []int64 `json:"seqs"`
}

// A step is one of the directive's records, and the status that it leaves.
type step struct {
	seq, atMS int64
	status    Status
}

func (v *replay) noteStep(r *chain.Record, body record.Body) {
	if _, own := record.About(body); own {
		it := outbox.Load(v.tables, outbox.Find(v.tables, v.finding.ID), r.At)
		v.steps = append(v.steps, step{r.Seq, r.At, it.Status})
	}
}

func (v *replay) coverage(records int64) Coverage {
	c := Coverage{Records: records}
	for _, s := range v.steps {
		if s.seq < records {
			c.Covered, c.Status = append(c.Covered, s.seq), s.status
		} else {
			c.Uncovered = append(c.Uncovered, s.seq)
		}
	}
	c.Complete = len(c.Uncovered) == 0
	return c
}

// checkEarlier checks that the chain of the receipt's own checkpoint begins with that of each other that it carries.
func (v *replay) checkEarlier(own Checkpoint, all []receipt.Earlier) error {
	if len(all) > 2*receipt.MaxGiven {
		return fmt.Errorf("it has over %d earlier checkpoints", 2*receipt.MaxGiven)
	}
	v.proven = []Checkpoint{own}
	for i, earlier := range all {
		c, err := ParseCheckpoint([]byte(earlier.Checkpoint))
		if err == nil {
			err = v.checkSigned(c)
		}
		if err != nil {
			return fmt.Errorf("its earlier checkpoint %d: %w", i+1, err)
		}
		if tlog.CheckTree(earlier.Proof, own.Size, own.Root, c.Size, c.Root) != nil {
			return fmt.Errorf("its chain does not begin with that of its earlier checkpoint of %d records: the log was forked, or the proof was changed", c.Size)
		}
		v.proven = append(v.proven, c)
	}
	return nil
}

func (v *replay) checkSigned(c Checkpoint) error {
	if c.Origin != v.finding.Origin {
		return errorf(OtherLog, "the checkpoint is of another log: its origin is %+.80q, and the receipt's is %q", c.Origin, v.finding.Origin)
	}
	err := c.Verify(v.logKeys...)
	if fault.Is(err, OtherLog) {
		return errorf(OtherLog, "no log key in the receipt signed the checkpoint: it is of another log, or the receipt's history lacks a change of key")
	}
	return err
}

// holdTo refuses a receipt unless its chain is proven to begin with that of each of the auditor's checkpoints.
func (v *replay) holdTo(checkpoints []Checkpoint) error {
	roots := map[int64]tlog.Hash{}
	for _, c := range v.proven {
		roots[c.Size] = c.Root
	}
	var longest int64
	var unproven error // A proof of a fork says more, so the search goes on.
	for _, c := range checkpoints {
		if err := v.checkSigned(c); err != nil {
			return err
		}
		switch root, ok := roots[c.Size]; {
		case ok && root != c.Root:
			return errorf(ChainRewritten, "the receipt is from a forked history: its first %d records are not those that the checkpoint signed", c.Size)
		case c.Size > v.finding.Records:
			unproven = errorf(NoProof, "the receipt is of a chain of %d records, and the checkpoint of %d: the receipt is older, or the log was rolled back",
				v.finding.Records, c.Size)
		case !ok:
			unproven = errorf(NoProof, "the receipt was not made for the checkpoint of %d records, and has no proof that it is of the same history", c.Size)
		}
		longest = max(longest, c.Size)
	}
	if unproven != nil || longest == 0 {
		return unproven
	}
	v.finding.Checkpoint = new(v.coverage(longest))
	v.noteCoverage(v.finding.Checkpoint, "your checkpoint signed")
	return nil
}

// holdToPolicy runs once the auditor's checkpoints are known to be of the receipt's chain, so their cosignatures count too.
func (v *replay) holdToPolicy(policy *Policy, checkpoints []Checkpoint) error {
	if policy == nil {
		return nil
	}
	if err := policy.CheckLog(v.finding.Origin, v.logKeys...); err != nil {
		return err
	}
	checkpoints = slices.Concat(v.proven, checkpoints)
	t := newTimeline(policy, checkpoints)
	for _, s := range v.steps {
		t.add(&chain.Entry{Record: chain.Record{Seq: s.seq, At: s.atMS}})
	}
	seen, err := t.conclude("the receipt's chain", checkpoints, v.finding.Records)
	if err != nil || policy.quorum == nil {
		return err
	}
	w := &WitnessedCoverage{Coverage: v.coverage(seen.Records), Quorum: seen.Quorum, Contradictions: seen.Contradictions, Ignored: seen.Ignored}
	if len(w.Covered) == 0 {
		return errorf(NoQuorum, "the receipt's cosignatures stop short of the directive: it is on line %d of the chain, and a quorum has cosigned up to line %d",
			w.Uncovered[0]+1, w.Records)
	}
	rest := w.Covered
	for _, s := range seen.Sightings {
		if n, _ := slices.BinarySearch(rest, s.Records); n > 0 {
			w.Sightings, rest = append(w.Sightings, RecordSighting{s, rest[:n:n]}), rest[n:]
		}
	}
	v.finding.Witnessed = w
	v.noteCoverage(&w.Coverage, "a quorum of witnesses saw")
	return nil
}

// noteCoverage says in the finding what a coverage proves, and what it leaves open.
func (v *replay) noteCoverage(c *Coverage, whose string) {
	f := &v.finding
	if c.Complete {
		f.Proven = append(f.Proven, "all of the directive's records here are in the history that "+whose)
		return
	}
	if len(c.Covered) > 0 {
		f.Proven = append(f.Proven, fmt.Sprintf("the directive's records before record %d are in the history that %s", c.Uncovered[0], whose))
	}
	f.NotProven = append(f.NotProven, fmt.Sprintf("that its records from %d on are not from a fork: they are past all that %s", c.Uncovered[0], whose))
}
