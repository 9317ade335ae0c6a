package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/inbox"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

func init() {
	handle(client.ListInbox, itemPage, (*Local).listInbox)
	handle(client.InboxNews, itemPage, (*Local).inboxNews)
	handleWrite(client.ClearInbox, oneRow, (*Local).clearInbox, replayClear)
}

const maxItem = 16 << 10 // with the longest text and note

var (
	itemPage     = Cost{Base: maxRow, Each: maxItem, MaxItems: client.MaxPage}
	rowWithItems = Cost{Base: 2 * maxRow, Each: 2 << 10, MaxItems: client.MaxHistory} // and its history, if that is asked for
)

// inboxOf returns the filter for a tenant's inbox. No tenant means all that the store serves, since the
// operator must not miss an item for having looked at the wrong one.
func inboxOf(tx *store.Tx, tenant string) inbox.Filter {
	return inbox.Filter{Tenant: cmp.Or(tenant, settings.Get(tx, settings.CanaryTenant)), Concerns: record.Concerns()}
}

func countInbox(tx *store.Tx, tenant string) client.InboxCounts {
	return inbox.Count(tx, inboxOf(tx, tenant))
}

// InboxTotals returns how many items the whole inbox has.
func (l *Local) InboxTotals() (counts client.InboxCounts, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		counts = countInbox(tx, inbox.AllTenants)
		return nil
	})
	return counts, err
}

func (l *Local) inboxFilter(tx *store.Tx, scope client.Scope, kinds []client.InboxKind) (inbox.Filter, error) {
	f := inboxOf(tx, scope.Tenant)
	for _, kind := range kinds {
		if err := fault.CheckOneOf("kind", kind, f.Concerns); err != nil {
			return f, err
		}
	}
	if len(kinds) > 0 {
		f.Concerns = slices.DeleteFunc(f.Concerns, func(c record.Concern) bool { return !slices.Contains(kinds, c) })
	}
	if scope.Tenant == "" {
		return f, nil
	}
	_, err := l.tenant(tx, scope)
	return f, err
}

// listInbox returns a page of open items.
func (l *Local) listInbox(_ context.Context, req client.InboxRequest) (out client.Inbox, err error) {
	after, err := numberCursor(req.Page, 0)
	if err = cmp.Or(err, checkLimit(req.Limit)); err != nil {
		return out, err
	}
	err = l.store.View(func(tx *store.Tx) error {
		f, err := l.inboxFilter(tx, req.Scope, req.Kinds)
		if err == nil && req.ID != "" {
			it, findErr := find(tx, client.Target{Scope: req.Scope, ID: req.ID})
			f.Directive, err = it.Seq, findErr
		}
		if err != nil {
			return err
		}
		var ids []int64
		switch last := inbox.Find(tx, after); {
		case after != 0 && (req.Brief || !f.Covers(last)):
			return errCursor
		case req.Brief:
			ids = inbox.Brief(tx, f, client.BriefPerKind, client.BriefPerDirective)
			ids = ids[:min(len(ids), req.Limit)]
		default:
			ids = inbox.List(tx, f, last, req.Limit+1)
		}
		out, err = l.inboxPage(tx, f, ids, req.Limit, inbox.End(tx.Next(), tx.Now))
		return err
	})
	return out, err
}

// inboxNews returns the open items that arrived after a mark, and may wait for one.
func (l *Local) inboxNews(ctx context.Context, req client.InboxNewsRequest) (out client.Inbox, err error) {
	if err := checkLimit(req.Limit); err != nil {
		return out, err
	}
	err = l.store.Await(ctx, clock.Millis(req.WaitMS), l.store.View, func(tx *store.Tx) (bool, error) {
		f, err := l.inboxFilter(tx, req.Scope, req.Kinds)
		from, markErr := readMark(tx, req.Mark)
		if err = cmp.Or(err, markErr); err != nil {
			return true, err
		}
		ids, reached := inbox.News(tx, f, from, inbox.End(tx.Next(), tx.Now), req.Limit)
		out, err = l.inboxPage(tx, f, ids, req.Limit, reached)
		return len(ids) > 0, err
	})
	return out, err
}

func (l *Local) inboxPage(tx *store.Tx, f inbox.Filter, ids []int64, limit int, mark inbox.Mark) (out client.Inbox, err error) {
	out.Counts, out.Mark = inbox.Count(tx, f), spellMark(tx, mark)
	out.List, err = page(ids, limit,
		func(id int64) (client.InboxItem, error) { return l.describeItem(tx, inbox.Find(tx, id)) },
		func(last client.InboxItem) string { return strconv.FormatInt(last.ID, 10) })
	return out, err
}

// A mark ends with the start of its record's hash. On another chain, as after a restore, it then counts as no
// mark, and so hides nothing.
const markFormat = "%x.%x.%x.%x.%s"

func spellMark(tx *store.Tx, m inbox.Mark) string {
	return fmt.Sprintf(markFormat, m.Record.At, m.Record.ID, m.Clock.At, m.Clock.ID, lineindex.Find(tx, m.Record.At).Hash.String()[:16])
}

func readMark(tx *store.Tx, mark string) (m inbox.Mark, err error) {
	if mark == "" {
		return m, nil
	}
	if _, err := fmt.Sscanf(mark, markFormat, &m.Record.At, &m.Record.ID, &m.Clock.At, &m.Clock.ID, new(string)); err != nil {
		return m, fault.Errorf(fault.InvalidCursor, "the mark is not one that the inbox gave out")
	}
	if m.Record.At >= tx.Next() || spellMark(tx, m) != mark {
		return inbox.Mark{}, nil
	}
	return m, nil
}

// clearInbox clears the items that are open, and writes nothing if none is.
func (l *Local) clearInbox(ctx context.Context, req client.ClearRequest) (out client.Cleared, err error) {
	ids := slices.Compact(slices.Sorted(slices.Values(req.Items)))
	if err := inbox.CheckDone(&record.Done{Items: ids, Note: req.Note}); err != nil {
		return out, err
	}
	err = l.update(ctx, func(tx *store.Tx) error {
		f, err := l.inboxFilter(tx, req.Scope, nil)
		if err != nil {
			return err
		}
		out = client.Cleared{}
		for _, id := range ids {
			switch item := inbox.Find(tx, id); {
			case !f.Covers(item):
				return fault.Errorf(fault.NotFound, "the inbox has no item %d", id).WithHint("Nothing was cleared. `irin inbox` shows the items.")
			case item.Open:
				out.Cleared = append(out.Cleared, id)
			default:
				out.Already = append(out.Already, id)
			}
		}
		if len(out.Cleared) == 0 {
			return nil
		}
		return tx.Add(&record.Done{Items: out.Cleared, Note: req.Note})
	})
	return out, err
}

func replayClear(_ *Local, tx *store.Tx, req client.ClearRequest, made access.Span) (out client.Cleared, _ error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(req.Items))) {
		if inbox.ClearedBy(tx, id) == made.First {
			out.Cleared = append(out.Cleared, id)
		} else {
			out.Already = append(out.Already, id)
		}
	}
	return out, nil
}
