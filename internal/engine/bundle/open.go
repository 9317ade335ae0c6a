package bundle

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/backup"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/cosigned"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/verify"
)

// A Bundle is a folder from somebody else, with a chain and its evidence.
type Bundle struct {
	Dir  string
	root *os.Root
	logs []log // oldest first; the last is the bundle's own
}

type log struct {
	dir   string // within the bundle
	file  *os.File
	bytes int64
}

func (l log) reader() *io.SectionReader { return io.NewSectionReader(l.file, 0, l.bytes) }

// Open opens the chain in dir, and those of its predecessors that are in its archive.
func Open(dir string) (*Bundle, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Dir: dir, root: root}
	if err := b.openLogs(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Bundle) openLogs() error {
	for dir, number := ".", int64(math.MaxInt64); ; {
		file, size, err := b.open(path.Join(dir, chain.ChainFile))
		switch {
		case errors.Is(err, fs.ErrNotExist) && dir == ".":
			return fault.Errorf(fault.BadChain, "there is no %s in %s", chain.ChainFile, b.Dir).WithHint("Name a folder that `irin chain bundle` made, or a chain file.")
		case errors.Is(err, fs.ErrNotExist):
			return nil // The audit says which log it could not check.
		case errors.Is(err, errIrregular):
			return fault.Errorf(fault.BadChain, "in the bundle, %v", err).WithHint(getAnother)
		case err != nil:
			return err
		}
		b.logs = slices.Insert(b.logs, 0, log{dir, file, size})
		before, ok := backup.ReadPredecessor(b.logs[0].reader())
		if !ok || before.Number >= number {
			return nil
		}
		dir, number = path.Join(store.ArchiveDir, before.Name()), before.Number
	}
}

const getAnother = "Rely on nothing in it, and ask its owner for another."

// Close closes the bundle's chains.
func (b *Bundle) Close() error {
	for _, l := range b.logs {
		_ = l.file.Close()
	}
	return b.root.Close()
}

// Chain returns the bytes of the bundle's own chain.
func (b *Bundle) Chain() *io.SectionReader { return b.logs[len(b.logs)-1].reader() }

var errIrregular = errors.New("is a link or a special file, or is behind one")

// open opens a regular file. A link could lead to the auditor's own files, and a FIFO would never answer.
func (b *Bundle) open(name string) (_ *os.File, size int64, err error) {
	irregular := &fs.PathError{Op: "the file", Path: name, Err: errIrregular}
	var seen fs.FileInfo
	for parts, i := strings.Split(name, "/"), 1; i <= len(parts); i++ {
		if seen, err = b.root.Lstat(path.Join(parts[:i]...)); err != nil {
			return nil, 0, err
		}
		if last := i == len(parts); last && !seen.Mode().IsRegular() || !last && !seen.IsDir() {
			return nil, 0, irregular
		}
	}
	// If it is swapped from here on, the open still neither leaves the folder nor waits.
	file, err := b.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, err
	}
	if opened, err := file.Stat(); err != nil || !opened.Mode().IsRegular() || !os.SameFile(seen, opened) {
		_ = file.Close()
		return nil, 0, irregular
	}
	return file, seen.Size(), nil
}

// Evidence opens a file of the bundle's own log, once all of it has been checked against its hash.
func (b *Bundle) Evidence(f record.File) (*os.File, error) { return b.evidence(".", f) }

func (b *Bundle) evidence(dir string, f record.File) (*os.File, error) {
	file, _, err := b.open(blob.Evidence.In(dir).Path(f))
	if errors.Is(err, errIrregular) {
		return nil, f.Bad(errIrregular.Error())
	}
	return blob.Checked(f, file, err)
}

func (b *Bundle) check(dir string, f record.File) error {
	file, err := b.evidence(dir, f)
	if err != nil {
		return err
	}
	return file.Close()
}

// checkpoints reads a file of them, which need not be there. It takes only the bytes that irin writes, so that
// the auditor can append the file to their own.
func (b *Bundle) checkpoints(name string) ([]verify.Checkpoint, error) {
	file, size, err := b.open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if errors.Is(err, errIrregular) {
		return nil, fault.Errorf(fault.BadCheckpoint, "in the bundle, %v", err).WithHint(getAnother)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	all, err := verify.ReadCheckpoints(file)
	if _, bad := errors.AsType[*verify.Error](err); bad {
		return nil, fault.Errorf(fault.BadCheckpoint, "in the bundle, %s: %v", name, err).WithHint(getAnother)
	}
	if err == nil && (int64(len(cosigned.Join(all))) != size || name == NextCheckpoint && len(all) != 1) {
		return nil, fault.Errorf(fault.BadCheckpoint, "in the bundle, %s is not as irin wrote it", name).WithHint(getAnother)
	}
	return all, err
}
