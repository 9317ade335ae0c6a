package witness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

const (
	maxAnswer   = 64 << 10 // has room for 19 cosignatures of the largest kind
	maxRequests = 5        // to one witness, for one checkpoint
	retryPause  = 100 * time.Millisecond
)

// A Cause is why a witness gave no cosignature.
type Cause string

// The causes.
const (
	Unreachable Cause = "unreachable" // it is down, busy or too slow
	UnknownLog  Cause = "unknown_log" // it does not know the log's origin, or its present key
	Rollback    Cause = "rollback"    // it has cosigned more records than the chain has
	Fork        Cause = "fork"        // it has cosigned other records than the chain has
	Overtaken   Cause = "overtaken"   // another collector has just shown it a later checkpoint
	BadAnswer   Cause = "bad_answer"  // it broke the protocol, or its cosignature does not count
)

// A Failure says why one witness gave no cosignature. Its message is safe to print.
type Failure struct {
	Witness string `json:"witness"`
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

func (f *Failure) Error() string { return f.Message }

// A remote is a witness that has a URL.
type remote struct {
	*verify.Witness
	url  *url.URL
	http *http.Client
	size int64 // of the last checkpoint that it is thought to have cosigned; it corrects a wrong guess
}

func (r *remote) fail(cause Cause, format string, args ...any) error {
	return &Failure{r.Name, cause, text.Line(fmt.Sprintf("the witness %s at %s ", r.Name, r.url.Redacted()) + fmt.Sprintf(format, args...))}
}

// submit asks for a cosignature, as c2sp.org/tlog-witness says. Any error but a [*Failure] is the log's.
func (r *remote) submit(ctx context.Context, log client.Conn, c verify.Checkpoint) (none verify.Cosignature, failure error) {
	if r.size > c.Size {
		r.size = 0
	}
	for range maxRequests {
		proof, err := client.ProveConsistency.Do(ctx, log, client.ConsistencyRequest{From: r.size, To: c.Size, Origin: c.Origin})
		if ctx.Err() != nil {
			return none, r.fail(Unreachable, "%v", context.Cause(ctx))
		} else if err != nil {
			return none, err
		}
		lines := slices.Concat([]string{"old " + strconv.FormatInt(r.size, 10)}, proof.Proof, []string{"", string(c.Note)})
		status, answer, err := r.post(ctx, strings.Join(lines, "\n"))
		switch {
		case ctx.Err() != nil && err != nil:
			return none, r.fail(Unreachable, "%v", context.Cause(ctx))
		case err != nil:
			// If only the answer was lost, the witness now has this checkpoint, and will say so with a 409.
			failure = r.fail(Unreachable, "cannot be reached: %s", text.Clip(err.Error(), 200))
			time.Sleep(retryPause)
		case len(answer) > maxAnswer:
			return none, r.fail(BadAnswer, "sent an answer of over %s", text.Size(maxAnswer))
		case status == http.StatusOK:
			r.size = c.Size
			return r.accept(c, answer)
		case status == http.StatusConflict:
			size, err := strconv.ParseUint(strings.TrimSpace(string(answer)), 10, 63)
			switch {
			case err != nil:
				return none, r.refusal(status, answer)
			case int64(size) > c.Size:
				return none, r.ahead(ctx, log, c.Origin, int64(size))
			case int64(size) == r.size && r.size == c.Size: // It has as many records, with another root.
				return none, r.refusal(http.StatusUnprocessableEntity, nil)
			}
			r.size, failure = int64(size), r.fail(Overtaken, "keeps changing its mind about how many records it has seen")
		default:
			return none, r.refusal(status, answer)
		}
	}
	return none, failure
}

// post reads at most one byte more of the answer than is allowed.
func (r *remote) post(ctx context.Context, body string) (status int, answer []byte, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.JoinPath("add-checkpoint").String(), strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := r.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return 0, nil, failure.Err
	} else if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	return response.StatusCode, answer, err
}

// accept finds the witness's cosignature in its answer. Each line is tried alone, so that the answer
// cannot add to the checkpoint's text, and nothing else in it is kept.
func (r *remote) accept(c verify.Checkpoint, answer []byte) (verify.Cosignature, error) {
	for line := range bytes.Lines(answer) {
		cosigned, err := verify.ParseCheckpoint(slices.Concat(c.Note, line))
		if err != nil {
			continue
		}
		cosignature, err := r.Cosignature(cosigned)
		if err == nil {
			return cosignature, nil
		}
		if !errors.Is(err, verify.ErrNotCosigned) {
			return cosignature, r.fail(BadAnswer, "answered, but %v", err)
		}
	}
	return verify.Cosignature{}, r.fail(BadAnswer, "answered with no cosignature by the key that the policy has for it")
}

// ahead tells a race between collectors from a chain that has lost its end.
func (r *remote) ahead(ctx context.Context, log client.Conn, origin string, size int64) error {
	_, err := client.ProveConsistency.Do(context.WithoutCancel(ctx), log, client.ConsistencyRequest{From: size, To: size, Origin: origin})
	if fault.Is(err, fault.OutOfRange) {
		return r.fail(Rollback, "has cosigned %d records, which is more than the chain has", size)
	}
	return cmp.Or(err, r.fail(Overtaken, "has already cosigned a later checkpoint, of %d records", size))
}

func (r *remote) refusal(status int, answer []byte) error {
	said := "HTTP " + strconv.Itoa(status)
	if words := strings.TrimSpace(string(answer)); words != "" {
		said += fmt.Sprintf(", %+.80q", words)
	}
	switch {
	case status == http.StatusNotFound:
		return r.fail(UnknownLog, "does not know this log, or is not at that URL (%s)", said)
	case status == http.StatusForbidden:
		return r.fail(UnknownLog, "does not know this log or its present key (%s)", said)
	case status == http.StatusUnprocessableEntity:
		return r.fail(Fork, "has cosigned another history: its %d records are not the chain's", r.size)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return r.fail(Unreachable, "is failing or busy (%s)", said)
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		return r.fail(BadAnswer, "redirects elsewhere, which irin does not follow (HTTP %d)", status)
	}
	return r.fail(BadAnswer, "refused the checkpoint (%s)", said)
}
