package fault

import (
	"slices"
	"unicode/utf8"

	"github.com/irin/irin/fence"
)

// CheckText refuses text that a record cannot hold.
func CheckText(what, text string, limit int) error {
	if len(text) > limit {
		return Errorf(TooLarge, "%s has %d bytes, over the limit of %d", what, len(text), limit).WithHint("Shorten it.")
	}
	if !utf8.ValidString(text) {
		return Errorf(OutOfRange, "%s is not UTF-8 text", what)
	}
	return nil
}

// CheckWords is [CheckText] for text that may not be blank.
func CheckWords(what, text string, limit int) error {
	if fence.Blank(text) {
		return Errorf(OutOfRange, "%s is blank", what)
	}
	return CheckText(what, text, limit)
}

// CheckOneOf refuses a value that is not among those allowed.
func CheckOneOf[S ~string](what string, value S, allowed []S) error {
	if !slices.Contains(allowed, value) {
		return Errorf(OutOfRange, "the %s is %+.80q, but must be one of %q", what, value, allowed)
	}
	return nil
}

// CheckName refuses what cannot be the name of a tenant, a topic or the like.
func CheckName(what, name string) error {
	if !fence.ValidName(name) {
		return Errorf(OutOfRange, "the %s is %+.80q, but must be %s", what, name, fence.NameRule)
	}
	return nil
}
