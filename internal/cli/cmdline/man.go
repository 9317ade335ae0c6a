package cmdline

import (
	"fmt"
	"io"
	"strings"
)

// ManCommand prints the manual page of any program, which has the help of all its commands.
var ManCommand = &Command{
	Name:    "man",
	Summary: "print the manual page",
	Example: "PROGRAM man | man -l -",
	Run: func(c *Call) error {
		c.program.man(c.Out)
		return nil
	},
}

func (p *Program) man(w io.Writer) {
	// A hyphen put into a flag or a variable would mislead. Newer macros undo .nh and .ad at each paragraph, but heed HY and AD.
	fmt.Fprintf(w, ".nr HY 0\n.ds AD l\n")
	fmt.Fprintf(w, ".TH %s 1 \"\" \"%s %s\" \"User Commands\"\n.nh\n.ad l\n", strings.ToUpper(p.Name), p.Name, roff(Version()))
	fmt.Fprintf(w, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n.B %s\n", p.Name, roff(p.Summary), p.synopsis([]string{p.Name}))
	fmt.Fprintf(w, ".SH DESCRIPTION\nFlags are valid anywhere before \\-\\-.\n")
	p.manBody(w, &p.Command, p.Globals)
	fmt.Fprintf(w, ".SH COMMANDS\n")
	p.Walk(func(path []string, c *Command) {
		if len(path) > 1 {
			fmt.Fprintf(w, ".SS %s\n%s.\n", roff(c.synopsis(path)), roff(strings.ToUpper(c.Summary[:1])+c.Summary[1:]))
			p.manBody(w, c, c.Flags)
		}
	})
}

func (p *Program) manBody(w io.Writer, c *Command, flags []Flag) {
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
		fmt.Fprintf(w, ".PP\n.RS 4\n.EX\n%s\n.EE\n.RE\n", roff(p.example(c)))
	}
}

// roff keeps text from being read as requests, and its ASCII from becoming typography that would not paste.
func roff(s string) string {
	return `\&` + strings.NewReplacer(
		`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`, "\n", "\n\\&",
	).Replace(s)
}
