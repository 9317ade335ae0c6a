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
func (c *Cosigner) Sign(text []byte) ([]byte, error) {
	now := uint64(time.Now().Unix())
	signature, err := sig.SignWith(c.key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", now, text))
	signature = append(binary.BigEndian.AppendUint64(nil, now), signature...)
	if err == nil && !c.Verify(text, signature) {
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
		for _, c := range r.options.Checkpoints {
			if c.Origin == log.Genesis.Origin && c.Size >= largest.Size {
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
