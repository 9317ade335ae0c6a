package cmdline

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// synopsis shows how the command is called.
func (c *Command) synopsis(path []string) string {
	words := strings.Join(path, " ")
	switch {
	case c.Run == nil:
		return words + " COMMAND"
	case len(c.Flags) > 0:
		words += " [flags]"
	}
	return strings.TrimSpace(words + " " + c.Args)
}

func (p *Program) help(out io.Writer, path []string, c *Command) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s - %s\n\nUsage:\n  %s\n", strings.Join(path, " "), c.Summary, c.synopsis(path))
	if c.About != "" {
		fmt.Fprintf(w, "\n%s\n", c.About)
	}
	if len(c.Sub) > 0 {
		fmt.Fprintf(w, "\nCommands:\n")
	}
	for _, sub := range c.Sub {
		fmt.Fprintf(w, "  %s\t%s\n", sub.Name, sub.Summary)
	}
	listFlags(w, "Flags", c.Flags)
	if len(path) == 1 {
		listFlags(w, "Flags of every command, valid anywhere on the line", p.Globals)
	}
	fmt.Fprintf(w, "\nExample:\n  %s\n", strings.ReplaceAll(p.example(c), "\n", "\n  "))
	if len(path) > 1 {
		fmt.Fprintf(w, "\n`%s --help` lists the flags of every command.\n", p.Name)
	}
	_ = w.Flush() // stdout keeps its error, and stderr has nowhere to report one
}

// example returns the command's example. A group without one shows its first command's.
// Commands that any program can have call it PROGRAM.
func (p *Program) example(c *Command) string {
	if c.Example == "" && len(c.Sub) > 0 {
		return p.example(c.Sub[0])
	}
	return strings.ReplaceAll(c.Example, "PROGRAM", p.Name)
}

func listFlags(w io.Writer, title string, flags []Flag) {
	if len(flags) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
	}
	for _, f := range flags {
		spelling, meaning := f.help()
		fmt.Fprintf(w, "  %s\t%s\n", spelling, meaning)
	}
}
