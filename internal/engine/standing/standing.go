// Package standing is an auditor that remembers. Each [Auditor.Round] has two steps:
//
//  1. It adds the source's new lines to its own copy of the chain, as far as their links and seals hold
//     (take.go). A source that does not go on from what was seen is a breach (breach.go).
//  2. It has [verify.Chain] audit that copy, going on from the tables that the last round left (audit.go).
//
// So a sealed record is remembered even if it breaks a rule, and damaged tables cost only a replay of the copy.
package standing

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// An Auditor keeps its state in Dir.
type Auditor struct {
	Dir      string
	Key      ed25519.PublicKey // must have sealed one of the logs; the default is a store's own, or else a policy's
	Source   Source
	Progress func(done, total int64) // if set

	memory memory
}

// A Result is a report of the whole chain.
type Result struct {
	verify.Report
	// Unsealed is how many bytes follow the last seal. They are left for the next round.
	Unsealed int64 `json:"unsealed_bytes,omitzero"`
	// Proof is the folder that shows a breach.
	Proof string `json:"proof,omitzero"`
	// Cosigned is the checkpoint with the auditor's cosignature.
	Cosigned string `json:"cosigned,omitzero"`
}

// A round is one call of [Auditor.Round].
type round struct {
	*Auditor
	key     ed25519.PublicKey
	options verify.Options
	shown   map[chain.Hash]*Log // the logs that it has read
	sealed  bool                // the trusted key sealed some of what it has taken
	result  Result
}

// Round audits what is new. It uses the options as [verify.Chain] does, except for Quick, Head, CheckFile and
// Predecessors, and returns a result when that returns a report. If all is well and there is a cosigner, it
// cosigns the largest checkpoint of the latest log that has one.
func (a *Auditor) Round(options verify.Options, cosigner *Cosigner) (_ *Result, err error) {
	lock, err := a.open()
	if err != nil {
		return nil, err
	}
	r := &round{Auditor: a, key: a.Key, options: options, shown: map[chain.Hash]*Log{}}
	defer func() {
		for _, log := range r.shown {
			log.close()
		}
		err = cmp.Or(err, lock.Release())
	}()
	// The source is opened under the lock, or another auditor might since have seen more of it.
	if err = r.recallBreach(); err == nil {
		err = r.catchUp()
	}
	if err == nil && cosigner != nil {
		err = r.cosign(cosigner)
	}
	if err == nil {
		return &r.result, nil
	}
	failure := fault.Classify(err)
	if failure.Code.Exit() != fault.BadChain.Exit() {
		return nil, err
	}
	report := &r.result.Report
	report.OK, report.Error, report.Message, report.KeyID, report.Checked, report.NotChecked = false, failure.Code, failure.Message, "", nil, nil
	if bad, ok := errors.AsType[*chain.Error](err); ok {
		report.Line = bad.Line
	}
	return &r.result, err
}

// catchUp takes and audits each log from the last that was seen to the source's current one.
func (r *round) catchUp() error {
	current, err := r.Source.Current()
	if err != nil {
		return err
	}
	id := current.id()
	if r.shown[id] = current; r.key == nil {
		r.key = current.ownKey
	}
	if r.key == nil && !r.options.Policy.NamesLogs() {
		return fault.Errorf(fault.BadKey, "the store's own key cannot be read").WithHint("Name the log key to trust with --key.")
	}
	want, err := r.startingLog(current)
	for i := max(len(r.memory.Logs)-1, 0); err == nil; i++ {
		if want != id {
			if r.shown[want], err = r.Source.Closed(want); err != nil {
				break
			}
		}
		if err = r.takeAndAudit(i, want, want == id); err != nil {
			break
		}
		if want == id {
			return r.auditEarlierCheckpoints()
		}
		if i >= len(r.memory.Logs) || !r.memory.Logs[i].closed() {
			return r.stranger(current)
		}
		want = r.memory.Logs[i].Next
	}
	return err
}

// startingLog returns the last log that was seen, or else the oldest that the source offers.
func (r *round) startingLog(current *Log) (chain.Hash, error) {
	logs := r.memory.Logs
	if len(logs) == 0 {
		return cmp.Or(current.first, current.oldest, current.id()), nil
	}
	seen := func(id chain.Hash) int { return slices.IndexFunc(logs, func(l seenLog) bool { return l.ID == id }) }
	if i := seen(current.id()); i >= 0 && i < len(logs)-1 {
		return chain.Hash{}, r.rolledBackTo(current, i)
	}
	if last := &logs[len(logs)-1]; current.first != (chain.Hash{}) && seen(current.first) < 0 && current.first != last.Next {
		return chain.Hash{}, fault.Errorf(fault.Usage, "the first predecessor is not a log that this auditor has seen, or the one after those").
			WithHint("To begin with an earlier log, use a new --state.")
	}
	return logs[len(logs)-1].ID, nil
}

// takeAndAudit brings the i-th log up to date, if the source has it.
func (r *round) takeAndAudit(i int, id chain.Hash, isCurrent bool) error {
	shown := r.shown[id]
	if shown == nil {
		return nil
	}
	own, err := r.openCopy(i)
	if err != nil {
		return err
	}
	defer own.close()
	for mended := false; ; mended = true {
		flaw, err := r.take(own, shown, isCurrent)
		if err != nil {
			return err
		}
		key, options := r.key, r.optionsFor(i)
		if !isCurrent {
			if own.seen.Records == 0 {
				return cmp.Or(flaw, error(errChanging))
			}
			// The trusted key may have sealed only a later log. The audit of the current one demands it.
			key, options = own.seen.Genesis.Key, verify.Options{}
		}
		options.Head, options.CheckFile = shown.head, shown.checkFile
		report, err := r.audit(own, key, options)
		if err := r.vouch(report); err != nil {
			return err
		}
		if !fault.Is(err, fault.BadChain) || flaw != nil || own.intact() {
			return r.conclude(own, shown, report, cmp.Or(err, flaw, shown.headErr))
		}
		// The auditor's own disk is at fault, and not the log.
		if mended {
			return own.damaged()
		}
		if err := r.compare(own, shown); err != nil {
			return err
		}
	}
}

// optionsFor returns the options for the current log, which is the i-th. They lack the checkpoints of earlier
// logs, but have those that are of no log, which the audit refuses.
func (r *round) optionsFor(i int) verify.Options {
	earlier := func(c verify.Checkpoint) bool {
		return slices.ContainsFunc(r.memory.Logs[:i], func(l seenLog) bool { return l.Genesis.Origin == c.Origin })
	}
	o := r.options
	o.Checkpoints, o.Enclosed = slices.DeleteFunc(slices.Clone(o.Checkpoints), earlier), slices.DeleteFunc(slices.Clone(o.Enclosed), earlier)
	return o
}

// checkpointsOf returns all the round's checkpoints of a log, wherever they are from.
func (r *round) checkpointsOf(log *seenLog) []verify.Checkpoint {
	return slices.DeleteFunc(slices.Concat(r.options.Checkpoints, r.options.Enclosed), func(c verify.Checkpoint) bool { return c.Origin != log.Genesis.Origin })
}

// auditEarlierCheckpoints holds each closed log to its checkpoints.
func (r *round) auditEarlierCheckpoints() error {
	for i, log := range r.memory.Logs[:len(r.memory.Logs)-1] {
		of := r.checkpointsOf(&log)
		if len(of) == 0 {
			continue
		}
		own, err := r.openCopy(i)
		if err != nil {
			return err
		}
		if _, err = r.audit(own, log.Key, verify.Options{Checkpoints: of}); fault.Is(err, fault.BadChain) && !own.intact() {
			err = own.damaged()
		}
		err = r.keepIfContradicted(own, err)
		if own.close(); err != nil {
			return err
		}
	}
	return nil
}
