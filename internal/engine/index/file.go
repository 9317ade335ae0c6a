package index

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

const bucketName = "tables"

// The blocks with these keys come before and after all others, and are never deleted. So a part of the tree
// cannot be mistaken for the whole. The last one holds only padding.
const (
	firstKey = "\x00"
	lastKey  = "\xff"
)

// A file is the part of an index that is on disk. Until it is opened, it reads as empty.
type file struct {
	path       string   // of a store's index; or
	scratch    *os.File // that of a temporary one
	stamp      *stamp
	private    bool   // this is a read-only store's index, and no longer reads the store's file
	stepwise   bool   // a large write takes several transactions
	generation uint64 // identifies the last write of the file, even after it is closed; 0 if there is no file

	tree    *tree
	drafts  drafts
	lookups *lookups // nil until there is one
}

func (f *file) descriptor(path string, flag int, mode os.FileMode) (*os.File, error) {
	if f.scratch == nil {
		return os.OpenFile(path, flag, mode)
	}
	fd, err := unix.FcntlInt(f.scratch.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.scratch.Name()), nil
}

// open finds the tables as the last complete transaction left them.
func (f *file) open() {
	defer recoverDamage(debug.SetPanicOnFault(true))
	opened, err := f.descriptor(f.path, os.O_RDONLY, 0)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		panic(failure{err})
	} else if err != nil {
		Damaged(err)
	}
	f.tree = &tree{pages: pages{file: opened, copies: map[uint64]page{}}}
	f.tree.load(lastMeta(opened))
	f.lookups, f.generation = nil, f.tree.generation
	end := cursor{tree: f.tree}
	end.floor([]byte(lastKey))
	if last, _ := end.entry(); string(last) != lastKey || string(f.tree.root.key(0)) != firstKey {
		Damaged("one of its ends is missing")
	}
}

func (f *file) disconnect() {
	if f.tree != nil {
		f.tree.close()
	}
	f.tree, f.lookups = nil, nil
}

func (f *file) close() {
	f.disconnect()
	_ = f.scratch.Close()
	f.stamp.close()
}

// ErrDamaged is the cause when the index file cannot be trusted.
var ErrDamaged = errors.New("the index is damaged")

// These are the only panics that [Catch] stops.
type (
	damage  string
	failure struct{ err error } // what another goroutine caught, or a fault of the system, such as a lack of descriptors
)

// Damaged panics up to [Catch]. Call it on finding that the index disagrees with itself or with the chain.
func Damaged(cause any) { panic(damage(fmt.Sprint(cause))) }

// Catch runs f, and returns [ErrDamaged] if it met damage in an index.
func Catch(f func() error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case damage:
			err = fmt.Errorf("%w: %s", ErrDamaged, r)
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	return f()
}

// recoverDamage is deferred around work on a mapped file. Two kinds of panic there mean damage: a memory
// fault, as when the file was truncated, and a panic inside bbolt, on a page that makes no sense. Any other
// panic is a bug, and goes on.
func recoverDamage(faultsBefore bool) {
	debug.SetPanicOnFault(faultsBefore)
	r := recover()
	if r == nil {
		return
	}
	if _, fault := r.(interface{ Addr() uintptr }); fault || raisedInBolt() {
		Damaged(r)
	}
	panic(r)
}

// raisedInBolt reports whether the panic that [recoverDamage] has met came from bbolt, and not from this
// package.
func raisedInBolt() bool {
	const skipped = 3 // runtime.Callers, this function and recoverDamage
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(skipped, callers[:])])
	for {
		frame, more := frames.Next()
		if strings.HasPrefix(frame.Function, "go.etcd.io/bbolt") {
			return true
		}
		if !more || strings.Contains(frame.Function, "/engine/index.") {
			return false
		}
	}
}
