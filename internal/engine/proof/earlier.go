package proof

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/verify"
)

// LogKeys returns every key that the log has had.
func LogKeys(tx *store.Tx) (all []ed25519.PublicKey) {
	for _, k := range keys.Named(tx, string(keys.Log)) {
		if k.Role == keys.Log {
			all = append(all, k.Public)
		}
	}
	return all
}

// ParseGiven reads the checkpoints that a receipt is asked for.
func ParseGiven(notes []string) (given []verify.Checkpoint, _ error) {
	if len(notes) > receipt.MaxGiven {
		return nil, fault.Errorf(fault.TooLarge, "a receipt can be made for %d checkpoints at most, and these are %d", receipt.MaxGiven, len(notes)).
			WithHint("The newest is enough, once an audit has found the others to be of the same chain.")
	}
	for _, text := range notes {
		c, err := verify.ParseCheckpoint([]byte(text))
		if err != nil {
			return nil, err
		}
		given = append(given, c)
	}
	return given, nil
}

// Dating picks, from a store's cosigned checkpoints, those that date a directive best: for each witness, the first
// with the directive's first record, the first with its last, and the newest. It passes over any that a loss has undone.
func Dating(tx *store.Tx, it *outbox.Item, origin string, kept []verify.Checkpoint) (picked []verify.Checkpoint) {
	if len(kept) == 0 {
		return nil
	}
	logKeys, wanted := LogKeys(tx), make([]bool, len(kept))
	pick := func(seen map[string]bool, i int) {
		signers := signersOf(kept[i])
		if slices.ContainsFunc(signers, func(s string) bool { return !seen[s] }) && CheckOwn(tx, origin, kept[i], logKeys) == nil {
			wanted[i] = true
			for _, s := range signers {
				seen[s] = true
			}
		}
	}
	newest, sawFirst, sawLast := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, c := range kept {
		if c.Size > it.Seq {
			pick(sawFirst, i)
		}
		if c.Size > it.Last {
			pick(sawLast, i)
		}
		pick(newest, len(kept)-1-i)
	}
	for i, c := range kept {
		if wanted[i] {
			picked = append(picked, c)
		}
	}
	return picked[max(0, len(picked)-receipt.MaxGiven):]
}

// signersOf names the keys that a checkpoint has signatures of.
func signersOf(c verify.Checkpoint) (signers []string) {
	_, err := note.Open(c.Note, nil)
	if unverified, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		for _, s := range unverified.Note.UnverifiedSigs {
			signers = append(signers, fmt.Sprint(s.Name, "+", s.Hash))
		}
	}
	return signers
}

// Tie adds to a receipt the proof that the chain of its own checkpoint begins with that of each other. It refuses a
// given one that is not of the chain. One that says the same as an earlier one adds only its cosignatures.
func Tie(tx *store.Tx, r *receipt.Receipt, own verify.Checkpoint, given, cosigned []verify.Checkpoint) error {
	logKeys := LogKeys(tx)
	for _, c := range given {
		if err := CheckOwn(tx, own.Origin, c, logKeys); err != nil {
			return explain(err)
		}
	}
	all := []verify.Checkpoint{own}
	for _, c := range slices.Concat(cosigned, given) {
		if i := slices.IndexFunc(all, func(have verify.Checkpoint) bool { return have.Size == c.Size }); i >= 0 {
			if merged, err := all[i].Merge(c); err == nil {
				all[i] = merged
				continue
			}
		}
		all = append(all, c)
	}
	r.Checkpoint = string(all[0].Note)
	for _, c := range all[1:] {
		hashes, err := Consistency(tx, c.Size, own.Size)
		if err != nil {
			return err
		}
		r.Earlier = append(r.Earlier, receipt.Earlier{Checkpoint: string(c.Note), Proof: hashes})
	}
	return nil
}

// explain tells the owner why no receipt can be made for a checkpoint.
func explain(err error) error {
	switch failure := fault.Classify(err); failure.Code {
	case fault.ChainShorter, fault.ChainRewritten:
		return failure.WithHint("This store was rolled back, restored or forked since, so no receipt can meet that checkpoint. Tell the auditor.")
	case fault.OtherLog:
		return failure.WithHint("Give a checkpoint of the log that has the directive. For a closed log, that is its folder in %s/, as --dir. "+
			"If the origin is right, this store was rolled back to before a change of key.", store.ArchiveDir)
	default:
		return err
	}
}
