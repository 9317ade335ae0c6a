package cmdline

import (
	"os"
	"sort"
	"strconv"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"golang.org/x/term"
)

// Width returns how many columns a line of the result may fill: $COLUMNS, else the terminal's, else 80.
func Width() int {
	if n, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && n > 0 {
		return n
	}
	if n, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil && n > 0 {
		return n
	}
	return 80
}

const ellipsis = "..."

// longest returns the most characters, of the n that there are, for which part is no wider than width. It takes
// few for each column, so that a pile of combining marks makes neither a long line nor long work.
func longest(n, width int, part func(chars int) []rune) int {
	const perColumn = 4
	return sort.Search(min(n, perColumn*width), func(i int) bool { return twwidth.Width(string(part(i+1))) > width })
}

// ClipEnd cuts the end off escaped text that is wider than width, and shows that it did.
func ClipEnd(s string, width int) string {
	chars := []rune(s)
	start := func(n int) []rune { return chars[:n] }
	if longest(len(chars), width, start) == len(chars) {
		return s
	}
	return string(start(longest(len(chars), width-len(ellipsis), start))) + ellipsis
}

// clipStart is [ClipEnd] for text whose end says more.
func clipStart(s string, width int) string {
	chars := []rune(s)
	end := func(n int) []rune { return chars[len(chars)-n:] }
	if longest(len(chars), width, end) == len(chars) {
		return s
	}
	return ellipsis + string(end(longest(len(chars), width-len(ellipsis), end)))
}

// Wrap breaks escaped text into lines that are no wider than width, at spaces where it can.
func Wrap(s string, width int) (lines []string) {
	for chars := []rune(s); ; {
		n := max(1, longest(len(chars), width, func(n int) []rune { return chars[:n] }))
		if n >= len(chars) {
			return append(lines, string(chars))
		}
		line := string(chars[:n])
		if space := strings.LastIndexByte(string(chars[:n+1]), ' '); space > 0 {
			line = line[:space]
			n = len([]rune(line)) + 1
		}
		lines, chars = append(lines, line), chars[n:]
	}
}
