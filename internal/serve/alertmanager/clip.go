package alertmanager

import (
	"io"
	"unicode/utf8"
)

const (
	// maxString is the most bytes that are kept of one string. JSON spends up to six on a character, so this is
	// still more than a payload holds.
	maxString = 96 << 10
	maxDepth  = 32
)

// Clip returns a writer that passes JSON on to w with its long strings cut short. A decoder holds a whole
// string in memory, and Alertmanager puts no limit on an annotation.
func Clip(w io.Writer) io.Writer { return &clipper{w: w} }

// A clipper knows only where strings begin and end. Whether the JSON is valid is for the decoder to say.
type clipper struct {
	w   io.Writer
	out []byte

	inString  bool
	cut       bool // the rest of this string is dropped
	backslash bool // the last byte began an escape
	hexDigits int  // that are still due in an escape
	run       int  // bytes of this string, or since the last string or comma
	depth     int
}

func (c *clipper) Write(p []byte) (int, error) {
	c.out = c.out[:0]
	for _, b := range p {
		if c.inString {
			c.inside(b)
		} else if c.outside(b); c.run > maxString || c.depth > maxDepth {
			return 0, notAWebhook("it is nested too deeply, or has a very long number or gap")
		}
	}
	_, err := c.w.Write(c.out)
	return len(p), err
}

func (c *clipper) outside(b byte) {
	c.out = append(c.out, b)
	switch c.run++; b {
	case '"':
		c.inString, c.run = true, 0
	case ',':
		c.run = 0
	case '{', '[':
		c.depth++
	case '}', ']':
		c.depth--
	}
}

func (c *clipper) inside(b byte) {
	switch {
	case c.backslash:
		if c.backslash = false; b == 'u' {
			c.hexDigits = 4
		}
	case c.hexDigits > 0:
		c.hexDigits--
	case b == '"':
		c.inString, c.cut, c.run = false, false, 0
	default:
		c.backslash = b == '\\'
		c.cut = c.cut || c.run >= maxString && utf8.RuneStart(b) || c.run >= maxString+utf8.UTFMax
	}
	if !c.cut {
		c.out = append(c.out, b)
		c.run++
	}
}
