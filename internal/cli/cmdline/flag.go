package cmdline

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// A Kind is the sort of value that a flag takes.
type Kind int

// The kinds.
const (
	Name     Kind = iota // a string that cannot be empty, so that an unset shell variable shows
	Text                 // any string
	Switch               // no value
	Number               // a decimal integer
	Duration             // such as 30s or 5m; never negative
	Names                // a Name that may be repeated
	Texts                // a Text that may be repeated
)

// A Flag is an option. In Usage, a word in back quotes names its value.
type Flag struct {
	Name    string
	Short   string
	Kind    Kind
	Default string
	Env     string
	Usage   string
}

// value is a flag's state. The library's own values trim, split, read 010 as eight and let an empty
// variable override a default.
type value struct {
	Flag
	given  []string
	number int64
}

func (v *value) String() string { return "" }

func (v *value) IsBoolFlag() bool { return v.Kind == Switch }

func (v *value) Set(text string) (err error) {
	v.given = append(v.given, text)
	v.number, err = v.parse(text)
	return err
}

func (f *Flag) parse(text string) (int64, error) {
	switch f.Kind {
	case Switch:
		on, err := strconv.ParseBool(text)
		if err != nil {
			return 0, errors.New("it takes no value")
		}
		if on {
			return 1, nil
		}
	case Number:
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return 0, errors.New("it must be a whole number")
		}
		return n, nil
	case Duration:
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			return 0, errors.New("it must be a duration such as 30s, 5m or 48h")
		}
		return int64(d), nil
	case Name, Names:
		if text == "" {
			return 0, errors.New("it cannot be empty")
		}
	case Text, Texts:
	}
	return 0, nil
}

// text returns the flag's last value, else its variable's, else its default.
func (v *value) text() string {
	if len(v.given) > 0 {
		return v.given[len(v.given)-1]
	}
	if v.Env != "" && os.Getenv(v.Env) != "" {
		return os.Getenv(v.Env)
	}
	return v.Default
}

// help returns the flag's spelling and meaning.
func (f *Flag) help() (spelling, meaning string) {
	spelling = "--" + f.Name
	if f.Short != "" {
		spelling = "-" + f.Short + ", " + spelling
	}
	meaning = f.Usage
	if parts := strings.SplitN(f.Usage, "`", 3); f.Kind != Switch && len(parts) == 3 {
		spelling, meaning = spelling+" "+parts[1], strings.Join(parts, "")
	}
	if f.Kind == Names || f.Kind == Texts {
		meaning += " (may repeat)"
	}
	if f.Default != "" {
		meaning += " (default: " + f.Default + ")"
	}
	if f.Env != "" {
		meaning += " [$" + f.Env + "]"
	}
	return spelling, meaning
}

func (v *value) library() cli.Flag { return &cli.GenericFlag{Name: v.Name, Value: v} }
