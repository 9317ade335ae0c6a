// Package secret finds known secrets in text and in streams, however they are spelled, and masks them.
//
// Base64 is found by encoding each secret beforehand. Escapes have too many variants for that, so
// they are decoded as the text is read.
package secret

import (
	"encoding/base64"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// Marker stands where a secret was. No format needs it escaped, and it is shorter than what it hides.
	Marker = "***"
	// MinLength is the size under which a value is too likely to be an ordinary word.
	MinLength = 8
	// clipped is how much of a secret's start counts as the secret, whatever follows it. That is more
	// than the label with which all the keys of one provider begin.
	clipped = 16
)

// A Set is some secrets. The zero value is empty, and costs its users nothing. Once filled, it is safe
// for use by many goroutines.
type Set struct{ patterns *trie }

// Clone returns a set to which more can be added. Its streams and series take that in, but must not be in use meanwhile.
func (s Set) Clone() Set {
	if s.patterns == nil {
		return Set{newTrie()}
	}
	t := *s.patterns
	t.nodes, t.names = slices.Clone(t.nodes), maps.Clone(t.names)
	return Set{&t}
}

// AddValue adds a variable's value, unless that is short or an existing path.
func (s *Set) AddValue(name, value string) {
	if _, err := os.Lstat(value); err == nil || len(value) < MinLength {
		return
	}
	s.add(name, strings.TrimSpace(value))
	// Programs indent and prefix the lines that they print. A PEM file's first and last are in every other.
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= MinLength && !strings.HasPrefix(line, "-----") {
			s.add(name, line)
		}
	}
	s.AddPasswords(name, value)
}

// AddPasswords adds the password of each URL in a variable's value.
func (s *Set) AddPasswords(name, value string) {
	if !strings.Contains(value, "://") {
		return
	}
	// url.Parse would refuse lists of hosts, and passwords that drivers accept unescaped.
	inURL := regexp.MustCompile(`://([^/:\s]*:)([^/\s]+)(@)|[?&;]((?i)password=)([^&;\s]+)`)
	for _, m := range inURL.FindAllStringSubmatch(value, -1) {
		before, written, after := m[1]+m[4], m[2]+m[5], m[3]
		decoded, _ := url.PathUnescape(written)
		for _, password := range []string{written, decoded} {
			switch {
			case len(password) >= MinLength:
				s.add(name, password)
			case password == "":
			case len(before+password) >= MinLength: // a short one is known by what stands around it
				s.add(name, before+password)
			default:
				s.add(name, before+password+after)
			}
		}
	}
}

func (s *Set) add(name, value string) {
	if value == "" {
		return
	}
	if s.patterns == nil {
		s.patterns = newTrie()
	}
	// The quoted form is for JSON that is then put in a URL or in base64.
	quoted := strconv.Quote(value)
	for _, form := range []string{value, quoted[1 : len(quoted)-1]} {
		least := sharedStart(form) + clipped
		s.patterns.insert(name, form, least)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			for before := range 3 {
				// These are the digits that owe no bit to the bytes on either side.
				digits := encoding.EncodeToString(append(make([]byte, before), form...))
				if own := digits[(before*8+5)/6 : (before+len(form))*8/6]; len(own) >= MinLength {
					s.patterns.insert(name, own, least*8/6-1)
				}
			}
		}
	}
}

// sharedStart returns the length of a URL's scheme and host, or of a path's folders, with which
// much ordinary text begins too.
func sharedStart(value string) int {
	if _, rest, isURL := strings.Cut(value, "://"); isURL {
		return len(value) - len(rest) + strings.IndexAny(rest+"/", "/?")
	}
	if strings.HasPrefix(value, "/") {
		return strings.LastIndexByte(value, '/')
	}
	return 0
}

// Find returns the name of a variable whose secret is in the text, or "".
func (s Set) Find(text string) string {
	scan := s.scanner(func([]byte, bool) {})
	scan.write([]byte(text), false)
	return scan.found
}

// Mask returns a whole text with its secrets masked.
func (s Set) Mask(text string) string { return s.Series().Mask(text) }

// A Series masks texts that follow one another, over which a secret may be spread.
type Series struct {
	scan *scanner
	out  strings.Builder
	mask masker
}

// Series starts a series.
func (s Set) Series() *Series {
	series := new(Series)
	series.mask.w = &series.out
	series.scan = s.scanner(series.mask.write)
	return series
}

// Mask returns the next text with its secrets masked.
func (s *Series) Mask(text string) string {
	s.out.Reset()
	s.mask.hiding = false
	s.scan.write([]byte(text), false)
	s.scan.flush(MinLength)
	return s.out.String()
}
