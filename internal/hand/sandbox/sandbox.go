package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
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
	setup
	folder   string
	streams  *streams
	reaper   *reaperLink
	listener net.Listener

	view  *view    // nil if it is unconfined
	shown []entry  // the view, as the command got it
	env   []string // variables that go with it

	original    string // the folder that the workspace is a copy of
	isInPlace   bool   // the command sees the workspace there
	mountPoints []string

	mu   sync.Mutex // held throughout Start and Close
	used bool       // one of them has been called

	started atomic.Bool
	done    chan struct{} // closed when these are set:
	exit    Exit
	peaks   Resources
	err     error

	close func() error
}

func open(s setup, policy *Policy) (*Sandbox, error) {
	if !canReap {
		return nil, errors.New("this program has not called sandbox.Main")
	}
	box := &Sandbox{setup: s, done: make(chan struct{})}
	box.close = sync.OnceValue(box.tearDown)
	if err := box.prepare(policy); err != nil {
		return nil, errors.Join(err, box.Close())
	}
	return box, nil
}

func (box *Sandbox) prepare(policy *Policy) (err error) {
	var hidden []string
	if policy != nil {
		if hidden, err = resolveHidden(policy.Hide); err != nil {
			return err
		}
	}
	if box.folder, err = makeScratch(hidden); err != nil {
		return fmt.Errorf("make scratch folder: %w", err)
	}
	if box.streams, err = newStreams(); err != nil {
		return err
	}
	if box.gateway && !box.ownNetwork() {
		if box.listener, box.gatewayPort, err = listenOnLoopback(); err != nil {
			return err
		}
	}
	if err := box.awaitReaper(); err != nil && policy != nil {
		return &LevelError{Level: box.level, Err: err}
	} else if err != nil || policy == nil {
		return err
	}
	box.view = newView(box.setup, hidden)
	box.view.holes[box.folder] = true
	box.view.own = []entry{{kind: entryTree, path: box.Scratch(), source: box.Scratch(), access: mayWrite}}
	return box.Allow(policy.Read...)
}

// awaitReaper starts the reaper, and returns when that has set the level up.
func (box *Sandbox) awaitReaper() error {
	handover, err := newHandover()
	if err != nil {
		return err
	}
	defer closeFiles(handover.r, handover.w)
	if box.reaper, err = startReaper(box.folder, box.setup, box.streams, handover.w); err != nil {
		return err
	}
	ready, err := box.reaper.receive()
	if err = cmp.Or(err, ready.err); err == nil && box.gateway && box.ownNetwork() {
		box.listener, err = receiveListener(handover.r)
	}
	return err
}

// Level returns how the command is confined.
func (box *Sandbox) Level() Level { return box.level }

// Start runs the command, and returns once it is executing. It may be called once.
// If the program is missing or may not be executed, the error matches fs.ErrNotExist or fs.ErrPermission.
func (box *Sandbox) Start(cmd Command) error {
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.used {
		return errors.New("the sandbox is already started or closed")
	}
	box.used = true

	prog, err := cmd.program(box.Scratch(), box.OnMachine)
	if err == nil && box.view != nil {
		err = box.confine(&prog)
	}
	if err != nil {
		return err
	}
	box.useCopies(&prog)
	prog.limits = box.withDefaults(cmd.Resources)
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

// confine gives a program its view, and the variables that go with that.
func (box *Sandbox) confine(p *program) error {
	if file, ok := box.view.resolve(p.path); ok && box.view.isHidden(file) {
		return fmt.Errorf("cannot run %q: it lies in a hidden place: %w", p.args[0], unix.EACCES)
	}
	env, err := box.allowPrograms(*p)
	box.view.grant(p.dir, mayFind)
	box.shown = box.view.entries(func(e entry) bool { return box.isReplaced(e, p.dir) })
	box.findMountPoints()
	// In a split folder, .git is a mount of its own, and git would not look for it from a subfolder.
	if box.level == Namespaces && slices.ContainsFunc(box.shown, func(e entry) bool { return filepath.Base(e.path) == ".git" }) {
		env = append(env, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1")
	}
	p.env, p.view = lastValues(slices.Concat(box.env, env, p.env)), box.shown
	return err
}

// finish waits for the end of the command and of its output.
func (box *Sandbox) finish(pid int) {
	defer close(box.done)
	ended, err := box.reaper.receive()
	if err != nil {
		killUnadopted(pid)
		ended = report{exit: Exit{Code: -1, Signal: unix.SIGKILL}, err: err}
	}
	box.removeMountPoints()
	box.exit, box.peaks, box.err = ended.exit, ended.peaks, errors.Join(ended.err, box.streams.drain())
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
// The scratch folder is still there. After a successful Start, Exit is set even with an error,
// such as a [*LimitError].
func (box *Sandbox) Wait() (Exit, error) {
	if !box.started.Load() {
		return Exit{}, errors.New("the sandbox's command was not started")
	}
	<-box.done
	return box.exit, box.err
}

// Close kills whatever is left and removes the scratch folder. Further calls do nothing more.
func (box *Sandbox) Close() error { return box.close() }

func (box *Sandbox) tearDown() (err error) {
	box.mu.Lock()
	defer box.mu.Unlock()
	box.used = true

	if box.reaper != nil {
		err = box.reaper.dismiss()
		if box.started.Load() {
			<-box.done
		}
		box.reaper.close()
	}
	if box.streams != nil {
		box.streams.close()
	}
	if box.listener != nil {
		_ = box.listener.Close() // whoever served it may have
	}
	// The reaper has removed the folder, unless it was lost or could not. Then this says why.
	if removeErr := removeTree(box.folder); removeErr != nil {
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
