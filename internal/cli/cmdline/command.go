// Package cmdline runs a tree of commands on urfave/cli, under irin's conventions: flags are valid
// anywhere before "--", an empty variable is unset, results go to stdout and all else to stderr,
// and every failure has a code, a hint and an exit status.
//
// A [Command] and its flags ([Option]) are plain data, from which the help, the manual page and tab
// completion are made too. [Program.Main] runs one, and gives it a [Call] to print with.
package cmdline

import (
	"cmp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
)

// A Program is a tree of commands.
type Program struct {
	Command
	// Sections, if set, hold the commands under the headings by which the help lists them.
	Sections []Section
	Globals  []Flag
	// Failed, if set, sees a failure first, and says whether to report it. The exit status stands.
	Failed func(call *Call, failure *fault.Error) (report bool)
}

// A Section is some commands that serve one task.
type Section struct {
	Title    string
	Commands []*Command
}

// A Command is a group of commands, or something to run, or both.
type Command struct {
	// Use is the name, and then the arguments, which it also bounds: "ID", "[ID]", "ID...", "[FILE...]", and last "-- CMD" or "[-- CMD]".
	Use     string
	Summary string
	About   string
	Example string   // if it needs more than its name
	Guesses []string // other names that people try for it, and that lead to a hint
	Flags   []Flag
	Hints   Hints // for the commands below it too
	Run     func(*Call) error
	Sub     []*Command
}

// Alias returns the command under another name.
func (c *Command) Alias(name, of string) *Command {
	alias := *c
	alias.Use, alias.Summary = name+" "+c.args(), "short for `"+of+"`"
	return &alias
}

func (c *Command) name() string {
	name, _, _ := strings.Cut(c.Use, " ")
	return name
}

func (c *Command) args() string { return strings.TrimSpace(c.Use[len(c.name()):]) }

func (c *Command) find(name string) *Command {
	if i := slices.IndexFunc(c.Sub, func(sub *Command) bool { return sub.name() == name }); i >= 0 {
		return c.Sub[i]
	}
	return nil
}

func (c *Command) takesOnlyCommands() bool { return len(c.Sub) > 0 && c.args() == "" }

// walk calls visit for the command and all below it, with the path that leads to each.
func (c *Command) walk(above []*Command, visit func(path []*Command, c *Command)) {
	path := append(slices.Clone(above), c)
	visit(path, c)
	for _, sub := range c.Sub {
		sub.walk(path, visit)
	}
}

func names(commands []*Command) (words []string) {
	for _, c := range commands {
		words = append(words, c.name())
	}
	return words
}

// spell returns a path as it is typed, such as "irin outbox ack".
func spell(path []*Command) string { return strings.Join(names(path), " ") }

// arity returns how many arguments the command takes, -1 being any number, and whether a command
// line of its own follows "--".
func (c *Command) arity() (least, most int, wantsRest bool) {
	own, _, wantsRest := strings.Cut(c.args(), "-- ")
	for word := range strings.FieldsSeq(strings.TrimSuffix(own, "[")) {
		if !strings.HasPrefix(word, "[") {
			least++
		}
		most++
		if strings.Contains(word, "...") {
			return least, -1, wantsRest
		}
	}
	return least, most, wantsRest
}

// version is set by the linker in a release.
var version string

// Version returns the version of this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "devel")
	}
	return cmp.Or(version, "devel")
}

// VersionCommand is the version command of any program.
var VersionCommand = &Command{
	Use:     "version",
	Summary: "print the version, and the chain format that it writes",
	Run: func(c *Call) error {
		if c.WantsJSON() {
			return c.JSON(struct {
				Version string `json:"version"`
				Format  int    `json:"format"`
			}{Version(), chain.Format})
		}
		c.Printf("%s %s, chain format %d", c.program.name(), Version(), chain.Format)
		return nil
	},
}
