package text

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads a file that a person saved as UTF-8. A byte order mark is dropped, and one of UTF-16
// is obeyed; all else passes as it is, for the reader to judge.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }
