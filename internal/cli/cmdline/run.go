package cmdline

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"github.com/irin/irin/internal/fault"
)

// JSONFlag asks for JSON, of results and of errors. Each program lists it among its global flags.
var JSONFlag = &Switch{Name: "json", Usage: "print one JSON object a line, for scripts"}

var helpFlag = &Switch{Name: "help", Short: "h"}

// Main runs the command that argv names, and returns its exit status. A process calls it once, since
// the flags keep their values.
func (p *Program) Main(ctx context.Context, argv []string) int {
	for _, section := range p.Sections {
		p.Sub = append(p.Sub, section.Commands...)
	}
	c := &Call{Ctx: ctx, Out: bufio.NewWriterSize(os.Stdout, 16<<10), program: p, path: []*Command{&p.Command}}
	line := c.reorder(argv)
	err := cmp.Or(c.app().RunContext(ctx, line), c.Out.Flush())
	if err == nil {
		return 0
	}
	failure := fault.Classify(err)
	report := p.Failed == nil || p.Failed(c, failure)
	if _ = c.Out.Flush(); report {
		c.Report(failure)
	}
	return failure.Code.Exit()
}

// reorder returns argv as the command's words, its flags, "--" and its arguments. The library stops
// reading flags at the first argument, so without this `ack ID --help` would run the ack.
// It notes the command in c.path. At a word that it cannot place it stops, and passes that word on to be refused.
func (c *Call) reorder(argv []string) []string {
	var flags, args []string
	for len(argv) > 0 && argv[0] != "--" && c.unread == nil {
		word, command, n := argv[0], c.command(), 1
		switch {
		case word == "--version" && len(c.path) == 1:
			c.path = append(c.path, command.find("version"))
		case word == "help" && command.Run == nil:
			flags = append(flags, "--help")
		case len(word) > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9'):
			f := c.flagOf(word)
			needsNext := f != nil && f.takesValue() && !strings.Contains(word, "=")
			if f == nil || needsNext && (len(argv) == 1 || argv[1] == "--") {
				c.unread = argv
				return slices.Concat(names(c.path), flags, []string{word})
			} else if needsNext {
				n = 2
			}
			flags = append(flags, argv[:n]...)
		case len(args) == 0 && command.find(word) != nil:
			c.path = append(c.path, command.find(word))
		default:
			if args = append(args, word); command.takesOnlyCommands() {
				c.unread = argv
			}
		}
		argv = argv[n:]
	}
	return slices.Concat(names(c.path), flags, []string{"--"}, args, argv)
}

// app returns the part of the tree that the line names: building the rest would slow every start.
// The library's help is hidden, since it takes the argument "h" for a request for help.
func (c *Call) app() *cli.App {
	top := &cli.Command{Name: c.command().name(), HideHelp: true, Action: c.act, OnUsageError: c.badFlag}
	for _, f := range c.flags() {
		top.Flags = append(top.Flags, f)
	}
	for _, group := range slices.Backward(c.path[:len(c.path)-1]) {
		top = &cli.Command{Name: group.name(), HideHelp: true, Subcommands: []*cli.Command{top}}
	}
	return &cli.App{
		Name: top.Name, HideHelp: true, Commands: top.Subcommands, Flags: top.Flags, Action: top.Action,
		OnUsageError:   top.OnUsageError,
		ExitErrHandler: func(*cli.Context, error) {}, // the library's own would exit
	}
}

// act is called by the library once it has parsed the line.
func (c *Call) act(parsed *cli.Context) error {
	c.Args = parsed.Args().Slice()
	if i := slices.Index(c.Args, "--"); i >= 0 {
		c.Args, c.Rest = c.Args[:i:i], c.Args[i+1:]
	}
	command := c.command()
	switch {
	case command.takesOnlyCommands() && len(c.Args) > 0:
		return c.unknownCommand(c.Args[0])
	case helpFlag.Value():
		c.program.help(c.Out, c.path)
		return nil
	case command.Run == nil:
		if !JSONFlag.Value() {
			c.program.help(os.Stderr, c.path)
			fmt.Fprintln(os.Stderr)
		}
		return c.Usage("`%s` needs a command", spell(c.path))
	}
	if err := c.checkLine(); err != nil {
		return err
	}
	return command.Run(c)
}

// checkLine refuses a flag's bad value, and arguments that are not those that the command declares.
func (c *Call) checkLine() error {
	least, most, wantsRest := c.command().arity()
	if !wantsRest {
		c.Args, c.Rest = append(c.Args, c.Rest...), nil
	}
	switch {
	case wantsRest && len(c.Rest) == 0 && !strings.Contains(c.command().Use, "[-- "):
		return c.Usage("`%s` needs a command to run, after --", spell(c.path))
	case len(c.Args) < least:
		return c.Usage("`%s` needs %s", spell(c.path), c.command().args())
	case most >= 0 && len(c.Args) > most:
		return c.Usage("`%s` did not expect the argument %+q", spell(c.path), c.Args[most])
	}
	for _, f := range c.flags() {
		if err := f.check(); fault.Is(err, fault.Usage) {
			return c.Usage("%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) command() *Command { return c.path[len(c.path)-1] }

func (c *Call) flags() []Flag {
	return slices.Concat(c.command().Flags, c.program.Globals, []Flag{helpFlag})
}

// flagOf returns the flag that a word such as --limit=3 names, or nil.
func (c *Call) flagOf(word string) Flag {
	name, _, _ := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	for _, f := range c.flags() {
		if f.isCalled(name) {
			return f
		}
	}
	return nil
}

// badFlag explains why the library refused the line.
func (c *Call) badFlag(_ *cli.Context, refusal error, _ bool) error {
	if c.unread == nil { // a group's flag, which the command below it lacks
		return c.Usage("%v", refusal)
	}
	typed, _, _ := strings.Cut(c.unread[0], "=")
	if f := c.flagOf(typed); f != nil {
		return c.Usage("%s needs a value", f)
	}
	err := c.Usage("`%s` has no flag %s", spell(c.path), typed)
	for _, f := range c.flags() {
		if near(strings.TrimLeft(typed, "-"), f.Names()[0]) {
			return err.WithHint("Did you mean %s?", f)
		}
	}
	if c.command().Run == nil {
		return err.WithHint("A command's own flags come after its name. %s", err.Hint)
	}
	return err
}

func (c *Call) unknownCommand(word string) error {
	const most = 3 // The commands that are used most come first.
	var exact, similar []string
	c.program.walk(nil, func(path []*Command, other *Command) {
		if name := "`" + spell(path) + "`"; other.name() == word || slices.Contains(other.Guesses, word) {
			exact = append(exact, name)
		} else if c.command().find(other.name()) == other && near(word, other.name()) {
			similar = append(similar, name)
		}
	})
	err := c.Usage("`%s` has no command %+q", spell(c.path), word)
	if len(exact) == 0 {
		exact = similar
	}
	if exact = exact[:min(most, len(exact))]; len(exact) > 0 {
		return err.WithHint("Did you mean %s?", strings.Join(exact, " or "))
	}
	return err
}

func near(typed, name string) bool {
	return len(typed) > 2 && len(typed) < 40 &&
		(strings.HasPrefix(name, typed) || smetrics.WagnerFischer(typed, name, 1, 1, 1) <= min(2, len(name)/2))
}
