package standing

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// A Source shows an auditor its logs. Nothing that it says is trusted.
type Source interface {
	// Current returns the log that is being written, as it now stands.
	Current() (*Log, error)
	// Closed returns an earlier log, or nil if the source does not have it.
	Closed(id chain.Hash) (*Log, error)
	// Wait returns when there may be more than the last round found.
	Wait(ctx context.Context, last *Result)
}

// A Log is a chain as a source shows it at one moment.
type Log struct {
	Genesis []byte // its first line, without the LF
	// From reads on from an offset.
	From func(offset int64) io.Reader

	name      string
	file      io.Closer
	size      int64
	first     chain.Hash  // the first predecessor that was named
	oldest    chain.Hash  // the log to begin with if none was, and it is not this one
	growing   func() bool // set if it may be half written
	ownKey    ed25519.PublicKey
	head      *chain.Head
	headErr   error
	checkFile func(verify.File) error
}

// NewLog returns a log that a server shows.
func NewLog(genesis []byte, from func(offset int64) io.Reader) *Log {
	return &Log{Genesis: genesis, From: from, name: "the server"}
}

func (l *Log) id() chain.Hash { return chain.Sum(l.Genesis) }

func (l *Log) close() {
	if l != nil && l.file != nil {
		_ = l.file.Close()
	}
}

// Files is a source on this machine: a chain file, or with IsStore the one in a store.
type Files struct {
	Path         string
	IsStore      bool
	Predecessors []string // chain files, oldest first

	last os.FileInfo // as Current found it
}

const (
	pollInterval = 200 * time.Millisecond
	// settleTime is how long a file must have been left alone to count as whole.
	settleTime = time.Second
)

// Current implements [Source].
func (f *Files) Current() (*Log, error) {
	if f.IsStore {
		if err := store.FinishSuccession(filepath.Dir(f.Path)); err != nil {
			return nil, err
		}
	}
	f.last, _ = os.Stat(f.Path)
	log, err := openLog(f.Path, f.IsStore)
	if err != nil {
		return nil, err
	}
	if !f.IsStore {
		log.growing = f.growing
		if size := log.size; size == int64(len(log.Genesis)) && size <= chain.MaxLine && (size == 0 || log.Genesis[0] == '{') {
			log.close()
			return nil, fault.Errorf(fault.Unavailable, "%s has no whole line yet", f.Path).WithHint("Try again when it is written.")
		}
	}
	if err := f.BeginWithPredecessors(log); err != nil {
		log.close()
		return nil, err
	}
	return log, nil
}

// BeginWithPredecessors has an auditor that has seen nothing begin with the first predecessor, if there is one.
func (f *Files) BeginWithPredecessors(current *Log) error {
	if len(f.Predecessors) == 0 {
		return nil
	}
	first, err := openLog(f.Predecessors[0], false)
	if err == nil {
		current.first = first.id()
		first.close()
	}
	return err
}

// Closed implements [Source]. It looks among the predecessors, and in the archive beside the chain.
func (f *Files) Closed(id chain.Hash) (*Log, error) {
	dir := filepath.Join(filepath.Dir(f.Path), store.ArchiveDir)
	paths := slices.Clone(f.Predecessors)
	var entries []os.DirEntry
	if f.Path != "" {
		entries, _ = os.ReadDir(dir)
	}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name(), chain.ChainFile))
	}
	for i, path := range paths {
		named := i < len(f.Predecessors)
		log, err := openLog(path, f.IsStore && !named)
		if err != nil && named {
			return nil, err
		}
		if err == nil && log.id() == id {
			return log, nil
		}
		log.close()
	}
	return nil, nil
}

// Wait implements [Source].
func (f *Files) Wait(ctx context.Context, _ *Result) {
	for ctx.Err() == nil && !f.changed() {
		clock.Pause(ctx, pollInterval)
	}
}

func (f *Files) changed() bool {
	now, err := os.Stat(f.Path)
	return err != nil || f.last == nil || !os.SameFile(f.last, now) || now.Size() != f.last.Size() || !now.ModTime().Equal(f.last.ModTime())
}

// growing reports whether the file is still being written.
func (f *Files) growing() bool {
	if f.last != nil {
		time.Sleep(min(settleTime, settleTime-time.Since(f.last.ModTime())))
	}
	return f.changed()
}

func openLog(path string, inStore bool) (log *Log, err error) {
	log = &Log{name: "the file"}
	dir := filepath.Dir(path)
	snapshot, err := chain.OpenSnapshot(path, func() error {
		if inStore {
			log.readStore(dir)
		}
		return nil
	})
	if err != nil && inStore {
		err = store.Missing(dir, err)
	}
	if err != nil {
		return nil, err
	}
	if inStore {
		log.checkFile = audit.CheckFiles(dir, snapshot)
		// A writer that was killed may have left a commit unflushed, and its loss in a power cut is no rollback.
		if file, err := os.Open(path); err == nil {
			_, _ = file.Sync(), file.Close()
		}
	}
	log.file = snapshot
	if err := log.readFrom(snapshot.SectionReader); err != nil {
		log.close()
		return nil, err
	}
	return log, nil
}

// readFrom gives the log its bytes.
func (l *Log) readFrom(content *io.SectionReader) error {
	l.size = content.Size()
	l.From = func(offset int64) io.Reader { return io.NewSectionReader(content, offset, max(0, l.size-offset)) }
	line, err := bufio.NewReader(io.LimitReader(l.From(0), chain.MaxLine+1)).ReadBytes('\n')
	if l.Genesis = bytes.TrimSuffix(line, []byte("\n")); err == io.EOF {
		return nil
	}
	return err
}

// readStore notes what a store has besides its chain.
func (l *Log) readStore(dir string) {
	var head chain.Head
	if head, l.headErr = chain.ReadHead(dir); l.headErr == nil {
		l.head = &head
	}
	l.name = "the store"
	l.ownKey, _ = keyring.OwnKey(dir) // only needed if no key is given
}
