package cmdline

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/irin/irin/internal/base/text"
)

// The scripts are static: pressing Tab never runs the program, and so can never run a command.

// CompletionCommand prints a completion script for any program.
var CompletionCommand = &Command{
	Use:     "completion SHELL",
	Summary: "print tab completion for bash, zsh or fish",
	Example: `source <(PROGRAM completion bash)
PROGRAM completion fish > ~/.config/fish/completions/PROGRAM.fish`,
	Run: func(c *Call) error {
		switch c.Arg(0) {
		case "bash":
			c.program.shellCompletion(c.Out, bashCompletion)
		case "zsh":
			c.program.shellCompletion(c.Out, zshCompletion)
		case "fish":
			c.program.fishCompletion(c.Out)
		default:
			return c.Usage("the shell is %+q, but must be bash, zsh or fish", c.Arg(0))
		}
		return nil
	},
}

// shellCompletion fills a script in with the program's name and a case for each command.
func (p *Program) shellCompletion(w io.Writer, script string) {
	var cases strings.Builder
	p.walk(nil, func(path []*Command, c *Command) {
		var flags []string
		known := slices.Concat(c.Flags, p.Globals)
		for _, f := range known {
			flags = append(flags, f.String())
		}
		fmt.Fprintf(&cases, "    '%s') subs='%s' flags='%s --help' valued='%s' ;;\n",
			spell(path), strings.Join(names(c.Sub), " "), strings.Join(flags, " "), valuedFlags(known))
	})
	_, _ = strings.NewReplacer("PROGRAM", p.name(), "CASES\n", cases.String()).WriteString(w, script)
}

// valuedFlags lists those whose next word is a value, even if a command has that name.
func valuedFlags(flags []Flag) string {
	var valued []string
	for _, f := range flags {
		if f.takesValue() {
			valued = append(valued, f.String())
		}
	}
	return strings.Join(valued, " ")
}

const findCommand = `_PROGRAM_look() {
  case $1 in
CASES
  esac
}

# Sets subs and flags for the command that the words name. It fails where a file name is wanted.
_PROGRAM_find() {
  local at=PROGRAM word skip=
  _PROGRAM_look "$at"
  for word in "$@"; do
    if [[ -n $skip ]]; then
      [[ $word == = ]] || skip=
    elif [[ $word == -- ]]; then
      return 1
    elif [[ " $valued " == *" $word "* ]]; then
      skip=1
    elif [[ -n $word && " $subs " == *" $word "* ]]; then
      at="$at $word"
      _PROGRAM_look "$at"
    fi
  done
  [[ -z $skip ]]
}
`

const bashCompletion = "# shellcheck shell=bash\n" + findCommand + `
_PROGRAM() {
  local subs flags valued word=${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=()
  _PROGRAM_find "${COMP_WORDS[@]:1:COMP_CWORD-1}" || return 0
  [[ $word == -* ]] && subs=$flags
  read -ra COMPREPLY <<<"$(compgen -W "$subs" -- "$word" | tr '\n' ' ')"
}

complete -o default -F _PROGRAM PROGRAM
`

const zshCompletion = "#compdef PROGRAM\n" + findCommand + `
_PROGRAM() {
  local subs flags valued
  if _PROGRAM_find "${(@)words[2,CURRENT-1]}"; then
    [[ $PREFIX == -* ]] && subs=$flags
    [[ -n $subs ]] && compadd -- ${=subs} && return
  fi
  _files
}

if [[ $funcstack[1] == _PROGRAM ]]; then _PROGRAM "$@"; else compdef _PROGRAM PROGRAM; fi
`

func (p *Program) fishCompletion(w io.Writer) {
	var paths []string
	p.walk(nil, func(path []*Command, _ *Command) { paths = append(paths, "'"+spell(path)+"'") })
	fmt.Fprintf(w, `function __%[1]s_at
    set -l at %[1]s
    set -l previous
    for word in (commandline -opc)[2..]
        test "$word" = --; and return 1
        not contains -- "$previous" %[3]s; and contains -- "$at $word" %[2]s; and set at "$at $word"
        set previous $word
    end
    test "$at" = "$argv"
end
`, p.name(), strings.Join(paths, " "), valuedFlags(p.Globals))
	quote := func(s string) string { return text.ShellWord(strings.ReplaceAll(s, `\`, "")) }
	flag := func(condition string, f Flag) {
		if f.takesValue() {
			condition += " -r"
		}
		_, meaning := f.help()
		fmt.Fprintf(w, "complete -c %s%s -l %s -d %s\n", p.name(), condition, f.Names()[0], quote(meaning))
	}
	for _, f := range p.Globals {
		flag("", f)
	}
	p.walk(nil, func(path []*Command, c *Command) {
		condition := fmt.Sprintf(" -n '__%s_at %s'", p.name(), spell(path))
		for _, sub := range c.Sub {
			fmt.Fprintf(w, "complete -c %s%s -f -a %s -d %s\n", p.name(), condition, sub.name(), quote(sub.Summary))
		}
		for _, f := range c.Flags {
			flag(condition, f)
		}
	})
}
