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
	"sync/atomic"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/rules/record"
)

// A pool hand has no sockets, and Node and Python close the descriptors that it inherits. So
// `irin hand` reaches the supervisor through files in its mailbox, a folder in the scratch folder:
//
//	knock       a FIFO, to which the caller writes its call's name and LF
//	NAME/call   the call as a line of JSON, then the content of any file
//	NAME/answer the answer, which the supervisor writes
//	NAME/bell   a FIFO, to which the supervisor then writes a byte
//
// The caller reads a file to attach with its own rights, so a symlink gains it nothing. The hand can
// change anything in that folder, so the supervisor opens only what is within it, and never blocks on it.
const (
	// MailboxVariable holds the folder's path.
	MailboxVariable = "IRIN_HAND"

	mailboxDir   = ".irin"
	requestsFile = "knock" // The hand's irin may be another release, so these names stay as they are.
	callFile     = "call"
	answerFile   = "answer"
	doneFile     = "bell"
	reportFile   = "report"

	maxCall = 8 << 20 // a document of 1 MiB, every byte escaped
)

type mailbox struct {
	box      *sandbox.Sandbox
	requests *os.File
	served   chan struct{} // closed when serve has returned
	draining atomic.Bool

	mu      sync.Mutex // held during a call
	stopped bool
}

func openMailbox(box *sandbox.Sandbox) (*mailbox, error) {
	dir := filepath.Join(box.Scratch(), mailboxDir)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	requests, err := makeFIFO(filepath.Join(dir, requestsFile))
	if err != nil {
		return nil, err
	}
	return &mailbox{box: box, requests: requests, served: make(chan struct{})}, nil
}

// makeFIFO opens both ends of a new FIFO, so that a read waits for data and never sees an end.
func makeFIFO(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

func (m *mailbox) path() string { return filepath.Join(m.box.Scratch(), mailboxDir) }

func (m *mailbox) reportPath() string { return filepath.Join(m.path(), reportFile) }

// report opens the report file, and returns nil if the hand wrote none.
func (m *mailbox) report() (*os.File, error) {
	file, err := m.box.OpenFile(filepath.Join(mailboxDir, reportFile), os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return file, err
}

type answerer func(context.Context, Call, *os.File) (Answer, error)

func (m *mailbox) serve(ctx context.Context, answer answerer) {
	defer close(m.served)
	names := bufio.NewReader(m.requests)
	for {
		name, err := names.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if m.draining.Load() && string(name) == lastKnock {
			return
		}
		if err != nil || !m.take(ctx, filepath.Join(mailboxDir, string(name[:len(name)-1])), answer) {
			return
		}
	}
}

// take serves one call, and reports whether the mailbox is still served. A caller who has spoiled its
// own folder goes unanswered.
func (m *mailbox) take(ctx context.Context, dir string, answer answerer) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped {
		return false
	}
	out, err := m.box.OpenFile(filepath.Join(dir, answerFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0)
	if err != nil {
		return true
	}
	defer out.Close()
	result, err := m.ask(ctx, dir, answer)
	if err != nil {
		result = Answer{Error: fault.Classify(err)}
	}
	_ = json.MarshalWrite(out, result)
	if done, err := m.box.OpenFile(filepath.Join(dir, doneFile), os.O_WRONLY, fs.ModeNamedPipe); err == nil {
		wake(done)
		_ = done.Close()
	}
	return true
}

// wake writes a byte for a FIFO's reader. It goes straight to the descriptor, as os.File would wait for room in
// a FIFO that the hand has filled.
func wake(fifo *os.File) {
	if raw, err := fifo.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if syscall.SetNonblock(int(fd), true) == nil {
				_, _ = syscall.Write(int(fd), []byte{'\n'})
			}
		})
	}
}

func (m *mailbox) ask(ctx context.Context, dir string, answer answerer) (Answer, error) {
	file, err := m.box.OpenFile(filepath.Join(dir, callFile), os.O_RDONLY, 0)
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
	if m.draining.Load() && call.File == "" {
		return Answer{}, fault.Errorf(fault.NotActionable, "the run has ended")
	}
	return answer(ctx, call, file)
}

// lastKnock is the name of no call.
const lastKnock = "\x00\n"

// drain takes the files of the calls that were still waiting when the hand was killed.
func (m *mailbox) drain() {
	m.draining.Store(true)
	go func() { _, _ = m.requests.WriteString("\n" + lastKnock) }() // It may wait for room until the FIFO is closed.
	<-m.served
}

// stopServing waits for the call in progress, and takes no more.
func (m *mailbox) stopServing() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopped = true
}

func (m *mailbox) close() {
	m.stopServing()
	wake(m.requests) // on macOS, closing a FIFO does not wake its reader
	_ = m.requests.Close()
}

// A Mailbox is a pool hand's way to its supervisor: the folder that [MailboxVariable] names.
type Mailbox string

// Call is [Call.Do], made by the supervisor.
func (m Mailbox) Call(call Call, content io.Reader) (answer Answer, err error) {
	requests, err := os.OpenFile(filepath.Join(string(m), requestsFile), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return answer, fault.Errorf(fault.NotActionable, "no run is listening at $%s: %v", MailboxVariable, err).
			WithHint("The run has ended, or its folder was removed.")
	}
	defer requests.Close()
	dir, err := os.MkdirTemp(string(m), "")
	if err != nil {
		return answer, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	done, err := makeFIFO(filepath.Join(dir, doneFile))
	if err != nil {
		return answer, err
	}
	defer done.Close()
	if err := writeCall(filepath.Join(dir, callFile), call, content); err != nil {
		return answer, err
	}
	if _, err := requests.WriteString(filepath.Base(dir) + "\n"); err != nil {
		return answer, err
	}
	// This has no time limit: if the supervisor goes, so does every process of the hand.
	if _, err := done.Read(make([]byte, 1)); err != nil {
		return answer, err
	}
	data, err := os.ReadFile(filepath.Join(dir, answerFile))
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	if answer.Error != nil {
		return answer, answer.Error
	}
	return answer, err
}

func writeCall(path string, call Call, content io.Reader) error {
	line, err := json.Marshal(call)
	if err != nil {
		return fault.Errorf(fault.OutOfRange, "the text is not UTF-8")
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	if err == nil && content != nil {
		_, err = io.Copy(file, io.LimitReader(content, record.MaxEvidence+1))
	}
	return errors.Join(err, file.Close())
}
