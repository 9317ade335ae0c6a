package irin

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/report"
)

// printBrief prints a brief list, and says what it leaves out.
func (s *session) printBrief(list client.Inbox) error {
	if err := s.printItems(list.Items); err != nil || len(list.Items) == 0 {
		return err
	}
	if rest := report.LeftOut(list); rest != "" {
		s.Printf("Not shown: %s. `%s` lists every item.", rest, forThisStore("irin inbox --all"))
	}
	if !inboxFollowFlag.Value() && !chainFlag.IsSet() {
		s.Printf("`%s` tells more of a job, and `%s` clears an item.", forThisStore("irin outbox show ID"), forThisStore("irin inbox done NUMBER"))
	}
	return nil
}

func (s *session) printItems(items []client.InboxItem) error {
	for _, item := range items {
		for i, command := range item.Next {
			item.Next[i] = forThisStore(command)
		}
		if !s.WantsJSON() {
			s.printItem(&item)
		} else if err := s.JSON(&item); err != nil {
			return err
		}
	}
	return nil
}

// printItem wraps users' text itself, and indents it past the labels, so that none can pass for a command or an item.
func (s *session) printItem(item *client.InboxItem) {
	const indent, maxText, leastRoom = 8, 300, 20
	room := max(cmdline.Width()-indent, leastRoom)
	s.Printf("%d  %s  %s  %s", item.ID, item.Kind, item.Tenant, text.Time(item.AtMS))
	if item.Job != "" {
		s.Printf("  job   %s", cmdline.ClipEnd(shortID(item.Directive)+"  "+text.Line(item.Job), room))
	}
	said := text.Line(item.Text)
	if s.briefInbox() {
		said = text.Clip(said, maxText)
	}
	label := "what"
	for _, line := range cmdline.Wrap(said, room) {
		s.Printf("  %-4s  %s", label, line)
		label = ""
	}
	label = "next"
	for _, command := range item.Next {
		s.Printf("  %-4s  %s", label, command)
		label = "or"
	}
	s.Printf("")
}

// forThisStore gives a suggested command the flags by which this one found its store, so that it works when pasted,
// and never acts on another store.
func forThisStore(command string) string {
	words := []string{"irin"}
	for _, f := range []*cmdline.String{backend.DirFlag, backend.ServerFlag, backend.CAFlag, backend.TenantFlag, chainFlag} {
		value := f.Value()
		if !f.IsSet() || value == "" || f == backend.TenantFlag && strings.Contains(command, " --tenant "+value) {
			continue
		}
		if path, err := filepath.Abs(value); err == nil && f != backend.ServerFlag && f != backend.TenantFlag {
			value = path
		}
		words = append(words, f.String(), text.ShellWord(value))
	}
	if chainFlag.IsSet() {
		for _, key := range backend.KeyFlag.Value() {
			words = append(words, backend.KeyFlag.String(), text.ShellWord(pathOrKey(key)))
		}
	}
	return strings.Replace(command, "irin", strings.Join(words, " "), 1)
}

// pathOrKey makes a key's path absolute, and leaves a key in base64 as it is.
func pathOrKey(key string) string {
	path, err := filepath.Abs(key)
	if _, missing := os.Stat(key); err != nil || missing != nil {
		return key
	}
	return path
}

// describeAttention says that a directive needs a person, whatever its status.
func describeAttention(f *text.Fields, row *client.Row) {
	if row.Attention != nil {
		f.Add("NEEDS YOU", "%s; see `%s`", report.CountItems(*row.Attention), forThisStore("irin inbox --id "+shortID(row.ID)))
	}
}

// statusCell marks a directive that is in the inbox, unless its status says as much.
func statusCell(row *client.Row) string {
	if row.Attention != nil && row.Status != client.Returned {
		return string(row.Status) + "!"
	}
	return string(row.Status)
}

// describeMessages shows what a directive's hands have told the operator.
func describeMessages(f *text.Fields, row *client.Row) {
	for _, item := range row.Inbox {
		if item.Kind.IsMessage() {
			f.Add(string(item.Kind), "%s\n%s", report.Standing(item), item.Text)
		}
	}
}
