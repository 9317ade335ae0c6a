package blob

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// A Dir is a [Store] in one local folder.
type Dir string

// Path returns where a file is kept.
func (d Dir) Path(f record.File) string { return filepath.Join(string(d), f.SHA256.String()) }

// Put copies r into the folder, and returns once it is flushed.
func (d Dir) Put(r io.Reader) (record.File, error) {
	sum, size, err := durable.WriteByHash(string(d), &capped{r: r, left: record.MaxEvidence})
	return record.File{SHA256: sum, Size: size}, err
}

// Restore copies r into the folder if it is the file with the given hash, replacing a damaged one.
func (d Dir) Restore(sum chain.Hash, r io.Reader) error {
	if err := durable.Mkdir(string(d)); err != nil {
		return err
	}
	f := record.File{SHA256: sum}
	return durable.Copy(d.Path(f), &expected{r: &capped{r: r, left: record.MaxEvidence}, file: f, hash: sha256.New()}, 0o600)
}

// expected is a reader that fails at its end unless what it has read has the file's hash.
type expected struct {
	r    io.Reader
	file record.File
	hash hash.Hash
}

func (e *expected) Read(p []byte) (int, error) {
	n, err := e.r.Read(p)
	e.hash.Write(p[:n])
	if errors.Is(err, io.EOF) && chain.Hash(e.hash.Sum(nil)) != e.file.SHA256 {
		err = e.file.Bad(changed)
	}
	return n, err
}

// capped is a reader that fails once it has read more than a limit.
type capped struct {
	r    io.Reader
	left int64
}

func (c *capped) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.left -= int64(n)
	if c.left < 0 {
		return 0, record.ErrFileTooLarge
	}
	return n, err
}

// Open returns a file once all of it has been checked against its hash.
func (d Dir) Open(f record.File) (*os.File, error) {
	file, err := os.Open(d.Path(f))
	return Checked(f, file, err)
}

// Checked takes the result of opening f, and returns the file if it has f's hash. Otherwise it closes it.
func Checked(f record.File, file *os.File, err error) (*os.File, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.Bad("is missing")
	}
	if err != nil {
		return nil, unreadable(err)
	}
	if err = f.Verify(io.NewSectionReader(file, 0, f.Size+1)); err == nil {
		return file, nil
	}
	if !fault.Is(err, fault.BadEvidence) {
		err = unreadable(err)
	}
	return nil, errors.Join(err, file.Close())
}

// unreadable reports an I/O error, which must not be mistaken for a changed file.
func unreadable(err error) error {
	return fault.Errorf(fault.IO, "an evidence file cannot be read: %v", err).
		WithHint("The chain is not at fault. Check the file's owner and mode, and the disk.")
}

// OpenHash is [Dir.Open] for a file whose size no record gives.
func (d Dir) OpenHash(hash chain.Hash) (*os.File, error) {
	f := record.File{SHA256: hash}
	if info, err := os.Stat(d.Path(f)); err == nil {
		f.Size = info.Size()
	}
	return d.Open(f)
}

// Has reports whether there is a file under a hash, without reading it.
func (d Dir) Has(hash chain.Hash) bool {
	_, err := os.Lstat(d.Path(record.File{SHA256: hash}))
	return err == nil
}

// Purge is [Dir.Remove], and also deletes any part of the files that a killed writer left.
func (d Dir) Purge(hashes []chain.Hash) error {
	if len(hashes) == 0 {
		return nil
	}
	return errors.Join(d.Remove(hashes), durable.RemoveAbandoned(string(d)))
}

// Remove deletes files for good, if they are there.
func (d Dir) Remove(hashes []chain.Hash) (err error) {
	if len(hashes) == 0 {
		return nil
	}
	for _, hash := range hashes {
		err = cmp.Or(err, durable.UnlessMissing(os.Remove(d.Path(record.File{SHA256: hash}))))
	}
	return cmp.Or(err, durable.UnlessMissing(durable.SyncDir(string(d))))
}

// Check refuses a file that is not there with its hash.
func (d Dir) Check(f record.File) error {
	file, err := d.Open(f)
	if err != nil {
		return err
	}
	return file.Close()
}

const changed = "was changed: it no longer has its hash"
