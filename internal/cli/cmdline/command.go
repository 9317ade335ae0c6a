// Package cmdline runs a tree of commands on urfave/cli, under irin's conventions: flags are valid
// anywhere before "--", an empty variable is unset, results go to stdout and all else to stderr,
// and every failure has a code, a remedy and an exit status.
//
// Commands are plain data, so that declaring them costs nothing at start-up. Only the one that is
// run is handed to the library.
package cmdline

import (
	"slices"
	"strings"

	"github.com/irin/irin/internal/fault"
)

// A Program is a tree of commands.
type Program struct {
	Command
	Globals []Flag
	// Failed, if set, sees a failure first, and says whether to report it. The exit status stands.
	Failed func(call *Call, failure *fault.Error) (report bool)
}

// A Command is a group of commands, or something to run, or both.
type Command struct {
	Name    string
	Summary string
	// Args shows and bounds the arguments: "ID", "[ID]", "ID...", "[FILE...]", and last "-- CMD".
	Args    string
	About   string
	Example string
	Flags   []Flag
	Hints   Hints // for the commands below it too
	Run     func(*Call) error
	Sub     []*Command
}

// Alias returns the command under another name.
func (c *Command) Alias(name, of string) *Command {
	alias := *c
	alias.Name, alias.Summary = name, "short for `"+of+"`"
	return &alias
}

func (c *Command) find(name string) *Command {
	if i := slices.IndexFunc(c.Sub, func(sub *Command) bool { return sub.Name == name }); i >= 0 {
		return c.Sub[i]
	}
	return nil
}

// Walk calls visit for the command and all below it, with the words that lead to each.
func (c *Command) Walk(visit func(path []string, c *Command)) { c.walk(nil, visit) }

func (c *Command) walk(above []string, visit func(path []string, c *Command)) {
	path := append(slices.Clone(above), c.Name)
	visit(path, c)
	for _, sub := range c.Sub {
		sub.walk(path, visit)
	}
}

// arity returns how many arguments the command takes, -1 being any number, and whether a command
// line of its own must follow "--".
func (c *Command) arity() (least, most int, wantsRest bool) {
	own, _, wantsRest := strings.Cut(c.Args, "-- ")
	for word := range strings.FieldsSeq(own) {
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
