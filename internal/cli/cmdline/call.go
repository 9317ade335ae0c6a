package cmdline

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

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

	program  *Program
	flags    []string // as they were sorted out, or else every word before "--"
	path     []*Command
	line     *line
	values   []*value
	terminal *bool
}

func (c *Call) value(name string) *value {
	return c.values[slices.IndexFunc(c.values, func(v *value) bool { return v.Name == name })]
}

// Given reports whether a flag is on the command line.
func (c *Call) Given(name string) bool { return len(c.value(name).given) > 0 }

// String returns a flag's value, else its variable's, else its default.
func (c *Call) String(name string) string { return c.value(name).text() }

// Strings returns every value of a flag that may repeat.
func (c *Call) Strings(name string) []string {
	v := c.value(name)
	if len(v.given) == 0 && v.text() != "" {
		return []string{v.text()}
	}
	return v.given
}

// List is [Call.Strings] with each value split at its commas, and nothing trimmed.
func (c *Call) List(name string) (values []string) {
	for _, given := range c.Strings(name) {
		values = append(values, strings.Split(given, ",")...)
	}
	return values
}

// Number returns the value of a [Number] flag.
func (c *Call) Number(name string) int64 {
	v := c.value(name)
	if len(v.given) == 0 && v.Default != "" {
		v.number, _ = v.parse(v.Default)
	}
	return v.number
}

// On reports whether a [Switch] is on.
func (c *Call) On(name string) bool { return c.Number(name) == 1 }

// Duration returns the value of a [Duration] flag.
func (c *Call) Duration(name string) time.Duration { return time.Duration(c.Number(name)) }

// Millis is [Call.Duration] in milliseconds.
func (c *Call) Millis(name string) int64 { return c.Duration(name).Milliseconds() }

// Mentions reports whether a switch is on, even if the line could not be parsed.
func (c *Call) Mentions(name string) (on bool) {
	for _, word := range c.flags {
		given, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if given == name && word[0] == '-' {
			on, _ = strconv.ParseBool(value)
			on = on || !hasValue
		}
	}
	return on
}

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
func (c *Call) Usage(format string, args ...any) *fault.Error { return c.line.usage(format, args...) }

// Exclusive refuses a line that has the first flag together with any of the others.
func (c *Call) Exclusive(name string, others ...string) error {
	for _, other := range others {
		if c.Given(name) && c.Given(other) {
			return c.Usage("--%s and --%s do not go together", name, other)
		}
	}
	return nil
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
func (c *Call) JSON(v any) error { return writeJSON(c.Out, c.ToTerminal(), v) }

// JSONLine prints a line of JSON that is encoded already.
func (c *Call) JSONLine(line []byte) { _ = writeLine(c.Out, c.ToTerminal(), line) }

// ToTerminal reports whether stdout is a terminal.
func (c *Call) ToTerminal() bool {
	if c.terminal == nil {
		c.terminal = new(IsTerminal(os.Stdout))
	}
	return *c.terminal
}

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
