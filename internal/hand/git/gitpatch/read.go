package gitpatch

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	entryStart = "diff --git "
	// maxHeaderLine has room for two of the longest paths, with every byte escaped.
	maxHeaderLine = 40 << 10
)

var errMalformed = errors.New("it is malformed")

// An Entry is the change of one file.
type Entry struct {
	Header
	// Binary says that the entry has a [Entry.Content] of Size bytes, and no hunks for [Entry.Edit].
	Binary bool
	Size   int64
	// IsDelta says that this content is only for [Entry.Rebuild].
	IsDelta bool
	body    []byte
}

// Next reads the first entry of a patch. Its path is valid.
func Next(patch []byte) (e Entry, rest []byte, err error) {
	// No line of a hunk starts as an entry does.
	if end := bytes.Index(patch, []byte("\n"+entryStart)); end >= 0 {
		patch, rest = patch[:end+1], patch[end+1:]
	}
	e.body = patch
	names, _ := e.line(entryStart)
	e.Path = names[len(names)/2:] // the two are equally long
	if unquoted, err := strconv.Unquote(strings.TrimPrefix(e.Path, " ")); err == nil {
		e.Path = " " + unquoted
	}
	e.Path = strings.TrimPrefix(e.Path, " b/")

	e.Old.Mode = e.mode("deleted file mode ") | e.mode("old mode ")
	e.New.Mode = e.mode("new file mode ") | e.mode("new mode ")
	if line, ok := e.line("index "); ok {
		ids, mode, hasMode := strings.Cut(line, " ")
		if hasMode {
			e.Old.Mode, e.New.Mode = parseMode(mode), parseMode(mode)
		}
		e.Old.ID, e.New.ID, _ = strings.Cut(ids, "..")
	}
	// Writing the header again shows that it has nothing else, and that its parts agree.
	if !bytes.Equal(e.Bytes(), patch[:len(patch)-len(e.body)]) || !e.validModes() {
		return e, nil, fmt.Errorf("%+.80q does not start an entry that irin could have written", patch[:min(len(patch), 80)])
	}
	if !ValidPath(e.Path, e.New.Mode) {
		return e, nil, fmt.Errorf("git refuses the path %+.200q", e.Path)
	}
	size, isLiteral := e.line(binaryStart)
	if !isLiteral {
		size, e.IsDelta = e.line(deltaStart)
	}
	if isLiteral || e.IsDelta {
		length, err := strconv.ParseUint(size, 10, 62)
		if err != nil {
			return e, nil, errMalformed
		}
		e.Binary, e.Size = true, int64(length)
	} else if _, ok := e.line("--- "); ok {
		e.line("+++ ")
	}
	return e, rest, nil
}

// validModes is false for a change between a file and a link, which takes two entries.
func (h Header) validModes() bool {
	if h.Old.Mode == Absent || h.New.Mode == Absent {
		return h.Old.Mode != h.New.Mode && h.Old.ID != h.New.ID
	}
	return (h.Old.Mode == Link) == (h.New.Mode == Link)
}

// line takes the next line if it starts so, and returns the rest of it.
func (e *Entry) line(start string) (string, bool) {
	after, ok := bytes.CutPrefix(e.body, []byte(start))
	line, rest, ended := bytes.Cut(after, []byte("\n"))
	if !ok || !ended || len(line) > maxHeaderLine {
		return "", false
	}
	e.body = rest
	return string(line), true
}

func (e *Entry) mode(start string) Mode {
	line, _ := e.line(start)
	return parseMode(line)
}

func parseMode(octal string) Mode {
	n, _ := strconv.ParseUint(octal, 8, 32)
	if mode := Mode(n); mode == Regular || mode == Executable || mode == Link {
		return mode
	}
	return Absent
}
