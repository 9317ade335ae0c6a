package chain

import "golang.org/x/sys/unix"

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
