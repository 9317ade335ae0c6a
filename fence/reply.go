package fence

import "bytes"

// A block is the text between a reply's ```json line and its ``` line.
type block struct {
	text []byte
	line int // where the text starts
}

var errLongReply = refuse(TooLarge, "the reply is over the limit of 1 MiB")

// findBlock returns the one block of a reply, or nil if text opens none. No JSON document has such
// a line, so this alone tells a reply from plain JSON.
func findBlock(place Place, text []byte) (*block, error) {
	var (
		found         *block
		open          bool
		start, offset int
	)
	for line := range bytes.Lines(text) {
		place.Line++
		switch mark := string(bytes.TrimSpace(line)); {
		case mark == "```json" && len(text) > MaxReply:
			return nil, Place{Source: place.Source}.Wrap(errLongReply)
		case mark == "```json" && found != nil:
			return nil, place.Wrap(refuse(AmbiguousInput,
				"a second ```json block opens; the first opened on line %d", found.line-1))
		case mark == "```json":
			found, open, start = &block{line: place.Line + 1}, true, offset+len(line)
		case mark == "```" && open:
			found.text, open = text[start:offset], false
		}
		offset += len(line)
	}
	if open {
		place.Line = found.line - 1
		return nil, place.Wrap(refuse(MalformedJSON, "the ```json block is never closed"))
	}
	return found, nil
}
