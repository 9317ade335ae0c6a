package irin

import (
	"slices"
	"strconv"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/rules/record"
)

var (
	inboxKindFlag   = &cmdline.Strings{Name: "kind", Usage: "only items of this `KIND`, such as escalate, returned or notify"}
	inboxIDFlag     = &cmdline.String{Name: "id", Usage: "only the items about the directive with this `ID`"}
	inboxAllFlag    = &cmdline.Switch{Name: "all", Usage: "show every item, with its whole text"}
	inboxFollowFlag = &cmdline.Switch{Name: "follow", Usage: "keep printing new items as they come"}
	inboxMarkFlag   = &cmdline.String{Name: "mark", Usage: "only items that are new since the last run with this `FILE`, which keeps the place"}
	clearAllFlag    = &cmdline.Switch{Name: "all", Usage: "clear every item"}
	clearNoteFlag   = &cmdline.String{Name: "note", Usage: "`WHAT` was done about them, for the record"}
)

var inboxCommand = &command{
	Use:     "inbox",
	Summary: "list what needs a person, each with its next command",
	About: `It covers every tenant unless one is named, and prints nothing if nothing needs you. So that no flood
hides the rest, it shows 10 items of each kind and 3 of each directive, unless you give --all or --json.
The kinds are overshoot, escalate, refused, stopped_queue, returned, failing_sentinel,
waiting_escalation, review, remember and notify.`,
	Example: `irin inbox
irin inbox --mark ~/.irin-inbox-mark
irin inbox --follow --json --kind escalate`,
	Flags: []flag{inboxKindFlag, inboxIDFlag, inboxAllFlag, inboxFollowFlag, inboxMarkFlag},
	Run:   connected(runInbox),
	Sub: []*command{{
		Use:     "done [ITEM...]",
		Summary: "clear items from the inbox, on the record",
		About: `Name the items, or choose them with --kind, --id or --all. Clearing an item does nothing about its cause.
One whose cause has gone leaves by itself.`,
		Example: `irin inbox done 57 61 --note "replaced the disk"
irin inbox done --kind notify`,
		Flags: []flag{clearNoteFlag, inboxKindFlag, inboxIDFlag, clearAllFlag},
		Run:   connected(runInboxDone),
	}},
}

func (s *session) inboxRequest() client.InboxRequest {
	page := client.Page{Limit: client.MaxPage}
	return client.InboxRequest{Scope: s.scope(), Page: page, Kinds: listOf[client.InboxKind](inboxKindFlag), ID: inboxIDFlag.Value()}
}

// checkInboxFilters refuses an empty filter, as from a variable that is not set, which would otherwise choose everything.
func (s *session) checkInboxFilters() error {
	if req := s.inboxRequest(); inboxIDFlag.IsSet() && req.ID == "" || inboxKindFlag.IsSet() && len(req.Kinds) == 0 {
		return s.Usage("--id and --kind cannot be empty")
	}
	return nil
}

func (s *session) briefInbox() bool { return !inboxAllFlag.Value() && !s.WantsJSON() }

func runInbox(s *session) error {
	if err := s.checkInboxFilters(); err != nil {
		return err
	}
	if inboxFollowFlag.Value() || inboxMarkFlag.IsSet() {
		return s.printNews()
	}
	req := s.inboxRequest()
	if req.Brief = s.briefInbox(); req.Brief {
		return s.eachInboxPage(req, s.printBrief)
	}
	return s.eachInboxPage(req, func(page client.Inbox) error { return s.printItems(page.Items) })
}

func (s *session) eachInboxPage(req client.InboxRequest, visit func(client.Inbox) error) error {
	for {
		page, err := client.ListInbox.Do(s.Ctx, s.conn, req)
		if err == nil {
			err = visit(page)
		}
		if req.Cursor = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}

func runInboxDone(s *session) error {
	if chosen := inboxKindFlag.IsSet() || inboxIDFlag.IsSet() || clearAllFlag.Value(); chosen == (len(s.Args) > 0) {
		return s.Usage("either name the items, or choose them with --kind, --id or --all")
	}
	ids, err := s.itemsToClear()
	if err != nil {
		return err
	}
	var all client.Cleared
	for some := range slices.Chunk(ids, record.MaxDone) {
		done, err := client.ClearInbox.Do(s.Ctx, s.conn, client.ClearRequest{Scope: s.scope(), Items: some, Note: clearNoteFlag.Value()})
		if err != nil {
			if len(all.Cleared) > 0 {
				s.Notef("cleared %s before this:", text.Count(len(all.Cleared), "item"))
			}
			return err
		}
		all.Cleared, all.Already = append(all.Cleared, done.Cleared...), append(all.Already, done.Already...)
	}
	if len(all.Already) > 0 {
		return s.say(all, "cleared %s; %d had left the inbox already", text.Count(len(all.Cleared), "item"), len(all.Already))
	}
	return s.say(all, "cleared %s", text.Count(len(all.Cleared), "item"))
}

func (s *session) itemsToClear() (ids []int64, err error) {
	for _, arg := range s.Args {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil || id < 1 {
			return nil, s.Usage("%+.80q is not the number of an item; to clear a directive's items, give its ID to --id", arg)
		}
		ids = append(ids, id)
	}
	if err := s.checkInboxFilters(); err != nil || len(ids) > 0 {
		return ids, err
	}
	err = s.eachInboxPage(s.inboxRequest(), func(page client.Inbox) error {
		for _, item := range page.Items {
			ids = append(ids, item.ID)
		}
		return nil
	})
	return ids, err
}
