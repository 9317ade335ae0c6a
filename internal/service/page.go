package service

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
)

// listing runs list for a page of one tenant's things.
func (l *Local) listing(scope client.Scope, p client.Page, list func(tx *store.Tx, tenant string) error) error {
	if err := checkLimit(p.Limit); err != nil {
		return err
	}
	return l.store.View(func(tx *store.Tx) error {
		tenant, err := l.tenant(tx, scope)
		if err != nil {
			return err
		}
		return list(tx, tenant)
	})
}

// numberCursor reads the cursor of a list whose items are numbered.
func numberCursor(p client.Page, start int64) (int64, error) {
	n, err := strconv.ParseInt(cmp.Or(p.Cursor, strconv.FormatInt(start, 10)), 10, 64)
	if err != nil || n < 0 {
		return 0, errCursor
	}
	return n, nil
}

// page makes a page from up to one more reference than it holds.
func page[Ref, T any](refs []Ref, limit int, load func(Ref) (T, error), next func(last T) string) (client.List[T], error) {
	list := client.List[T]{Items: make([]T, min(limit, len(refs)))}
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
		it = outbox.Load(tx, outbox.Find(tx, id), tx.Now)
		if it.Tenant == tenant {
			return number, it, nil
		}
	}
	return 0, it, errCursor
}

var errCursor = fault.Errorf(fault.InvalidCursor, "the cursor is not one that this list gave out")

func checkLimit(limit int) error {
	if limit < 1 || limit > client.MaxPage {
		return fault.Errorf(fault.OutOfRange, "the limit is %d, but must be 1 to %d", limit, client.MaxPage)
	}
	return nil
}
