package chain

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// The names in a log's folder.
const (
	ChainFile = "chain.jsonl"
	HeadFile  = "head"
	LockFile  = "lock"
	TornDir   = "torn"
)

// A Head notes the last commit that was flushed.
type Head struct {
	Records int64
	Size    int64
	Hash    Hash
}

// Head returns the note of this tip.
func (t Tip) Head() Head { return Head{Records: t.Records, Size: t.Size, Hash: t.Hash} }

// Bytes returns the content of a head file. It has one length and fits one disk sector, so it is
// overwritten in place.
func (h Head) Bytes() []byte {
	text := fmt.Appendf(nil, "%016d %016d %s ", h.Records, h.Size, h.Hash)
	return fmt.Appendf(text, "%s\n", Sum(text))
}

const headSize = 2*17 + 2*65

// ErrNoHead is the cause when a log's head file is missing or fails its checksum.
var ErrNoHead = errors.New("the head file is missing or damaged, so a chain that was cut short would not show")

// ReadHead reads the head of the log in dir. The caller holds the log or a [Snapshot] of it.
func ReadHead(dir string) (Head, error) {
	file, head, err := openHead(dir, os.O_RDONLY)
	if err != nil {
		return head, err
	}
	return head, file.Close()
}

func openHead(dir string, flag int) (*os.File, Head, error) {
	file, err := os.OpenFile(filepath.Join(dir, HeadFile), flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		err = &Error{Err: ErrNoHead}
	}
	if err != nil {
		return nil, Head{}, err
	}
	data := make([]byte, headSize+1)
	n, err := file.ReadAt(data, 0)
	if err == nil || errors.Is(err, io.EOF) {
		var head Head
		if head, err = parseHead(data[:n]); err == nil {
			return file, head, nil
		}
	}
	_ = file.Close()
	return nil, Head{}, err
}

func parseHead(data []byte) (Head, error) {
	var h Head
	if fields := bytes.Fields(data); len(fields) == 4 {
		h.Records = parseCount(bytes.TrimLeft(fields[0], "0"))
		h.Size = parseCount(bytes.TrimLeft(fields[1], "0"))
		if h.Hash.UnmarshalText(fields[2]) == nil && bytes.Equal(h.Bytes(), data) {
			return h, nil
		}
	}
	return h, &Error{Err: ErrNoHead}
}

// Check returns an [*Error] unless tip, the furthest that a chain reaches up to the head's record,
// is what the head notes.
func (h Head) Check(tip Tip) error {
	switch {
	case tip.Records < h.Records:
		return faultf(tip.Records+1, "the chain ends after %d records, but head notes %d: its end was cut off",
			tip.Records, h.Records)
	case tip.Head() != h:
		return faultf(h.Records, "the line is not the one that head notes: the chain was rewritten")
	}
	return nil
}
