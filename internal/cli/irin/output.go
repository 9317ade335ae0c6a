package irin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
)

var (
	limitFlag  = &cmdline.Number{Name: "limit", Usage: "show `N`, 1 to 200; else 50 in a table, and all with --json"}
	cursorFlag = &cmdline.String{Name: "cursor", Usage: "continue from the `CURSOR` that the previous page gave"}
)

// tableRows is how many rows a table shows unless told otherwise.
const tableRows = 50

// show prints one thing: v as JSON, or for people the fields that describe fills in.
func (s *session) show(v any, describe func(*text.Fields)) error {
	if s.WantsJSON() {
		return s.JSON(v)
	}
	var fields text.Fields
	describe(&fields)
	_, err := s.Out.WriteString(fields.String())
	return err
}

// say prints one thing: v as JSON, or for people one line.
func (s *session) say(v any, format string, args ...any) error {
	if s.WantsJSON() {
		return s.JSON(v)
	}
	s.Printf(format, args...)
	return nil
}

// showText prints one thing: v as JSON, or for people its text.
func (s *session) showText(v any, content string) error {
	if s.WantsJSON() {
		return s.JSON(v)
	}
	return s.raw(strings.NewReader(content))
}

// printSecret prints a secret that cannot be shown again, and fails unless it was written. A reader
// that has gone is then an error and not the end of the process, so the caller can take it back.
func (s *session) printSecret(show func() error) error {
	signal.Ignore(syscall.SIGPIPE)
	return cmp.Or(show(), s.Out.Flush())
}

// columns says how a table shows a T.
type columns[T any] struct {
	header string // separated by commas, each with its marks for [cmdline.Table]
	cells  func(T) []string
}

// print prints items as JSON Lines, or as a table.
func (c columns[T]) print(s *session, items []T) error {
	if s.WantsJSON() {
		for i := range items {
			if err := s.JSON(&items[i]); err != nil {
				return err
			}
		}
		return nil
	}
	if len(items) == 0 {
		s.Notef("none")
		return nil
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = c.cells(item)
	}
	return cmdline.Table(s.Out, strings.Split(c.header, ","), rows)
}

// all makes a command that prints the whole list that op returns.
func (c columns[T]) all(op client.Op[client.Empty, client.List[T]]) func(*cmdline.Call) error {
	return connected(func(s *session) error {
		list, err := op.Do(s.Ctx, s.conn, client.Empty{})
		if err != nil {
			return err
		}
		return c.print(s, list.Items)
	})
}

// printSome is print for a batch, of which a table shows only the start.
func (c columns[T]) printSome(s *session, items []T) error {
	if s.WantsJSON() || len(items) <= tableRows {
		return c.print(s, items)
	}
	err := c.print(s, items[:tableRows])
	s.Notef("showing the first %d of %d; --json prints all", tableRows, len(items))
	return err
}

var pageFlags = []flag{limitFlag, cursorFlag}

// paged makes a command that prints the page that the flags ask for, or with --json and no --limit every page.
func (c columns[T]) paged(fetch func(*session, client.Page) (client.List[T], error)) func(*cmdline.Call) error {
	return connected(func(s *session) error { return c.printPages(s, fetch) })
}

func (c columns[T]) printPages(s *session, fetch func(*session, client.Page) (client.List[T], error)) error {
	page := client.Page{Limit: tableRows, Cursor: cursorFlag.Value()}
	all := s.WantsJSON() && !limitFlag.IsSet()
	if limitFlag.IsSet() {
		page.Limit = int(limitFlag.Value())
	} else if all {
		page.Limit = client.MaxPage
	}
	if all {
		return c.printAll(s, page, fetch)
	}
	// A page of a narrowed list may be short, and the next ones make it up.
	var items []T
	for more := true; more; more = page.Cursor != "" && page.Limit > 0 {
		list, err := fetch(s, page)
		if err != nil {
			return err
		}
		items, page = append(items, list.Items...), client.Page{Limit: page.Limit - len(list.Items), Cursor: list.Next}
	}
	err := c.print(s, items)
	switch {
	case page.Cursor == "":
	case narrowed():
		s.Notef("showing %d; there may be more: --cursor %s", len(items), page.Cursor)
	default:
		s.Notef("showing %d; there are more: --cursor %s", len(items), page.Cursor)
	}
	return err
}

func (c columns[T]) printAll(s *session, page client.Page, fetch func(*session, client.Page) (client.List[T], error)) error {
	for {
		list, err := fetch(s, page)
		if err == nil {
			err = c.print(s, list.Items)
		}
		if err != nil || list.Next == "" {
			return err
		}
		page.Cursor = list.Next
	}
}

// raw copies content to stdout: byte for byte, unless that is a terminal.
func (s *session) raw(r io.Reader) error {
	if !cmdline.ToTerminal() {
		_, err := io.Copy(s.Out, r)
		return err
	}
	escaped := text.BlockWriter(s.Out)
	_, err := io.Copy(escaped, r)
	return errors.Join(err, escaped.Close())
}

func orDash[T ~string](value *T) string {
	if value == nil {
		return "-"
	}
	return string(*value)
}

// progress returns a meter for long work. It draws on stderr only if that is a terminal, and wipes
// its line when done equals total. A total of 0 is unknown.
func progress(what string) func(done, total int64) {
	const pause = 200 * time.Millisecond
	last, drawn := time.Now(), false
	return func(done, total int64) {
		switch {
		case done == total:
			if drawn {
				fmt.Fprint(os.Stderr, "\r\x1b[K")
			}
			drawn = false
		case time.Since(last) < pause || !cmdline.IsTerminal(os.Stderr):
		case total == 0:
			last, drawn = time.Now(), true
			fmt.Fprintf(os.Stderr, "\r%s: %d MiB", what, done>>20)
		default:
			last, drawn = time.Now(), true
			fmt.Fprintf(os.Stderr, "\r%s: %d%%", what, 100*done/total)
		}
	}
}
