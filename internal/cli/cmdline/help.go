package cmdline

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// synopsis shows how the last command of a path is called.
func synopsis(path []*Command) string {
	words, c := spell(path), path[len(path)-1]
	switch {
	case c.Run == nil:
		return words + " COMMAND"
	case len(c.Flags) > 0:
		words += " [flags]"
	}
	return strings.TrimSpace(words + " " + c.args())
}

func (p *Program) help(out io.Writer, path []*Command) {
	c, w := path[len(path)-1], tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s - %s\n\nUsage:\n  %s\n", spell(path), c.Summary, synopsis(path))
	if c.About != "" {
		fmt.Fprintf(w, "\n%s\n", c.About)
	}
	width := 0 // one for all sections
	for _, sub := range c.Sub {
		width = max(width, len(sub.name()))
	}
	for _, section := range p.sections(c) {
		fmt.Fprintf(w, "\n%s:\n", section.Title)
		for _, sub := range section.Commands {
			fmt.Fprintf(w, "  %-*s  %s\n", width, sub.name(), sub.Summary)
		}
	}
	listFlags(w, "Flags", c.Flags)
	if len(path) == 1 {
		listFlags(w, "Flags that the commands share, before or after their names", p.Globals)
	}
	fmt.Fprintf(w, "\nExample:\n  %s\n", strings.ReplaceAll(p.example(path), "\n", "\n  "))
	if len(path) > 1 {
		fmt.Fprintf(w, "\n`%s --help` lists the flags that the commands share.\n", p.name())
	}
	_ = w.Flush() // stdout keeps its error, and stderr has nowhere to report one
}

// sections returns the commands below c, under their headings.
func (p *Program) sections(c *Command) []Section {
	switch {
	case len(c.Sub) == 0:
		return nil
	case c == &p.Command && p.Sections != nil:
		return p.Sections
	}
	return []Section{{"Commands", c.Sub}}
}

// example returns the command's example. A group without one shows its first command's.
// Commands that any program can have call it PROGRAM.
func (p *Program) example(path []*Command) string {
	c := path[len(path)-1]
	if c.Example == "" && len(c.Sub) > 0 {
		return p.example(append(slices.Clip(path), c.Sub[0]))
	}
	return strings.ReplaceAll(cmp.Or(c.Example, spell(path)), "PROGRAM", p.name())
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

// ManCommand prints the manual page of any program, which has the help of all its commands.
var ManCommand = &Command{
	Use:     "man",
	Summary: "print the manual page",
	Example: "PROGRAM man | man -l -",
	Run: func(c *Call) error {
		c.program.man(c.Out)
		return nil
	},
}

func (p *Program) man(w io.Writer) {
	root := []*Command{&p.Command}
	// A hyphen put into a flag or a variable would mislead. Newer macros undo .nh and .ad at each paragraph, but heed HY and AD.
	fmt.Fprintf(w, ".nr HY 0\n.ds AD l\n")
	fmt.Fprintf(w, ".TH %s 1 \"\" \"%s %s\" \"User Commands\"\n.nh\n.ad l\n", strings.ToUpper(p.name()), p.name(), roff(Version()))
	fmt.Fprintf(w, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n.B %s\n", p.name(), roff(p.Summary), synopsis(root))
	fmt.Fprintf(w, ".SH DESCRIPTION\nFlags are valid anywhere before \\-\\-.\n")
	p.manBody(w, root, p.Globals)
	for _, section := range p.sections(&p.Command) {
		fmt.Fprintf(w, ".SH %s\n", strings.ToUpper(section.Title))
		for _, top := range section.Commands {
			top.walk(root, func(path []*Command, c *Command) {
				fmt.Fprintf(w, ".SS %s\n%s.\n", roff(synopsis(path)), roff(strings.ToUpper(c.Summary[:1])+c.Summary[1:]))
				p.manBody(w, path, c.Flags)
			})
		}
	}
}

func (p *Program) manBody(w io.Writer, path []*Command, flags []Flag) {
	c := path[len(path)-1]
	for paragraph := range strings.SplitSeq(c.About, "\n\n") {
		if paragraph != "" {
			fmt.Fprintf(w, ".PP\n%s\n", roff(paragraph))
		}
	}
	for _, f := range flags {
		spelling, meaning := f.help()
		fmt.Fprintf(w, ".TP\n.B %s\n%s\n", roff(spelling), roff(meaning))
	}
	if c.Example != "" {
		fmt.Fprintf(w, ".PP\n.RS 4\n.EX\n%s\n.EE\n.RE\n", roff(p.example(path)))
	}
}

// roff keeps text from being read as requests, and its ASCII from becoming typography that would not paste.
func roff(s string) string {
	return `\&` + strings.NewReplacer(
		`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`, "\n", "\n\\&",
	).Replace(s)
}
