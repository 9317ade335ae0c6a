// Package store runs transactions on a log. Start with [Store.View] and [Store.Update].
//
// A transaction runs in a round, which is one holding of the log's lock:
//
//  1. Lock the log (round.go).
//  2. Catch up: bring the index to the end of the chain and to the present time (catchup.go).
//  3. Decide: run the caller's function, which reads the tables and adds records (tx.go).
//  4. Commit: seal those records and flush them. Only then does the caller get its answer.
//
// Goroutines that arrive together share one round and one flush, which is group commit (group.go).
// A [Backend] says where commits and blobs go.
package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/singleflight"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/clockrand"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// Options are what a store takes from its process.
type Options struct {
	// Now (RFC 3339) and Seed replace the clock and the random generator, in a test store only.
	Now, Seed string
	// Progress, if set, is told how many of the chain's bytes a long catch-up has read.
	Progress func(done, total int64)
	// Warn, if set, is told of a failure that only makes the store slower. Neither is called under the lock.
	Warn func(error)
	// Backend is where commits and blobs go. The default is the store's own folder.
	Backend Backend
	// LongLived is for a server. The store then keeps its index mapped between rounds, and its latest
	// changes only in memory. Without it, the benchmark's server row takes 24% longer.
	LongLived bool
}

// Source returns the clock and the random generator for a store.
func (o Options) Source(test bool) (clockrand.Source, error) {
	return clockrand.New(test, o.Now, o.Seed)
}

// A Store is a log with its index and keys. It holds no lock between operations, and is safe for
// use by many goroutines.
type Store struct {
	clockrand.Source
	Dir string
	// These stay as they are when the log is succeeded. The rest of [Store.Identity] does not.
	Tenant string
	Test   bool

	identity  atomic.Pointer[Identity]
	options   Options
	backend   Backend
	backup    error              // set if the folder is one, in which not even the index is written
	run       func([]*job) error // runs a group of jobs
	group     groupCommit
	watcher   watcher
	keyChecks singleflight.Group

	openEvidence func(record.File) (*os.File, error) // see [Store.SetEvidence]

	// The rest is used only by the goroutine that leads the current round.
	index    *index.Index // as the last round closed it
	logKey   keyring.LogKey
	rounds   int64
	scrubbed int64 // the line that [round.scrub] checked last
	warned   bool  // that the index cannot be written
	halted   error // why the store has stopped for good; see [Backend.Fatal]
}

// Identity is what a log's first two records say.
type Identity struct {
	chain.Genesis
	LogID  chain.Hash
	Tenant string // for commands that name none

	initHash chain.Hash
}

// Open opens the store in dir. It takes no lock.
func Open(dir string, options Options) (*Store, error) {
	file, err := os.Open(filepath.Join(dir, chain.ChainFile))
	if err != nil {
		return nil, Missing(dir, err)
	}
	defer file.Close()
	s := &Store{Dir: dir, options: options, backend: options.Backend}
	s.run, s.logKey.StoreDir = s.runRounds, dir
	if s.backend == nil {
		s.backend = folder(dir)
	}
	if IsBackup(dir) {
		s.backup = ErrBackup(dir)
	}
	return s, s.identify(file, options)
}

// identify reads which log the store has, and chooses its clock by that.
func (s *Store) identify(r io.Reader, options Options) error {
	id, err := ReadIdentity(r)
	if err != nil {
		return err
	}
	s.identity.Store(&id)
	s.Tenant, s.Test = id.Tenant, id.Test
	s.Source, err = options.Source(id.Test)
	return err
}

// Missing explains a failure to open the chain of the store in dir.
func Missing(dir string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, chain.HeadFile)); err == nil {
		if _, err := os.Stat(filepath.Join(dir, chain.ChainFile+".new")); err != nil {
			return &chain.Error{Err: fmt.Errorf("the store in %s has a head, but its chain is gone", dir)}
		}
	}
	return fault.Errorf(fault.NoStore, "there is no store in %s", dir)
}

// ReadIdentity reads the start of a chain. It checks no seal; the first catch-up does.
func ReadIdentity(r io.Reader) (id Identity, err error) {
	lines := bufio.NewReaderSize(r, 1024)
	for seq := range int64(2) {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return id, &chain.Error{Line: seq + 1, Err: errors.New("the chain is empty, or cut off at its start")}
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return id, err
		}
		if err := id.learn(seq, line[:len(line)-1]); err != nil {
			return id, &chain.Error{Line: seq + 1, Err: err}
		}
	}
	return id, nil
}

func (id *Identity) learn(seq int64, line []byte) error {
	r, err := chain.Parse(line)
	if err != nil {
		return err
	}
	body, err := rules.Decode(&r)
	if g, ok := body.(*chain.Genesis); seq == 0 && (ok || r.Kind == id.Kind()) {
		if !ok || g.Format != chain.Format {
			_, err = chain.ParseGenesis(r.Body)
			return err
		}
		id.Genesis, id.LogID = *g, chain.Sum(line)
		return nil
	}
	if init, ok := body.(*record.Init); ok && seq == 1 && r.Prev == id.LogID {
		id.Tenant, id.initHash = init.Tenant, chain.Sum(line)
		return nil
	}
	return errors.Join(errors.New("the chain does not begin with a genesis record and an init record linked to it"), err)
}
