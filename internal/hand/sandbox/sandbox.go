package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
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

// A reaperLink is the caller's hold on a reaper process.
type reaperLink struct {
	sending sync.Mutex
	orders  *os.File // its closing, by dismiss or by the caller's death, ends the sandbox
	reports *os.File
	decoder *decoder

	gone     chan struct{} // closed when the reaper and its orphans are reaped, and these are set:
	exit     Exit
	sweepErr error
}

func startReaper(scratch string, s setup, streams *streams) (*reaperLink, error) {
	self, err := thisExecutable()
	if err != nil {
		return nil, err
	}
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	if s.mark, err = newMark(); err != nil {
		return nil, err
	}
	pipes, err := newPipes(2)
	if err != nil {
		return nil, err
	}
	orders, reports := pipes[0], pipes[1]

	// Not os/exec: watch must see a stopped process, which Cmd.Wait does not report.
	pid, err := syscall.ForkExec(self, []string{reaperName, scratch}, &syscall.ProcAttr{
		Dir: "/",
		Files: []uintptr{
			ordersFD:  orders.r.Fd(),
			reportsFD: reports.w.Fd(),
			crashFD:   uintptr(unix.Stderr),
			stdinFD:   streams.stdin.r.Fd(),
			stdoutFD:  streams.stdout.w.Fd(),
			stderrFD:  streams.stderr.w.Fd(),
		},
		// A session of its own: nothing sent to the caller's group or terminal reaches it.
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	closeFiles(orders.r, reports.w, streams.stdin.r, streams.stdout.w, streams.stderr.w)
	if err != nil {
		closeFiles(orders.w, reports.r)
		return nil, err
	}
	l := &reaperLink{orders: orders.w, reports: reports.r, decoder: newDecoder(reports.r), gone: make(chan struct{})}
	go l.watch(pid, s.mark)
	l.send(s)
	return l, nil
}

// watch reaps the reaper, and does its killing if it ended without doing so.
func (l *reaperLink) watch(pid int, m mark) {
	defer close(l.gone)
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err == nil && !hasEnded(status):
			_ = unix.Kill(pid, unix.SIGKILL) // a frozen reaper enforces nothing
		default:
			l.exit = exitOf(status)
			if err != nil || l.exit != (Exit{}) {
				l.sweepErr = killOrphans(m)
			}
			return
		}
	}
}

// send fails only if the reaper is dismissed, which needs no orders, or lost, which receive reports.
func (l *reaperLink) send(m message) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = writeMessage(l.orders, m)
}

// receive returns the next report or, once the sandbox is empty, ErrReaperLost.
func (l *reaperLink) receive() (report, error) {
	r := l.decoder.report()
	if l.decoder.err != nil {
		sweepErr := l.dismiss()
		return report{}, errors.Join(fmt.Errorf("%w (%v)", ErrReaperLost, l.exit), sweepErr)
	}
	return r, nil
}

// dismiss has the reaper clean up, and waits until it is gone.
func (l *reaperLink) dismiss() error {
	closeFiles(l.orders)
	<-l.gone
	return l.sweepErr
}

func (l *reaperLink) close() { closeFiles(l.reports) }

func hasEnded(status unix.WaitStatus) bool { return status.Exited() || status.Signaled() }
