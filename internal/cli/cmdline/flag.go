package cmdline

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
)

type (
	// String is a flag that takes text.
	String = Option[string]
	// Strings is a String that may be repeated.
	Strings = Option[[]string]
	// Switch is a flag that takes no value.
	Switch = Option[bool]
	// Number is a flag that takes a decimal integer.
	Number = Option[int64]
	// Duration is a flag that takes a length of time, such as 30s, which is never negative.
	Duration = Option[time.Duration]
)

// An Option is a flag that holds a T. A command lists it in its Flags, and reads it with [Option.Value].
// To a command that does not list it, it is never set.
//
// It stands in for the library's own flags, which trim and split text, read 010 as eight and let an
// empty variable override a default.
type Option[T string | []string | bool | int64 | time.Duration] struct {
	Name, Short string
	Env         string // the variable that gives a String or Strings its value, unless the line does
	Default     T
	Usage       string   // a word in back quotes names the value
	MayBeEmpty  bool     // else empty text is refused, so that an unset shell variable is noticed
	Positive    bool     // refuse zero, which would read as "no limit"
	OneOf       []string // the only values allowed

	value T
	typed string
	given bool
	err   error
}

// A Flag is an [Option] of any type.
type Flag interface {
	cli.Flag
	takesValue() bool
	isCalled(name string) bool
	help() (spelling, meaning string)
	check() error
}

// Value returns the flag's value from the command line, else from its variable, else its default.
func (o *Option[T]) Value() T {
	if o.given {
		return o.value
	}
	if env := os.Getenv(o.Env); env != "" {
		var value T
		_ = parse(&value, env) // text cannot fail
		return value
	}
	return o.Default
}

// IsSet reports whether the flag is on the command line.
func (o *Option[T]) IsSet() bool { return o.given }

// Typed returns the flag's last value as it was typed.
func (o *Option[T]) Typed() string { return o.typed }

// String returns the flag as users spell it.
func (o *Option[T]) String() string { return "--" + o.Name }

// Names is for the library. It leaves out the short name, or the library would set the flag a second time.
func (o *Option[T]) Names() []string { return []string{o.Name} }

// Apply is for the library: it adds the flag to those that are parsed.
func (o *Option[T]) Apply(flags *flag.FlagSet) error {
	add := flags.BoolFunc
	if o.takesValue() {
		add = flags.Func
	}
	add(o.Name, "", o.set)
	if o.Short != "" {
		add(o.Short, "", o.set)
	}
	return nil
}

// set keeps a bad value's error for check. Returned from here it would lose its code, and end the
// parsing before a later --json or --help. The value is quoted whole: masking would miss a clipped secret.
func (o *Option[T]) set(typed string) error {
	o.given, o.typed = true, typed
	var zero T
	switch err := parse(&o.value, typed); {
	case err != nil:
		o.err = fault.Errorf(fault.Usage, "%s is %q, but it %v", o, typed, err)
	case typed == "" && !o.MayBeEmpty:
		o.err = fault.Errorf(fault.Usage, `%s is "", but it cannot be empty`, o)
	case o.OneOf != nil && !slices.Contains(o.OneOf, typed):
		o.err = fault.Errorf(fault.Usage, "%s is %+q, but must be %s", o, typed, strings.Join(o.OneOf, " or "))
	case o.Positive && (any(o.value) == any(zero) || typed[0] == '-'):
		o.err = fault.Errorf(fault.OutOfRange, "%s is %s, but must be above zero", o, typed)
	}
	return nil
}

func parse(into any, typed string) (err error) {
	switch into := into.(type) {
	case *string:
		*into = typed
	case *[]string:
		*into = append(*into, typed)
	case *bool:
		if *into, err = strconv.ParseBool(typed); err != nil {
			return errors.New("takes no value")
		}
	case *int64:
		if *into, err = strconv.ParseInt(typed, 10, 64); err != nil {
			return errors.New("must be a whole number")
		}
	case *time.Duration:
		if *into, err = time.ParseDuration(typed); err != nil || *into < 0 {
			return errors.New("must be a duration such as 30s, 5m or 48h")
		}
	}
	return nil
}

func (o *Option[T]) check() error { return o.err }

func (o *Option[T]) isCalled(name string) bool {
	return name == o.Name || name != "" && name == o.Short
}

func (o *Option[T]) takesValue() bool {
	_, isSwitch := any(o).(*Switch)
	return !isSwitch
}

func (o *Option[T]) help() (spelling, meaning string) {
	spelling, meaning = o.String(), o.Usage
	if o.Short != "" {
		spelling = "-" + o.Short + ", " + spelling
	}
	if parts := strings.SplitN(o.Usage, "`", 3); o.takesValue() && len(parts) == 3 {
		spelling, meaning = spelling+" "+parts[1], strings.Join(parts, "")
	}
	shown := fmt.Sprint(o.Default)
	switch value := any(o.Default).(type) {
	case []string:
		meaning, shown = meaning+" (may repeat)", strings.Join(value, ",")
	case time.Duration:
		shown = text.Duration(value.Milliseconds())
	}
	if shown != "" && shown != "0" && shown != "0s" && o.takesValue() {
		meaning += " (default: " + shown + ")"
	}
	if o.Env != "" {
		meaning += " [$" + o.Env + "]"
	}
	return spelling, meaning
}

// List returns a flag's values, each split at its commas, with nothing trimmed.
func List(f *Strings) (values []string) {
	for _, value := range f.Value() {
		values = append(values, strings.Split(value, ",")...)
	}
	return values
}
