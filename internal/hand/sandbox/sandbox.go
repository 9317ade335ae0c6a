package sandbox

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/base/secret"
)

var (
	// ErrStopped is Start's error when Stop came first or KillAt's deadline had passed. Nothing ran.
	ErrStopped = errors.New("the sandbox was stopped before its command started")

	// ErrReaperLost means that the reaper was killed or frozen, and so the command was killed.
	ErrReaperLost = errors.New("the sandbox's reaper was lost")

	// ErrOutputCut means that Wait gave up on the last of the output. Its Exit is still right.
	ErrOutputCut = errors.New("the command's output was cut short")
)

// A Sandbox runs one command and leaves nothing of it. Its methods are safe for concurrent use.
type Sandbox struct {
	scratch string
	streams *streams
	reaper  *reaperLink

	mu   sync.Mutex // held throughout Start and Close
	used bool       // one of them has been called

	started atomic.Bool
	done    chan struct{} // closed when exit and err are set
	exit    Exit
	err     error

	close func() error
}

// Open makes a scratch folder and starts a reaper, without waiting for it to get ready.
// With a nil policy the command is not confined, but is still reaped. Every sandbox must be closed.
func Open(policy *Policy) (*Sandbox, error) {
	if policy == nil {
		return open(setup{})
	}
	if err := Available(); err != nil {
		return nil, err
	}
	resolved, err := policy.resolve()
	if err != nil {
		return nil, err
	}
	return open(setup{landlockABI: landlockABI(), policy: resolved, home: homeFolder()})
}

func open(s setup) (*Sandbox, error) {
	scratch, err := makeScratch(s.policy.Hide)
	if err != nil {
		return nil, fmt.Errorf("make scratch folder: %w", err)
	}
	streams, err := newStreams()
	if err != nil {
		return nil, errors.Join(err, removeTree(scratch))
	}
	reaper, err := startReaper(scratch, s, streams)
	if err != nil {
		streams.close()
		return nil, errors.Join(fmt.Errorf("start reaper: %w", err), removeTree(scratch))
	}
	box := &Sandbox{scratch: scratch, streams: streams, reaper: reaper, done: make(chan struct{})}
	box.close = sync.OnceValue(box.tearDown)
	return box, nil
}

// Scratch returns the real path of the only folder that a confined command can write.
func (box *Sandbox) Scratch() string { return box.scratch }

// Start runs the command, and returns once it is executing. It may be called once.
// If the program is missing or may not be executed, the error matches fs.ErrNotExist or fs.ErrPermission.
func (box *Sandbox) Start(cmd Command) error {
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.used {
		return errors.New("the sandbox is already started or closed")
	}
	box.used = true

	prog, err := cmd.program(box.scratch)
	if err != nil {
		return err
	}
	box.reaper.send(order{kind: orderStart, program: prog})
	started, err := box.reaper.receive()
	switch {
	case err != nil:
		return err
	case errors.Is(started.err, unix.ECANCELED):
		return ErrStopped
	case started.err != nil:
		return fmt.Errorf("cannot run %q: %w", cmd.Args[0], started.err)
	}
	box.streams.start(cmd)
	box.started.Store(true)
	go box.finish(started.pid)
	return nil
}

// finish waits for the end of the command and of its output.
func (box *Sandbox) finish(pid int) {
	defer close(box.done)
	ended, err := box.reaper.receive()
	if err != nil {
		killUnadopted(pid)
		ended = report{exit: Exit{Code: -1, Signal: unix.SIGKILL}, err: err}
	}
	box.exit, box.err = ended.exit, errors.Join(ended.err, box.streams.drain())
}

// Stop sends SIGTERM to every process in the sandbox, and SIGKILL to those left after grace; with no
// grace, only SIGKILL. It returns at once. A later call can shorten the grace but not lengthen it.
func (box *Sandbox) Stop(grace time.Duration) {
	box.reaper.send(order{kind: orderStop, at: instantAfter(grace)})
}

// KillAt has the reaper kill every process in the sandbox d from now, whatever becomes of the
// caller. Time that the machine spends asleep counts. Each call replaces the deadline of the one
// before. Call it before Start to leave no moment without a deadline.
func (box *Sandbox) KillAt(d time.Duration) {
	box.reaper.send(order{kind: orderKillAt, at: instantAfter(d)})
}

// Wait returns when the command has ended, every descendant is dead and reaped, and the output
// is written. Descendants die as soon as the command ends, unless Stop has given them a grace.
// The scratch folder is still there. After a successful Start, Exit is set even with an error.
func (box *Sandbox) Wait() (Exit, error) {
	if !box.started.Load() {
		return Exit{}, errors.New("the sandbox's command was not started")
	}
	<-box.done
	return box.exit, box.err
}

// Close kills whatever is left and removes the scratch folder. Further calls do nothing more.
func (box *Sandbox) Close() error { return box.close() }

func (box *Sandbox) tearDown() error {
	box.mu.Lock()
	defer box.mu.Unlock()
	box.used = true

	err := box.reaper.dismiss()
	if box.started.Load() {
		<-box.done
	}
	box.reaper.close()
	box.streams.close()
	// The reaper has removed the folder, unless it was lost or could not. Then this says why.
	if removeErr := removeTree(box.scratch); removeErr != nil {
		err = errors.Join(err, fmt.Errorf("remove scratch folder: %w", removeErr))
	}
	return err
}

// Limits bound a command that is run to its end.
type Limits struct {
	Time   time.Duration
	Output int  // for each stream; more on stdout ends the command, as a failure
	Merge  bool // count stderr as stdout
	// Secrets are masked in the output, before any of it is cut.
	Secrets secret.Set
}

// A Result is how a command that was run to its end went.
type Result struct {
	Stdout, Stderr []byte // the start of the one, and the end of the other
	Exit           Exit   // zero if it never started
	OK             bool   // it exited 0 within its limits
	Ending         string // such as "exit status 1"
}

// Run starts cmd, whose Stdout and Stderr it sets, and waits for it. Closing cancel kills it.
func (box *Sandbox) Run(cmd Command, limits Limits, cancel <-chan struct{}) Result {
	stdout, stderr := &Capture{Head: limits.Output, full: func() { box.Stop(0) }}, &Capture{Tail: limits.Output}
	masked := limits.Secrets.Streams()
	cmd.Stdout, cmd.Stderr = masked.To(stdout), masked.To(stderr)
	if limits.Merge {
		cmd.Stderr = cmd.Stdout
	}
	began := time.Now()
	box.KillAt(limits.Time)
	if err := box.Start(cmd); err != nil {
		return Result{Ending: "it could not start: " + err.Error()}
	}
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		select {
		case <-cancel:
			box.Stop(0)
		case <-ended:
		}
	}()
	exit, err := box.Wait()
	masked.End(err != nil || exit != Exit{})
	result := Result{Exit: exit, Ending: exit.String(), Stderr: stderr.End()}
	var cut int64
	result.Stdout, cut = stdout.Start()
	switch {
	case err != nil:
		result.Ending = err.Error()
	case cut > 0:
		result.Ending = "its output is over the limit"
	case exit.Signal != 0 && time.Since(began) >= limits.Time:
		result.Ending = "it ran out of its " + limits.Time.String()
	default:
		result.OK = exit == Exit{}
	}
	return result
}
