package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
)

// smallAppend is the size of the largest batch that is not worth streaming.
const smallAppend = 1 << 20

// AppendInPlace is [Append] in little more memory than the request takes. The request is encoded as it is sent, the
// answer is decoded as it comes, and the rows' envelopes may point into the request's items. So the caller must
// change neither.
func (c *Client) AppendInPlace(ctx context.Context, req AppendRequest) (answer Appended, err error) {
	size := 0
	for _, item := range req.Items {
		size += len(item.Directive)
	}
	if size <= smallAppend {
		return Append.Do(ctx, c, req)
	}
	digest := sha256.New()
	if json.MarshalWrite(digest, &req) != nil {
		return answer, errNotUTF8()
	}
	err = withIdempotencyKey(ctx, Append.Path, digest.Sum(nil), &answer, func(key string) error {
		header := http.Header{"Content-Type": {"application/json"}, SecretHeader: {key}}
		return c.repeat(ctx, func() error {
			body, sink := io.Pipe()
			var encoding sync.WaitGroup
			encoding.Go(func() { sink.CloseWithError(json.MarshalWrite(sink, &req)) })
			defer encoding.Wait()
			defer func() { _ = body.Close() }() // which ends the encoding
			response, err := c.post(ctx, Append.Path, header, body)
			if err != nil {
				return err
			}
			defer response.Close()
			answer, err = decodeInPlace(response, req.Items, boundFor(size))
			return err
		})
	})
	return answer, err
}

// decodeInPlace is decode for the answer to items.
func decodeInPlace(response io.Reader, items []Input, most bound) (Appended, error) {
	type plainRow Row // which is decoded as usual
	next := 0
	share := json.UnmarshalFromFunc(func(dec *jsontext.Decoder, row *Row) error {
		if next == len(items) {
			return errNotIrins()
		}
		if err := json.UnmarshalDecode(dec, (*plainRow)(row)); err != nil {
			return err
		}
		row.share(items[next].Directive)
		next++
		return nil
	})
	answer, in := Appended{Rows: make([]Row, 0, len(items))}, &answerReader{r: io.LimitReader(response, int64(most.bytes))}
	err := json.UnmarshalRead(io.TeeReader(in, new(canon.StringGuard)), &answer, jsontext.AllowDuplicateNames(true),
		json.WithUnmarshalers(json.JoinUnmarshalers(share, canon.CountElements(most.elements))))
	switch {
	case in.failure != nil:
		return Appended{}, lost{in.failure}
	case err != nil:
		return Appended{}, errNotIrins()
	}
	return answer, nil
}

// share drops the row's own copies of its envelope, as far as the directive that was sent has the same bytes.
func (r *Row) share(sent []byte) {
	if at := bytes.Index(sent, r.Envelope); at >= 0 {
		r.Envelope = slices.Clip(sent[at : at+len(r.Envelope)])
	}
	if bytes.Equal(r.EnvelopeJSONCanonical, r.Envelope) {
		r.EnvelopeJSONCanonical = Quoted(r.Envelope)
	}
}

// An answerReader tells an answer that was cut off from one that is malformed.
type answerReader struct {
	r       io.Reader
	failure error
}

func (a *answerReader) Read(p []byte) (int, error) {
	n, err := a.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		a.failure = err
	}
	return n, err
}

func errNotUTF8() error { return fault.Errorf(OutOfRange, "the text is not UTF-8") }

func errNotIrins() error {
	return fault.Errorf(IO, "the server's answer is not irin's").WithHint("Check the URL, and that both are of one version.")
}
