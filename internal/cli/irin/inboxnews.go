package irin

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/plainfile"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// printNews prints what has come into the inbox since the mark, and with --follow what comes later.
func (s *session) printNews() error {
	if err := s.Exclusive(inboxIDFlag, inboxFollowFlag, inboxMarkFlag); err != nil {
		return err
	}
	if inboxFollowFlag.Value() && chainFlag.IsSet() {
		return s.Usage("--follow needs a store: a chain file is read as it was when it was verified")
	}
	mark, err := s.loadMark()
	for wait := int64(0); err == nil; wait = longPoll.Milliseconds() {
		if mark, err = s.printSince(mark, wait); err == nil {
			err = s.saveMark(mark)
		}
		if !inboxFollowFlag.Value() {
			break
		}
	}
	return hintFor(err, fault.InvalidCursor, "Give --mark a file of its own, which need not exist yet.")
}

// printSince prints one batch of news, and returns the mark after it.
func (s *session) printSince(mark string, waitMS int64) (string, error) {
	list := s.inboxRequest()
	if list.Brief = s.briefInbox(); list.Brief && mark == "" {
		brief, err := client.ListInbox.Do(s.Ctx, s.conn, list)
		if err != nil {
			return "", err
		}
		return brief.Mark, s.printBrief(brief)
	}
	req := client.InboxNewsRequest{Scope: list.Scope, Kinds: list.Kinds, Mark: mark, Limit: client.MaxPage, WaitMS: waitMS}
	var brief client.Inbox
	for more := true; more; {
		news, err := client.InboxNews.Do(s.Ctx, s.conn, req)
		if err == nil && !list.Brief {
			err = s.printItems(news.Items)
		}
		if err != nil {
			return "", err
		}
		for _, item := range news.Items {
			addBriefly(&brief, item)
		}
		req.Mark, req.WaitMS, more = news.Mark, 0, len(news.Items) == req.Limit
	}
	if !list.Brief {
		return req.Mark, nil
	}
	order := record.Concerns()
	slices.SortStableFunc(brief.Items, func(a, b client.InboxItem) int {
		return cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind))
	})
	return req.Mark, s.printBrief(brief)
}

// addBriefly counts an item, and keeps it if a brief list has room for it.
func addBriefly(brief *client.Inbox, item client.InboxItem) {
	*brief.Counts.Of(item.Kind)++
	var ofKind, ofDirective int
	for _, kept := range brief.Items {
		if kept.Kind != item.Kind {
			continue
		}
		if ofKind++; item.Job != "" && kept.Directive == item.Directive {
			ofDirective++
		}
	}
	if ofKind < client.BriefPerKind && ofDirective < client.BriefPerDirective {
		brief.Items = append(brief.Items, item)
	}
}

func (s *session) loadMark() (string, error) {
	if !inboxMarkFlag.IsSet() {
		return "", nil
	}
	if inboxMarkFlag.Value() == "" {
		return "", s.Usage("--mark needs the name of a file")
	}
	const maxMark = 1 << 10
	data, err := plainfile.Read(os.OpenFile, inboxMarkFlag.Value(), maxMark)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err == nil {
		data, err = io.ReadAll(text.Decode(bytes.NewReader(data)))
	}
	return strings.TrimSpace(string(data)), err
}

// saveMark keeps the place only once the items are written, so a failure repeats them and loses none.
func (s *session) saveMark(mark string) error {
	if err := s.Out.Flush(); err != nil || !inboxMarkFlag.IsSet() {
		return err
	}
	return durable.WriteFile(inboxMarkFlag.Value(), []byte(mark+"\n"), 0o600)
}
