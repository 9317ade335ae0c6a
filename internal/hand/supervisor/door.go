package supervisor

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
)

// A pool hand has no sockets, and Node and Python close the descriptors that it inherits. So
// `irin hand` reaches the supervisor through files, in a folder of the scratch folder:
//
//	knock       a FIFO, to which the caller writes its call's name and LF
//	NAME/call   the call as a line of JSON, then the content of any file
//	NAME/answer the answer, which the supervisor writes
//	NAME/bell   a FIFO, to which the supervisor then writes a byte
//
// The caller reads a file to attach with its own rights, so a symlink gains it nothing. The hand can
// make anything of that folder, so the supervisor opens only what is within it, and never blocks on it.
const (
	// DoorVariable holds the folder's path.
	DoorVariable = "IRIN_HAND"

	doorDir    = ".irin"
	knockFile  = "knock"
	callFile   = "call"
	answerFile = "answer"
	bellFile   = "bell"
	reportFile = "report"

	maxCall = 8 << 20 // a document of 1 MiB, every byte escaped
)

type door struct {
	cell  *sandbox.Cell
	knock *os.File

	mu     sync.Mutex // held during a call
	hushed bool
}

func openDoor(cell *sandbox.Cell) (*door, error) {
	dir := filepath.Join(cell.Scratch(), doorDir)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	knock, err := makeFIFO(filepath.Join(dir, knockFile))
	if err != nil {
		return nil, err
	}
	return &door{cell: cell, knock: knock}, nil
}

// makeFIFO opens both ends of a new FIFO, so that a read waits for data and never sees an end.
func makeFIFO(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

func (d *door) path() string { return filepath.Join(d.cell.Scratch(), doorDir) }

func (d *door) reportPath() string { return filepath.Join(d.path(), reportFile) }

// report opens the report file, and returns nil if the hand wrote none.
func (d *door) report() (*os.File, error) {
	file, err := d.cell.OpenFile(filepath.Join(doorDir, reportFile), os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return file, err
}

type answerer func(context.Context, Call, io.Reader) (Answer, error)

func (d *door) serve(ctx context.Context, answer answerer) {
	knocks := bufio.NewReader(d.knock)
	for {
		name, err := knocks.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil || !d.take(ctx, filepath.Join(doorDir, string(name[:len(name)-1])), answer) {
			return
		}
	}
}

// take serves one call, and reports whether the door is still open. A caller who has spoiled its
// own folder goes unanswered.
func (d *door) take(ctx context.Context, dir string, answer answerer) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hushed {
		return false
	}
	out, err := d.cell.OpenFile(filepath.Join(dir, answerFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0)
	if err != nil {
		return true
	}
	defer out.Close()
	result, err := d.ask(ctx, dir, answer)
	if err != nil {
		result = Answer{Error: fault.Classify(err)}
	}
	_ = json.MarshalWrite(out, result)
	if bell, err := d.cell.OpenFile(filepath.Join(dir, bellFile), os.O_WRONLY, fs.ModeNamedPipe); err == nil {
		ring(bell)
		_ = bell.Close()
	}
	return true
}

// ring wakes a FIFO's reader. It goes straight to the descriptor, as os.File would wait for room in
// a FIFO that the hand has filled.
func ring(fifo *os.File) {
	if raw, err := fifo.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if syscall.SetNonblock(int(fd), true) == nil {
				_, _ = syscall.Write(int(fd), []byte{'\n'})
			}
		})
	}
}

func (d *door) ask(ctx context.Context, dir string, answer answerer) (Answer, error) {
	file, err := d.cell.OpenFile(filepath.Join(dir, callFile), os.O_RDONLY, 0)
	if err != nil {
		return Answer{}, err
	}
	defer file.Close()
	line, err := bufio.NewReader(io.LimitReader(file, maxCall)).ReadBytes('\n')
	var call Call
	if err == nil {
		err = canon.Unmarshal(line, &call)
	}
	if err == nil {
		_, err = file.Seek(int64(len(line)), io.SeekStart)
	}
	if err != nil {
		// The decoder's error quotes a clipped piece of the call, which could be most of a secret.
		return Answer{}, fault.Errorf(fault.Usage, "the call is malformed: it must be a line of JSON as `irin hand` writes it")
	}
	return answer(ctx, call, file)
}

// hush waits for the call in progress, and takes no more.
func (d *door) hush() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hushed = true
}

func (d *door) close() {
	d.hush()
	ring(d.knock) // on macOS, closing a FIFO does not wake its reader
	_ = d.knock.Close()
}
