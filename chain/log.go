package chain

import (
	"crypto"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/base/durable"
)

// A Log is a chain on disk, locked until it is closed. Keep it open briefly.
type Log struct {
	lock     *Lock
	file     *os.File
	headFile *os.File
	head     Head
	mark     Mark
	readOnly bool
	size     int64 // of the file, which may run past tip
	tip      Tip   // zero until the log is caught up
	setAside bool  // the bytes past tip are safe in torn/
}

// Open waits for the log in dir and locks it.
func Open(dir string) (*Log, error) {
	lock, err := Acquire(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{lock: lock}
	if l.file, err = os.OpenFile(filepath.Join(dir, ChainFile), os.O_RDWR, 0); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l.start(os.O_RDWR)
}

// OpenReadOnly is [Open] for a log that will only be caught up and read. It needs no more than read
// access, and keeps out only writers.
func OpenReadOnly(dir string) (*Log, error) {
	file, lock, err := openShared(filepath.Join(dir, ChainFile))
	if err != nil {
		return nil, err
	}
	return (&Log{lock: lock, file: file, readOnly: true}).start(os.O_RDONLY)
}

func (l *Log) start(flag int) (_ *Log, err error) {
	if l.headFile, l.head, err = openHead(l.lock.dir, flag); err == nil {
		l.mark, err = l.readMark()
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.size = l.mark.Size
	return l, nil
}

// Close releases the log.
func (l *Log) Close() error {
	// All that was acknowledged is flushed, so these two have nothing to report.
	_, _ = l.file.Close(), l.headFile.Close()
	return l.lock.Release()
}

// ReadAt reads the chain file, unchecked.
func (l *Log) ReadAt(p []byte, offset int64) (int, error) { return l.file.ReadAt(p, offset) }

// Stat describes the chain file.
func (l *Log) Stat() (fs.FileInfo, error) { return l.file.Stat() }

// Head returns what the head file notes.
func (l *Log) Head() Head { return l.head }

// CatchUp folds the log from f.From to the end of its last sound commit, and returns that tip.
// f.From is the zero Tip, or one that was flushed and checked before and that the caller knows to
// be on the same chain as the head. Anything wrong up to the head is an [*Error].
func (f Fold[T]) CatchUp(l *Log) (Tip, error) {
	tip := f.From
	if tip.Records > l.head.Records {
		l.noteHead(tip)
	}
	if end := min(l.size, l.head.Size); tip.Size < end || tip.Size == 0 {
		var err error
		tip, err = f.Read(l.section(tip.Size, end))
		if bad, ok := errors.AsType[*Error](err); ok && errors.Is(err, ErrUnsealed) && end < l.size {
			return tip, faultf(bad.Line, "no commit ends where head notes: the chain was edited")
		}
		if err != nil {
			return tip, err
		}
	}
	if err := l.head.Check(tip); err != nil {
		return tip, err
	}
	if l.size > tip.Size {
		sound, err := l.adopt(tip)
		if err != nil {
			return tip, err
		}
		f.From = tip
		if tip, err = f.Read(l.section(tip.Size, sound.Size)); err != nil {
			return tip, err
		}
	}
	l.tip = tip
	return tip, nil
}

func (l *Log) section(from, to int64) io.Reader {
	return io.NewSectionReader(l.file, from, to-from)
}

// adopt keeps the sound commits past the head. Their writer may have died before its flush, or seen
// it fail, after which the kernel calls the pages clean; only writing them again makes a flush count.
func (l *Log) adopt(from Tip) (Tip, error) {
	sound, err := Fold[struct{}]{From: from}.Read(l.section(from.Size, l.size))
	if _, unsound := errors.AsType[*Error](err); err != nil && !unsound {
		return from, err
	}
	if sound.Size == from.Size {
		return from, nil
	}
	if l.readOnly {
		_ = l.file.Sync() // all that a reader can do, and some read-only file systems refuse it
		return sound, nil
	}
	if err := l.change(func() error {
		_, err := io.Copy(io.NewOffsetWriter(l.file, from.Size), l.section(from.Size, sound.Size))
		return err
	}); err != nil {
		return from, err
	}
	if err := l.file.Sync(); err != nil {
		return from, err
	}
	l.noteHead(sound)
	return sound, nil
}

// noteHead follows a flush. A head that lags only makes the next user adopt what is past it, so it
// needs no flush of its own, and its failure does not undo a commit that is already safe.
func (l *Log) noteHead(tip Tip) {
	if l.head = tip.Head(); !l.readOnly {
		_, _ = l.headFile.WriteAt(l.head.Bytes(), 0)
	}
}

// Begin starts the next commit of a log that is caught up. If a crash left bytes past the last
// sound commit, it copies them to torn/ and starts the commit with a [Torn] record of that.
func (l *Log) Begin(at int64) (*Commit, error) {
	if l.tip.Records == 0 {
		return nil, errors.New("the log is not caught up")
	}
	commit := NewCommit(l.tip)
	if l.size == l.tip.Size {
		return commit, nil
	}
	sum, size, err := durable.WriteByHash(filepath.Join(l.lock.dir, TornDir), l.section(l.tip.Size, l.size))
	if err != nil {
		return nil, err
	}
	l.setAside = true
	body, err := NewBody(Torn{}.Kind(), Torn{SHA256: sum, Size: size})
	if err != nil {
		return nil, err
	}
	return commit, commit.Add(at, body)
}

// Append seals a commit from [Log.Begin], unless the caller has, and returns once it is flushed.
// After an error the log must be opened again; the commit is then either absent or whole.
func (l *Log) Append(c *Commit, key crypto.Signer) error {
	if l.tip.Records == 0 || c.from.Head() != l.tip.Head() || l.size > l.tip.Size && !l.setAside {
		return errors.New("the commit did not begin at this log's tip")
	}
	if !c.sealed() {
		if err := c.Sign(key); err != nil {
			return err
		}
	}
	return l.write(c.writeLines, c.Tip())
}

// Copy appends commits that are safe in another copy of the log, and that the caller has sealed or
// folded from this log's tip to the given one. It fails like [Log.Append].
func (l *Log) Copy(lines []byte, tip Tip) error {
	if l.tip.Records == 0 || l.size != l.tip.Size || l.size+int64(len(lines)) != tip.Size {
		return errors.New("the lines do not begin at this log's end")
	}
	return l.write(func(w io.Writer) error {
		_, err := w.Write(lines)
		return err
	}, tip)
}

// DropTorn cuts off what a crash left past the last sound commit, and keeps no record of it. It is
// for a log that is caught up and only ever copies another, which still has those bytes.
func (l *Log) DropTorn() error {
	if l.tip.Records == 0 || l.size == l.tip.Size {
		return nil
	}
	if err := l.truncate(l.tip.Size); err != nil {
		return err
	}
	l.size = l.tip.Size
	return nil
}

func (l *Log) write(writeLines func(io.Writer) error, tip Tip) error {
	from := l.tip
	l.tip = Tip{}
	// Torn bytes are overwritten, not cut first, so that no crash leaves the chain clean of both
	// them and their record.
	err := l.change(func() error { return writeLines(io.NewOffsetWriter(l.file, from.Size)) })
	if err == nil && l.size > tip.Size {
		err = l.truncate(tip.Size)
	}
	if err == nil {
		err = l.file.Sync()
	}
	if err != nil {
		if l.setAside || l.truncate(from.Size) != nil {
			return fmt.Errorf("%w; the commit may or may not have been kept", err)
		}
		return err
	}
	l.tip, l.size, l.setAside = tip, tip.Size, false
	l.noteHead(tip)
	return nil
}

// A Mark tells one state of a chain file from another without reading it. An editor can put back
// the time of modification, but not the time of change.
type Mark struct {
	Size, Modified, Changed int64
	Inode                   uint64
}

// Mark describes the chain file as the log found it, or as its own writes have since left it. It is
// zero if something else was seen to change the file in between.
func (l *Log) Mark() Mark { return l.mark }

func (l *Log) readMark() (Mark, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(l.file.Fd()), &stat); err != nil {
		return Mark{}, err
	}
	return Mark{Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(), Inode: stat.Ino}, nil
}

// change runs a write to the chain file. It looks at the file just before and just after, so that
// an edit during the rest of the log's time, or during its flush, is not taken for its own.
func (l *Log) change(write func() error) error {
	before, _ := l.readMark()
	err := write()
	if before == l.mark {
		l.mark, _ = l.readMark()
	} else {
		l.mark = Mark{}
	}
	return err
}

func (l *Log) truncate(size int64) error {
	return l.change(func() error { return l.file.Truncate(size) })
}
