package standing

import (
	"crypto"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// A Cosigner is a [note.Signer] that makes the cosignatures of c2sp.org/tlog-cosignature. The library's own
// signer needs the key's seed, which an ssh-agent never gives. Its verifier checks each signature.
type Cosigner struct {
	note.Verifier
	key crypto.Signer
}

// CosignerKey returns the name that goes with a key, and the verifier key that a witness policy lists.
func CosignerKey(key ed25519.PublicKey) (name, vkey string, err error) {
	name = "irin-auditor-" + sig.KeyID(key)
	if vkey, err = note.NewEd25519VerifierKey(name, key); err == nil {
		vkey, err = cosignature.VKeyToCosignatureV1(vkey)
	}
	return name, vkey, err
}

// NewCosigner returns the cosigner that has a key.
func NewCosigner(key crypto.Signer) (*Cosigner, error) {
	_, vkey, err := CosignerKey(sig.Public(key))
	if err != nil {
		return nil, err
	}
	verifier, err := cosignature.NewVerifierForCosignatureV1(vkey)
	return &Cosigner{verifier, key}, err
}

// Sign implements [note.Signer].
func (c *Cosigner) Sign(message []byte) ([]byte, error) {
	now := uint64(time.Now().Unix())
	signature, err := sig.SignWith(c.key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", now, message))
	signature = append(binary.BigEndian.AppendUint64(nil, now), signature...)
	if err == nil && !c.Verify(message, signature) {
		err = errors.New("the cosignature does not verify")
	}
	return signature, err
}

// cosign follows an audit that has held every checkpoint to the chain. All that a state ever cosigns of a
// log are thus of one history.
func (r *round) cosign(cosigner *Cosigner) error {
	for i := range slices.Backward(r.memory.Logs) {
		log := &r.memory.Logs[i]
		var largest verify.Checkpoint
		for _, c := range r.checkpointsOf(log) {
			if c.Size >= largest.Size {
				largest = c
			}
		}
		if largest.Size == 0 {
			continue
		}
		// A cosignature also says that, at its time, the cosigner knew of no larger checkpoint.
		if largest.Size < log.Cosigned {
			return fault.Errorf(fault.Conflict, "the checkpoint has %d records, and this auditor has cosigned one of %d", largest.Size, log.Cosigned).
				WithHint("Get a newer checkpoint.")
		}
		if i := log.lastSettled(time.Now()); i >= 0 && largest.Size < log.Growth[i].Records {
			return fault.Errorf(fault.Conflict, "the checkpoint has %d records, and this auditor had seen %d by %s",
				largest.Size, log.Growth[i].Records, text.Time(log.Growth[i].AtMS)).WithHint("Get a newer checkpoint.")
		}
		if largest.Size > log.Cosigned {
			log.Cosigned = largest.Size
			if err := r.save(); err != nil {
				return err
			}
		}
		_, err := note.Open(largest.Note, nil)
		opened, ok := errors.AsType[*note.UnverifiedNoteError](err)
		if !ok {
			return err
		}
		signed, err := note.Sign(opened.Note, cosigner)
		r.result.Cosigned = string(signed)
		return err
	}
	return fault.Errorf(fault.Usage, "there is no checkpoint to cosign")
}

// A growth says by when so many records had been seen.
type growth struct {
	Records int64 `json:"records"`
	AtMS    int64 `json:"at_ms"`
}

// checkpointLag is how long a checkpoint may trail the chain, as on a busy log it does, and still be cosigned.
const checkpointLag = 5 * time.Minute

// noteGrowth keeps one growth a minute, back to the last that a checkpoint must cover.
func (l *seenLog) noteGrowth(now time.Time) {
	l.Growth = slices.DeleteFunc(slices.Clone(l.Growth[max(0, l.lastSettled(now)):]), func(g growth) bool { return g.AtMS/60_000 == now.Unix()/60 })
	l.Growth = append(l.Growth, growth{l.Records, now.UnixMilli()})
}

// lastSettled returns the index of the last growth that a checkpoint must cover, or -1.
func (l *seenLog) lastSettled(now time.Time) int {
	for i, g := range slices.Backward(l.Growth) {
		if now.Sub(time.UnixMilli(g.AtMS)) > checkpointLag {
			return i
		}
	}
	return -1
}
