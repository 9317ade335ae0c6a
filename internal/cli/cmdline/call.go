package cmdline

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

// A Call is one run of a command.
type Call struct {
	Ctx  context.Context //nolint:containedctx // A Call is the scope of one request.
	Args []string
	Rest []string // the command line after "--"
	// Out is stdout. It keeps the first error in writing, which then fails the command.
	Out *bufio.Writer

	program *Program
	path    []*Command // from the program to the command
	unread  []string   // the line from the word at which it went wrong
}

// Mentions reports whether a switch is on, even in a part of the line that could not be read.
func (c *Call) Mentions(f *Switch) bool {
	on := f.Value()
	for _, word := range c.unread {
		if word == "--" {
			break
		}
		if name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "="); name == f.Name && word[0] == '-' {
			on, _ = strconv.ParseBool(value)
			on = on || !hasValue
		}
	}
	return on
}

// WantsJSON reports whether [JSONFlag] is on.
func (c *Call) WantsJSON() bool { return c.Mentions(JSONFlag) }

// Arg returns the nth argument, or "".
func (c *Call) Arg(n int) string {
	if n < len(c.Args) {
		return c.Args[n]
	}
	return ""
}

// Interruptible returns a context that Ctrl-C, a hang-up or a plain kill ends, for a command that has
// runs to close before it exits. From then on a broken stdout or stderr does not kill it either.
// A signal that was ignored at the start, as under nohup or in a script's background job, stays so.
func (c *Call) Interruptible() context.Context {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	KeepQuitIgnored()
	heeded := append(slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored), syscall.SIGTERM)
	ctx, _ := signal.NotifyContext(c.Ctx, heeded...) // for as long as the process lasts
	return ctx
}

// KeepQuitIgnored shields a script's background job from Ctrl-\. The shell has it ignore SIGINT and
// SIGQUIT, but Go's runtime takes the second over before main, and only the first shows.
func KeepQuitIgnored() {
	if signal.Ignored(os.Interrupt) {
		signal.Ignore(syscall.SIGQUIT)
	}
}

// Usage returns an error that says the command was called wrongly.
func (c *Call) Usage(format string, args ...any) *fault.Error {
	return fault.Errorf(fault.Usage, format, args...).WithHint("See `%s --help`.", spell(c.path))
}

// Exclusive refuses a line that has the first flag together with any of the others.
func (c *Call) Exclusive(one Flag, others ...Flag) error {
	for _, other := range others {
		if one.IsSet() && other.IsSet() {
			return c.Usage("%s and %s do not go together", one, other)
		}
	}
	return nil
}

// Report prints a failure on stderr.
func (c *Call) Report(failure *fault.Error) {
	failure.Hint = cmp.Or(failure.Hint, c.hint(failure.Code))
	if c.WantsJSON() {
		failure.Message = strings.ToValidUTF8(failure.Message, "\ufffd")
		_ = writeJSON(os.Stderr, IsTerminal(os.Stderr), failure)
		return
	}
	fmt.Fprintf(os.Stderr, "%s: %s: %s\n", c.program.name(), failure.Code, text.Line(failure.Message))
	if failure.Hint != "" {
		fmt.Fprintln(os.Stderr, text.Line(failure.Hint))
	}
}

// Printf prints one line of the result, escaped.
func (c *Call) Printf(format string, args ...any) {
	_, _ = c.Out.WriteString(text.Line(fmt.Sprintf(format, args...)) + "\n")
}

// Notef prints one line on stderr, escaped, after the result so far.
func (c *Call) Notef(format string, args ...any) {
	_ = c.Out.Flush()
	fmt.Fprintln(os.Stderr, text.Line(fmt.Sprintf(format, args...)))
}

// NoteFields prints facts on stderr, after the result so far.
func (c *Call) NoteFields(f *text.Fields) {
	_ = c.Out.Flush()
	fmt.Fprint(os.Stderr, f)
}

// JSON prints v as one line of the result.
func (c *Call) JSON(v any) error { return writeJSON(c.Out, ToTerminal(), v) }

// JSONLine prints a line of JSON that is encoded already.
func (c *Call) JSONLine(line []byte) { _ = writeLine(c.Out, ToTerminal(), line) }

// ToTerminal reports whether stdout is a terminal.
var ToTerminal = sync.OnceValue(func() bool { return IsTerminal(os.Stdout) })

// IsTerminal reports whether a person is at the other end of file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func writeJSON(w io.Writer, terminal bool, v any) error {
	line, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return writeLine(w, terminal, line)
}

func writeLine(w io.Writer, terminal bool, line []byte) error {
	if terminal {
		line = []byte(text.JSON(string(line)))
	}
	_, err := w.Write(append(line, '\n'))
	return err
}
