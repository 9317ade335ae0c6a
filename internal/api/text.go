package api

import "unicode/utf8"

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
