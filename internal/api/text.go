package api

import (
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

// CheckName refuses what cannot be the name of a tenant, a topic or the like.
func CheckName(what, name string) error {
	if !fence.ValidName(name) {
		return Errorf(OutOfRange, "the %s is %+.80q, but must be %s", what, name, fence.NameRule)
	}
	return nil
}
