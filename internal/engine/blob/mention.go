package blob

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// These read lines that nothing vouches for, such as those of a damaged chain. What they find may only
// make irin more careful.

// EachMention visits every hash that follows "sha256" in r.
func EachMention(r *bufio.Reader, visit func(chain.Hash)) error {
	const rest = len(`"`) + 2*len(chain.Hash{})
	for {
		part, err := r.ReadSlice(':')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		// The buffer may have ended within the member's name.
		if bytes.HasSuffix(part, []byte(`"sha256":`)) || len(part) < len(`"sha256":`) {
			var hash chain.Hash
			if next, _ := r.Peek(rest); len(next) == rest && hash.UnmarshalText(next[1:]) == nil {
				visit(hash)
			}
		}
	}
}

// EachDrop visits the file of every line in r that is a drop, or that restores one.
func EachDrop(r io.Reader, visit func(hash chain.Hash, dropped bool)) error {
	lines := bufio.NewReaderSize(r, chain.MaxLine+1)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if !bytes.Contains(line, []byte(`"kind":"evidence.`)) {
			continue
		}
		parsed, _ := chain.ParseFrame(line[:len(line)-1])
		switch body, _ := rules.Decode(&parsed); body := body.(type) {
		case *record.Drop:
			visit(body.SHA256, true)
		case *record.Restore:
			visit(body.SHA256, false)
		}
	}
}
