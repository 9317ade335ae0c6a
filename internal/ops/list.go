package ops

import (
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/store"
)

// Show returns one directive.
func (l *Local) Show(ctx context.Context, req api.ShowRequest) (out api.Entry, err error) {
	err = l.store.Await(ctx, millis(req.WaitMS), l.store.View, func(tx *store.Tx) (bool, error) {
		it, err := findOwn(tx, api.Hold{Target: req.Target, Handle: req.Handle})
		if err == nil {
			out, err = entryAt(tx, it.Seq)
		}
		return !it.Status.Active() || it.Last != req.AfterSeq, err
	})
	return out, err
}

// List returns a page of a tenant's directives, the last to be appended first.
func (l *Local) List(_ context.Context, req api.ListRequest) (out api.List[api.Row], err error) {
	statuses, err := checkList(req)
	if err != nil {
		return out, err
	}
	err = l.store.View(func(tx *store.Tx) error {
		tenant, err := l.tenant(tx, req.Scope)
		if err != nil {
			return err
		}
		before := int64(math.MaxInt64)
		if req.Cursor != "" {
			_, it, err := readCursor(tx, tenant, req.Cursor)
			if before = it.Seq; err != nil {
				return err
			}
		}
		out, err = page(outbox.List(tx, tenant, req.Topic, statuses, before, req.Limit+1), req.Limit,
			func(seq int64) (api.Row, error) {
				entry, err := entryAt(tx, seq)
				return entry.Row, err
			},
			func(last api.Row) string { return cursor(last.CreatedAtMS, last.ID) })
		return err
	})
	return out, err
}

func checkList(req api.ListRequest) ([]api.Status, error) {
	for _, status := range req.Statuses {
		if !slices.Contains(api.Statuses(), status) {
			return nil, api.Errorf(api.OutOfRange, "the status is %+.80q, but must be one of %q", status, api.Statuses())
		}
	}
	if req.Topic != "" {
		if err := checkName("topic", req.Topic); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(api.Statuses(), func(status api.Status) bool {
		return len(req.Statuses) > 0 && !slices.Contains(req.Statuses, status)
	}), checkLimit(req.Limit)
}

// page makes a page from up to one more reference than it holds.
func page[Ref, T any](refs []Ref, limit int, load func(Ref) (T, error), next func(last T) string) (api.List[T], error) {
	list := api.List[T]{Items: make([]T, min(limit, len(refs)))}
	for i := range list.Items {
		var err error
		if list.Items[i], err = load(refs[i]); err != nil {
			return list, err
		}
	}
	if len(refs) > limit {
		list.Next = next(list.Items[limit-1])
	}
	return list, nil
}

func cursor(number int64, id directive.ID) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%d:%s", number, id))
}

func readCursor(tx *store.Tx, tenant, cursor string) (number int64, it outbox.Item, err error) {
	text, err := base64.StdEncoding.DecodeString(cursor)
	digits, hex, _ := strings.Cut(string(text), ":")
	var id directive.ID
	if err == nil {
		number, err = strconv.ParseInt(digits, 10, 64)
	}
	if err == nil && id.UnmarshalText([]byte(hex)) == nil {
		if it = outbox.Load(tx, outbox.Find(tx, id), tx.Now); it.Tenant == tenant {
			return number, it, nil
		}
	}
	return 0, it, errCursor
}

var errCursor = api.Errorf(api.InvalidCursor, "the cursor is not one that this list gave out")
