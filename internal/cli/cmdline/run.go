package cmdline

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

// Main runs the command that argv names, and returns its exit status.
func (p *Program) Main(ctx context.Context, argv []string) int {
	call := &Call{Ctx: ctx, Out: bufio.NewWriterSize(os.Stdout, 16<<10), program: p}
	err := p.run(call, argv)
	flushed := call.Out.Flush()
	if err = cmp.Or(err, flushed); err == nil {
		return 0
	}
	failure := fault.Classify(err)
	report := p.Failed == nil || p.Failed(call, failure)
	if _ = call.Out.Flush(); report {
		call.Report(failure)
	}
	return failure.Code.Exit()
}

func (p *Program) run(call *Call, argv []string) error {
	l, err := p.sort(argv)
	if err != nil {
		call.flags = argv
		if end := slices.Index(argv, "--"); end >= 0 {
			call.flags = argv[:end]
		}
		return err
	}
	call.flags, call.path = l.flags, l.commands
	switch {
	case l.help:
		p.help(call.Out, l.path, l.command)
		return nil
	case l.command.Run == nil:
		if !call.Mentions("json") {
			p.help(os.Stderr, l.path, l.command)
			fmt.Fprintln(os.Stderr)
		}
		return l.usage("`%s` needs a command", l.name())
	}
	if err := l.checkArgs(); err != nil {
		return err
	}
	call.Args, call.Rest, call.line = l.args, l.rest, l
	app := &cli.App{
		Name: l.name(), HideHelp: true, HideHelpCommand: true, Writer: io.Discard, ErrWriter: io.Discard,
		Action:         func(*cli.Context) error { return l.command.Run(call) },
		OnUsageError:   func(_ *cli.Context, err error, _ bool) error { return l.usage("%s", reword(err)) },
		ExitErrHandler: func(*cli.Context, error) {},
	}
	for _, f := range slices.Concat(l.command.Flags, p.Globals) {
		v := &value{Flag: f}
		call.values = append(call.values, v)
		// The library runs a regular expression on each flag's name, many times over.
		if slices.ContainsFunc(l.flags, func(word string) bool { return strings.HasPrefix(word, "--"+f.Name+"=") }) {
			app.Flags = append(app.Flags, v.library())
		}
	}
	return app.RunContext(call.Ctx, append([]string{p.Name}, l.flags...))
}

// reword spells a flag in the flag package's message as users do.
func reword(err error) string {
	return regexp.MustCompile(`^invalid (?:boolean )?value (".*") for (?:flag )?-([a-z-]+): it`).
		ReplaceAllString(err.Error(), "--$2 is $1, but it")
}

// Report prints a failure on stderr.
func (c *Call) Report(failure *fault.Error) {
	failure.Hint = cmp.Or(failure.Hint, c.hint(failure.Code))
	if c.Mentions("json") {
		failure.Message = strings.ToValidUTF8(failure.Message, "\ufffd")
		_ = writeJSON(os.Stderr, IsTerminal(os.Stderr), failure)
		return
	}
	fmt.Fprintf(os.Stderr, "%s: %s: %s\n", c.program.Name, failure.Code, text.Line(failure.Message))
	if failure.Hint != "" {
		fmt.Fprintln(os.Stderr, text.Line(failure.Hint))
	}
}
