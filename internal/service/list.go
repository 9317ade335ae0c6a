package service

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

func init() {
	handle(client.ListDirectives, rowPage, (*Local).listDirectives)
	handle(client.ListRuns, rowPage, (*Local).listRuns)
}

// listDirectives returns a page of a tenant's directives, the last to be appended first.
func (l *Local) listDirectives(ctx context.Context, req client.ListRequest) (out client.List[client.Row], err error) {
	q, err := newQuery(req.Match)
	if err != nil {
		return out, err
	}
	if q.Statuses, err = chosen("status", req.Statuses, record.Statuses()); err != nil {
		return out, err
	}
	if len(q.Statuses) == 0 {
		q.Statuses = record.Statuses()
	}
	if q.Topic = req.Topic; q.Topic != "" {
		if err := fault.CheckName("topic", q.Topic); err != nil {
			return out, err
		}
	}
	err = l.sifting(ctx, req.Scope, req.Page, &q, func(tx *store.Tx, read outbox.Chain) (rest int64, err error) {
		before, err := pageStart(tx, &q, req.Cursor, func(_ int64, it *outbox.Item) int64 { return it.Seq })
		if err != nil {
			return 0, err
		}
		seqs, rest, err := outbox.Sift(tx, read, q, before, req.Limit+1, tx.Now)
		if err != nil {
			return 0, err
		}
		out, err = page(seqs, req.Limit,
			func(seq int64) (client.Row, error) { return rowAt(tx, seq) },
			func(last client.Row) string { return cursor(last.CreatedAtMS, last.ID) })
		out.Next = cmp.Or(out.Next, restCursor(rest))
		return rest, err
	})
	return out, err
}

// listRuns returns a page of a tenant's runs, the last to be claimed first.
func (l *Local) listRuns(ctx context.Context, req client.RunsRequest) (out client.List[client.RunRow], err error) {
	q, err := newQuery(req.Match)
	if err != nil {
		return out, err
	}
	if q.Causes, err = chosen("cause", req.Causes, record.Causes()); err != nil {
		return out, err
	}
	err = l.sifting(ctx, req.Scope, req.Page, &q, func(tx *store.Tx, read outbox.Chain) (rest int64, err error) {
		before, err := pageStart(tx, &q, req.Cursor, func(attempt int64, it *outbox.Item) int64 {
			run, _ := it.Attempt(tx, attempt)
			return run.ClaimSeq
		})
		if err != nil {
			return 0, err
		}
		runs, rest, err := outbox.SiftRuns(tx, read, q, before, req.Limit+1)
		if err != nil {
			return 0, err
		}
		out, err = page(runs, req.Limit,
			func(ref outbox.RunRef) (client.RunRow, error) {
				return runRow(tx, outbox.Load(tx, ref.Seq, tx.Now), ref.Attempt)
			},
			func(last client.RunRow) string { return cursor(last.Attempt, last.ID) })
		out.Next = cmp.Or(out.Next, restCursor(rest))
		return rest, err
	})
	return out, err
}

func newQuery(m client.Match) (outbox.Query, error) {
	q := outbox.Query{Subject: m.Subject, Text: m.Search}
	span, err := spanOf(m.Period)
	if m.Period != (client.Period{}) {
		q.Span = &span
	}
	return q, cmp.Or(err, fault.CheckText("the subject", m.Subject, record.MaxInline), fault.CheckText("the text to search for", m.Search, record.MaxReason))
}

// chosen returns those of all that were asked for, each once.
func chosen[S ~string](what string, asked, all []S) ([]S, error) {
	for _, value := range asked {
		if err := fault.CheckOneOf(what, value, all); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(all, func(value S) bool { return !slices.Contains(asked, value) }), nil
}

// restMark begins the cursor of a query that stopped short. The usual cursor, which names a row, is in base64.
const restMark = "before-"

func restCursor(rest int64) string {
	if rest == 0 {
		return ""
	}
	return restMark + strconv.FormatInt(rest, 10)
}

// pageStart returns the seq before which a list goes on. seqOf finds that of the row that a cursor names, or returns 0.
func pageStart(tx *store.Tx, q *outbox.Query, cursor string, seqOf func(number int64, it *outbox.Item) int64) (before int64, err error) {
	if cursor == "" {
		return math.MaxInt64, nil
	}
	if digits, ok := strings.CutPrefix(cursor, restMark); ok {
		before, err = strconv.ParseInt(digits, 10, 64)
	} else if number, it, unread := readCursor(tx, q.Tenant, cursor); unread == nil {
		before = seqOf(number, &it)
	}
	if err != nil || before <= 0 {
		return 0, errCursor
	}
	return before, nil
}
