package service

import (
	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/record"
)

// To answer a repeat, a batch must know which records each of its calls made. A *stretch* is consecutive writes that
// each made the same number, and most batches are one stretch. The batch's records are followed by one request record
// for each stretch, which has the seq where that begins. Its digest also covers which of the writes are in it, and a
// repeat finds those by trying the few that fit.

// forCall returns the once from which the secrets of a batch's nth call follow.
func (o *once) forCall(n int) *once {
	if o == nil {
		return nil
	}
	return &once{secret: sig.Derive(o.secret, "call", n)}
}

func (o *once) stretchKey(n int) chain.Hash { return chain.Sum(sig.Derive(o.secret, "stretch", n)) }

func (o *once) stretchDigest(firstWrite, writes int) chain.Hash {
	return chain.Hash(sig.Derive(o.digest[:], firstWrite, writes))
}

// note adds the batch's request records.
func (b *batch) note(tx *store.Tx) error {
	size := func(i int) int64 { return b.writes[i].made.End - b.writes[i].made.First }
	for n, from, to := 0, 0, 0; from < len(b.writes) && b.once != nil; from = to {
		for to < len(b.writes) && size(to) == size(from) {
			to++
		}
		if size(from) == 0 {
			continue
		}
		request := &record.Request{Digest: b.once.stretchDigest(from, to-from), First: b.writes[from].made.First, SHA256: b.once.stretchKey(n)}
		if err := tx.Add(request); err != nil {
			return err
		}
		n++
	}
	return nil
}

// recall gives each call the records that it made the first time, and reports whether there was one.
func (b *batch) recall(tx *store.Tx) (repeat bool, err error) {
	for _, c := range b.writes {
		c.made = access.Span{}
	}
	var spans []access.Span
	for b.once != nil {
		span := access.RecordsOf(tx, b.once.stretchKey(len(spans)))
		if span.End == 0 {
			break
		}
		if span.Earlier() {
			return true, errMadeEarlier
		}
		spans = append(spans, span)
	}
	from := 0
	for n, span := range spans {
		request, err := read[*record.Request](tx, span.End)
		if err != nil {
			return true, err
		}
		if span.End = spans[0].End; n+1 < len(spans) {
			span.End = spans[n+1].First
		}
		if from, err = b.shareOut(span, request.Digest, from); err != nil {
			return true, err
		}
	}
	return len(spans) > 0, nil
}

// shareOut finds the writes of a stretch, at from or later, and gives them its records. It returns where they end.
func (b *batch) shareOut(span access.Span, digest chain.Hash, from int) (int, error) {
	records := int(span.End - span.First)
	for ; from < len(b.writes); from++ {
		for count := 1; count <= min(records, len(b.writes)-from); count++ {
			if records%count != 0 || b.once.stretchDigest(from, count) != digest {
				continue
			}
			each := int64(records / count)
			for i, c := range b.writes[from : from+count] {
				c.made = access.Span{First: span.First + int64(i)*each, End: span.First + int64(i+1)*each}
			}
			return from + count, nil
		}
	}
	return 0, errNotARepeat
}

// answerRepeat answers the calls that wrote from their records. The others have been judged again, and made nothing.
func (b *batch) answerRepeat() error {
	return b.store.View(func(tx *store.Tx) error {
		for _, c := range b.writes {
			if c.wrote() && c.local != nil {
				c.finish(handlers[c.op].again(c.local, tx, c.request, c.Answer, c.made))
			}
		}
		return nil
	})
}

// notMadeBefore answers a call that added nothing when its batch first came, and now would. To make it now would put
// it after the calls that followed it.
func notMadeBefore(op *client.Spec) error {
	code := fault.Conflict
	if op == client.Claim.Spec {
		code = fault.NothingToClaim
	}
	return fault.Errorf(code, "the call added no record when its batch was first sent").WithHint("Send it again in another request.")
}
