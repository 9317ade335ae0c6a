package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
)

// A write that comes with an idempotency key is followed on the chain by a request record. If the
// key is there already, the write's update fails, and its handler's replay gives the answer.

// A once is a write that its client may repeat.
type once struct {
	secret []byte     // follows from the key, the operation and the token
	digest chain.Hash // of what the request asks
	first  bool       // its last update found that it is no repeat
}

var (
	errRepeat     = errors.New("the request has been made before")
	errNotARepeat = fault.Errorf(fault.Conflict, "the request's secret was used before, for another request").
			WithHint("Make a new secret for each request, and send the same one only with a repeat.")
)

// WithIdempotencyKey returns the operations for a write that its client may repeat under the same key.
func (l *Local) WithIdempotencyKey(key string) *Local {
	caller := *l
	caller.idempotencyKey = key
	return &caller
}

// newOnce binds the key to the token itself, not to its hash, which is public. So nobody else can
// work out the handles that follow from it, however poor the key.
func (l *Local) newOnce(op *client.Spec, request any) (*once, error) {
	asked := sha256.New()
	err := json.MarshalWrite(asked, request, l.inputs.asItems(), jsontext.AllowDuplicateNames(true)) // decoding it has refused them
	secret := sig.Derive([]byte(l.bearer), op.Path, l.idempotencyKey)
	return &once{secret: secret, digest: chain.Hash(sig.Derive(secret, "request", asked.Sum(nil)))}, err
}

// update runs the change that the request asks for. One that is cancelled before its commit writes nothing.
func (l *Local) update(ctx context.Context, change func(*store.Tx) error) error {
	if c := l.store.batched; c != nil {
		return c.join(l.store.admit(change))
	}
	return l.store.updateWithoutKey(func(tx *store.Tx) error {
		if err := l.checkFirstTime(tx); err != nil {
			return err
		}
		return l.apply(ctx, tx, change)
	})
}

func (l *Local) checkFirstTime(tx *store.Tx) error {
	if l.once == nil {
		return nil
	}
	if l.once.first = access.RecordsOf(tx, chain.Sum(l.once.secret)).End == 0; !l.once.first {
		return errRepeat
	}
	return nil
}

// apply runs a change, and notes its request if it added anything.
func (l *Local) apply(ctx context.Context, tx *store.Tx, change func(*store.Tx) error) error {
	first := tx.Next()
	if err := cmp.Or(change(tx), context.Cause(ctx)); err != nil || l.once == nil || tx.Next() == first {
		return err
	}
	return tx.Add(&record.Request{Digest: l.once.digest, First: first, SHA256: chain.Sum(l.once.secret)})
}

// mayBeRepeat reports whether a write's failure may only mean that it has been made before. A repeat
// can also fail a check that comes before its update, as when its run has ended since.
func (l *Local) mayBeRepeat(err error) bool {
	if err == nil || l.once == nil || l.once.first || l.store.batched != nil { // A batch answers its own repeats.
		return false
	}
	return errors.Is(err, errRepeat) || fault.Classify(err).Code.Exit() != fault.IO.Exit()
}

// madeBefore returns the records that the request made the first time, if there was one.
func (l *Local) madeBefore(tx *store.Tx) (access.Span, error) {
	made := access.RecordsOf(tx, chain.Sum(l.once.secret))
	if made.End == 0 {
		return made, nil
	}
	if made.Earlier() {
		return made, errMadeEarlier
	}
	first, err := read[*record.Request](tx, made.End)
	if err == nil && first.Digest != l.once.digest {
		err = errNotARepeat
	}
	return made, err
}

// newSecret returns 32 bytes for the caller alone, and the same ones if it repeats its request.
func (l *Local) newSecret(purpose ...any) []byte {
	if l.once == nil || l.store.Seeded() {
		return l.store.Random(purpose...)
	}
	return sig.Derive(l.once.secret, purpose...)
}
