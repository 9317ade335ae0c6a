package cmdline

import (
	"slices"
	"strings"

	"github.com/xrash/smetrics"

	"github.com/irin/irin/internal/fault"
)

// A line is argv sorted out. The library stops reading flags at the first argument, so that
// `ack ID --help` would run the ack; it is therefore given the flags alone.
type line struct {
	command  *Command
	commands []*Command
	path     []string
	flags    []string // each as --name=value
	args     []string
	rest     []string // after "--"
	help     bool
}

func (p *Program) sort(argv []string) (*line, error) {
	l := &line{command: &p.Command, path: []string{p.Name}}
	for i := 0; i < len(argv); i++ {
		switch word := argv[i]; {
		case word == "--":
			l.rest = argv[i+1:]
			return l, nil
		case word == "-h" || word == "-help" || word == "--help" || word == "help" && l.command.Run == nil:
			l.help = true
		case word == "--version" && len(l.path) == 1:
			l.enter(p.find("version"))
		case len(word) > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9'):
			used, err := p.takeFlag(l, argv[i:])
			if err != nil {
				return l, err
			}
			i += used - 1
		case len(l.args) == 0 && l.command.find(word) != nil:
			l.enter(l.command.find(word))
		case len(l.command.Sub) > 0 && l.command.Args == "":
			return l, p.unknownCommand(l, word)
		default:
			l.args = append(l.args, word)
		}
	}
	return l, nil
}

func (l *line) enter(c *Command) {
	l.command, l.commands, l.path = c, append(l.commands, c), append(l.path, c.Name)
}

func (l *line) name() string { return strings.Join(l.path, " ") }

func (l *line) usage(format string, args ...any) *fault.Error {
	return fault.Errorf(fault.Usage, format, args...).WithHint("See `%s --help`.", l.name())
}

func (p *Program) takeFlag(l *line, words []string) (used int, err error) {
	typed, value, hasValue := strings.Cut(words[0], "=")
	name := strings.TrimPrefix(typed[1:], "-")
	known := slices.Concat(l.command.Flags, p.Globals)
	i := slices.IndexFunc(known, func(f Flag) bool { return name != "" && (f.Name == name || f.Short == name) })
	if i < 0 {
		err := l.usage("`%s` has no flag %s", l.name(), typed)
		for _, f := range known {
			if near(name, f.Name) {
				return 0, err.WithHint("Did you mean --%s?", f.Name)
			}
		}
		if l.command.Run == nil {
			return 0, err.WithHint("A command's own flags come after its name. %s", err.Hint)
		}
		return 0, err
	}
	used = 1
	switch {
	case hasValue:
	case known[i].Kind == Switch:
		value = "true"
	case len(words) == 1 || words[1] == "--":
		return 0, l.usage("--%s needs a value", known[i].Name)
	default:
		value, used = words[1], 2
	}
	l.flags = append(l.flags, "--"+known[i].Name+"="+value)
	return used, nil
}

func (p *Program) unknownCommand(l *line, word string) error {
	var exact, similar []string
	p.Walk(func(path []string, c *Command) {
		if name := "`" + strings.Join(path, " ") + "`"; c.Name == word {
			exact = append(exact, name)
		} else if l.command.find(c.Name) == c && near(word, c.Name) {
			similar = append(similar, name)
		}
	})
	err := l.usage("`%s` has no command %+q", l.name(), word)
	if len(exact) == 0 {
		exact = similar
	}
	if len(exact) > 0 {
		return err.WithHint("Did you mean %s?", strings.Join(exact, " or "))
	}
	return err
}

func near(typed, name string) bool {
	return len(typed) > 2 && len(typed) < 40 &&
		(strings.HasPrefix(name, typed) || smetrics.WagnerFischer(typed, name, 1, 1, 1) <= min(2, len(name)/2))
}

// checkArgs holds the arguments to what the command declares.
func (l *line) checkArgs() error {
	least, most, wantsRest := l.command.arity()
	if !wantsRest {
		l.args, l.rest = append(l.args, l.rest...), nil
	}
	switch {
	case wantsRest && len(l.rest) == 0:
		return l.usage("`%s` needs a command to run, after --", l.name())
	case len(l.args) < least:
		return l.usage("`%s` needs %s", l.name(), l.command.Args)
	case most >= 0 && len(l.args) > most:
		return l.usage("`%s` did not expect the argument %+q", l.name(), l.args[most])
	}
	return nil
}
