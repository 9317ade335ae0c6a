package script

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"
)

// A step is one command of a transcript.
type step struct {
	written string // its lines, and the comments before them
	command string // empty for comments at the end
}

// player returns the command "play FILE", which runs the commands of a transcript and prints the
// transcript anew. Both FILE and what is printed go through blur.
func player(blur func(string) string, sources []string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) != 1 {
			ts.Fatalf("usage: play FILE")
		}
		steps := parse(ts, ts.ReadFile(args[0]))
		results, err := os.MkdirTemp(ts.Getenv("TMPDIR"), "play")
		ts.Check(err)
		result := func(i int) string { return filepath.Join(results, strconv.Itoa(i)) }

		var program strings.Builder
		for _, source := range sources {
			path, err := filepath.Abs(source)
			ts.Check(err)
			fmt.Fprintf(&program, ". %s || exit\n", quote(path))
		}
		for i, s := range steps {
			fmt.Fprintf(&program, "eval %s >%[2]s.out 2>%[2]s.err; printf %%s $? >%[2]s.status\n", quote(s.command), quote(result(i)))
		}
		path := filepath.Join(results, "program")
		ts.Check(os.WriteFile(path, []byte(program.String()), 0o600))
		ts.Check(ts.Exec("bash", path))

		var played strings.Builder
		for i, s := range steps {
			output := func(ext string) string {
				return strings.ReplaceAll(ts.ReadFile(result(i)+ext), ts.Getenv("WORK"), "$WORK")
			}
			fmt.Fprint(&played, s.written, marked("|", output(".out")), marked("!", output(".err")))
			if status := output(".status"); status != "0" {
				fmt.Fprintln(&played, "?", status)
			}
		}
		fmt.Fprint(ts.Stdout(), blur(played.String()))
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(blur(ts.ReadFile(args[0]))), 0o600))
	}
}

func parse(ts *testscript.TestScript, transcript string) (steps []step) {
	var comments string
	for line := range strings.Lines(transcript) {
		switch mark := line[0]; {
		case mark == '#' || mark == '\n':
			comments += line
		case mark == '$':
			steps, comments = append(steps, step{written: comments + line, command: line[1:]}), ""
		case mark == '>' && len(steps) > 0:
			steps[len(steps)-1].written += line
			steps[len(steps)-1].command += strings.TrimPrefix(line[1:], " ")
		case !strings.ContainsRune(`|!?\`, rune(mark)):
			ts.Fatalf("a transcript's line cannot begin so: %q", line)
		}
	}
	if len(steps) == 0 {
		ts.Fatalf("the transcript has no command")
	}
	return append(steps, step{written: comments})
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// marked puts a mark before each line of output.
func marked(mark, output string) string {
	var b strings.Builder
	for line := range strings.Lines(output) {
		line, ended := strings.CutSuffix(line, "\n")
		if b.WriteString(mark); line != "" {
			b.WriteString(" " + visible(line))
		}
		if b.WriteString("\n"); !ended {
			b.WriteString("\\ no newline\n")
		}
	}
	return b.String()
}

// visible spells out what a reader of the transcript could not see. Its notation is not irin's, so
// that a character which was printed raw never reads as one which was escaped.
func visible(line string) string {
	var b strings.Builder
	for len(line) > 0 {
		r, size := utf8.DecodeRuneInString(line)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, "<raw 0x%02X>", line[0])
		case unicode.IsPrint(r) || r == '\t':
			b.WriteRune(r)
		default:
			fmt.Fprintf(&b, "<raw %U>", r)
		}
		line = line[size:]
	}
	return b.String()
}
