// Package gitpatch writes and reads the patches that `git apply` takes. A patch has an entry for each file:
//
//	diff --git a/run.sh b/run.sh
//	old mode 100644
//	new mode 100755
//	index 8baef1b4abc478178b004d62031cf7fe6db6f903..e69de29bb2d1d6434b8b29ae775ad8c2e48c5391
//	--- a/run.sh
//	+++ b/run.sh
//	@@ -1,1 +0,0 @@
//	-abc
//
// In place of hunks, a binary entry has the whole new content or a [Delta], compressed and in base 85.
// The reader takes only what the writer makes, so no renames or copies, and any input is safe.
package gitpatch

import (
	"bytes"
	"crypto"
	_ "crypto/sha1" //nolint:gosec // git's format
	_ "crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// A Mode is the type of a file, as git knows it.
type Mode uint32

// The modes.
const (
	Absent     Mode = 0
	Regular    Mode = 0o100644
	Executable Mode = 0o100755
	Link       Mode = 0o120000
)

// ModeOf returns git's mode for a file. It is Absent for a folder, a FIFO and the like.
func ModeOf(mode fs.FileMode) Mode {
	switch {
	case mode.Type() == fs.ModeSymlink:
		return Link
	case !mode.IsRegular():
		return Absent
	case mode&0o100 != 0:
		return Executable
	}
	return Regular
}

// A Header says which file an entry changes, and between which states.
type Header struct {
	Path     string
	Old, New State
}

// A State is a file before or after a change. Its ID is empty if the file is absent, or if only its mode changes.
type State struct {
	Mode Mode
	ID   string
}

// ID returns git's name for some content.
func ID(hash crypto.Hash, content *io.SectionReader) (string, error) {
	sum := hash.New()
	fmt.Fprintf(sum, "blob %d\x00", content.Size())
	_, err := io.CopyN(sum, io.NewSectionReader(content, 0, content.Size()), content.Size())
	return hex.EncodeToString(sum.Sum(nil)), err
}

// Hash returns the hash that made the header's IDs.
func (h Header) Hash() crypto.Hash {
	if len(h.New.ID) == 2*crypto.SHA256.Size() {
		return crypto.SHA256
	}
	return crypto.SHA1
}

// Bytes returns the header as it stands in a patch. That is the whole entry if only the mode changes.
func (h Header) Bytes() []byte {
	out := fmt.Appendf(nil, "diff --git %s %s\n", quote("a/"+h.Path), quote("b/"+h.Path))
	sameMode := ""
	switch {
	case h.Old.Mode == Absent:
		out = fmt.Appendf(out, "new file mode %o\n", h.New.Mode)
		h.Old.ID = strings.Repeat("0", len(h.New.ID))
	case h.New.Mode == Absent:
		out = fmt.Appendf(out, "deleted file mode %o\n", h.Old.Mode)
		h.New.ID = strings.Repeat("0", len(h.Old.ID))
	case h.Old.Mode != h.New.Mode:
		out = fmt.Appendf(out, "old mode %o\nnew mode %o\n", h.Old.Mode, h.New.Mode)
	default:
		sameMode = fmt.Sprintf(" %o", h.Old.Mode)
	}
	if h.Old.ID == h.New.ID {
		return out
	}
	return fmt.Appendf(out, "index %s..%s%s\n", h.Old.ID, h.New.ID, sameMode)
}

// Text returns an entry with the hunks that turn one text into another. It takes O(n log n) time.
func (h Header) Text(before, after []byte) []byte {
	name := func(side string, state State) string {
		if state.Mode == Absent {
			return "/dev/null"
		}
		return quote(side + h.Path)
	}
	_, hunks, _ := bytes.Cut(diff.Diff(name("a/", h.Old), before, name("b/", h.New), after), []byte("\n")) // after its own header
	return append(h.Bytes(), hunks...)
}

// quote writes a name as git does. It also quotes one with a space, so that where a name ends is never in doubt.
func quote(name string) string {
	var out []byte
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ' || c > '~':
			out = fmt.Appendf(out, `\%03o`, c)
		default:
			out = append(out, c)
		}
	}
	if len(out) == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + string(out) + `"`
}
