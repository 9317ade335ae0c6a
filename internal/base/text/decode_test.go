package text_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/internal/base/text"
)

func TestDecode(t *testing.T) {
	for name, c := range map[string]struct{ saved, want string }{
		"empty":                    {"", ""},
		"one byte":                 {"a", "a"},
		"UTF-8":                    {"é😀", "é😀"},
		"UTF-8 with a mark":        {"\ufeffé\ufeff", "é\ufeff"},
		"invalid UTF-8":            {"\ufeffa\xff", "a\xff"},
		"little-endian":            {"\xff\xfea\x00\x3d\xd8\x00\xde\xfd\xff", "a😀\ufffd"},
		"big-endian":               {"\xfe\xff\x00a\xd8\x3d\xde\x00", "a😀"},
		"long":                     {"\xfe\xff" + strings.Repeat("\x65\xe5\xd8\x3d\xde\x00", 3000), strings.Repeat("日😀", 3000)},
		"lone high surrogate":      {"\xfe\xff\xd8\x3d\x00a", "\xffa"},
		"lone low surrogate":       {"\xfe\xff\xde\x00\x00a", "\xffa"},
		"cut inside a pair":        {"\xfe\xff\x00a\xd8\x3d", "a\xff"},
		"cut inside a UTF-16 unit": {"\xfe\xff\x00a\x00", "a\xff"},
	} {
		for _, r := range []io.Reader{strings.NewReader(c.saved), iotest.OneByteReader(strings.NewReader(c.saved))} {
			got, err := io.ReadAll(text.Decode(r))
			if assert.NoError(t, err, name) {
				assert.Equal(t, c.want, string(got), name)
			}
		}
	}
}
