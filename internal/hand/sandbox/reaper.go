package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/hand/toolchain"
)

// canReap keeps a program that has not called Main from starting copies of itself without end.
var canReap bool

// Main must be the first call in main, and in TestMain, of any program that opens sandboxes.
// In a process that was started as a reaper, or by go as its build cache, it does that job and never returns.
// In any other it returns at once.
func Main() {
	var err error
	switch {
	case len(os.Args) == 2 && os.Args[0] == reaperName:
		err = runReaper(os.Args[1])
	case len(os.Args) == 3 && os.Args[1] == toolchain.GoCacheArg:
		err = toolchain.ServeGoCache(os.Args[2], os.Stdin, os.Stdout)
	default:
		canReap = true
		return
	}
	status := 0
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		status = 1
	}
	syscall.Exit(status) // os.Exit runs hooks, and the race detector's takes a second
}

func runReaper(scratch string) error {
	if !isScratch(scratch) {
		return fmt.Errorf("%q is not a scratch folder", scratch)
	}
	// If this fails Close tries again, and has someone to tell.
	defer func() { _ = removeTree(scratch) }()

	// The reaper ends when the caller does, not before: a signal for both, as at shutdown, must
	// leave it to clean up. The signals are caught because the command would inherit ignoring them,
	// which is right only for those that the caller ignores, as under nohup.
	signals := []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGPIPE}
	signal.Notify(make(chan os.Signal, 1), slices.DeleteFunc(signals, signal.Ignored)...)

	if err := closeOnExecAll(); err != nil {
		return err
	}
	if err := unix.SetNonblock(ordersFD, true); err != nil { // so that reading ties up no thread
		return os.NewSyscallError("fcntl", err)
	}
	orders := newDecoder(os.NewFile(ordersFD, "orders"))
	s := orders.setup()
	if orders.err != nil {
		return nil // the caller has died, so there is only the folder to remove
	}
	r, err := newReaper(scratch, s)
	sendReport(report{err: err})
	if err != nil {
		return nil // the caller has been told
	}
	return r.serve(receiveOrders(orders))
}

// receiveOrders returns a channel that is closed when the caller closes the sandbox or dies.
func receiveOrders(d *decoder) <-chan order {
	orders := make(chan order)
	go func() {
		defer close(orders)
		for o := d.order(); d.err == nil; o = d.order() {
			orders <- o
		}
	}()
	return orders
}

// closeOnExecAll keeps from the command every descriptor, including those that the caller
// inherited from its own parent and passed on unawares.
func closeOnExecAll() error {
	names, err := readNames(descriptorFolder)
	if err != nil {
		return err
	}
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil {
			unix.CloseOnExec(fd)
		}
	}
	return nil
}

// A reaper is the state of the process that starts a sandbox's command and outlasts it.
// Only the goroutine in serve touches it, and only that goroutine reaps.
type reaper struct {
	folder     string
	mark       mark
	starter    starter
	monitor    *monitor
	alarm      *alarm
	childEnded chan os.Signal

	stopAt instant // the end of the shortest grace that Stop gave
	killAt instant // KillAt's latest deadline

	command int   // its process ID, once started
	exit    *Exit // how it ended, once reaped
}

// A starter starts the command, confined or not.
type starter interface {
	overlay(lower, layer string) error
	start(program) (pid int, err error)
	sources() sources
}

type unconfined struct{}

func (unconfined) overlay(_, _ string) error    { return errors.ErrUnsupported }
func (unconfined) start(p program) (int, error) { return spawn(p, commandAttr()) }
func (unconfined) sources() sources             { return sources{proc: "/proc"} }

func newReaper(folder string, s setup) (*reaper, error) {
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	alarm, err := newAlarm()
	if err != nil {
		return nil, err
	}
	r := &reaper{folder: folder, mark: s.mark, starter: unconfined{}, alarm: alarm, childEnded: make(chan os.Signal, 1), stopAt: never, killAt: never}
	signal.Notify(r.childEnded, unix.SIGCHLD)

	// Inside a confined sandbox the mark cannot be changed. An unconfined sandbox goes on without:
	// the reaper around it is its safety net.
	switch err := s.mark.apply(); {
	case s.level == Unconfined:
		return r, nil
	case err != nil:
		return nil, fmt.Errorf("it cannot be set up inside a confined command: %w", err)
	}
	r.starter, err = newLauncher(folder, s)
	return r, err
}

// serve runs the command if one is ordered, and returns when the orders end.
func (r *reaper) serve(orders <-chan order) error {
	var err error
	if r.awaitStart(orders) {
		superviseErr := r.supervise(orders)
		err = r.killAll()
		ended := report{exit: Exit{Code: -1, Signal: unix.SIGKILL}}
		if r.exit != nil {
			ended.exit = *r.exit
		}
		ended.peaks, ended.err = r.monitor.finish(ended.exit)
		ended.err = errors.Join(ended.err, superviseErr, err)
		sendReport(ended)
	}
	for range orders {
		// The scratch folder stays until the caller is done with it.
	}
	return err
}

// awaitStart reports whether a command was ordered and has started.
func (r *reaper) awaitStart(orders <-chan order) bool {
	for o := range orders {
		switch o.kind {
		case orderOverlay:
			sendReport(report{err: r.starter.overlay(o.lower, o.layer)})
		case orderStart:
			err := r.start(o.program)
			// The command's output ends when the last of its processes closes these.
			for _, fd := range []int{stdinFD, stdoutFD, stderrFD} {
				closeFD(fd)
			}
			sendReport(report{pid: r.command, err: err})
			return err == nil
		default:
			r.moveDeadline(o)
		}
	}
	return false
}

func (r *reaper) start(p program) (err error) {
	if r.monitor, err = newMonitor(r.folder, p.limits); err != nil {
		return err
	}
	if r.stopAt != never || now() >= r.killAt {
		return unix.ECANCELED
	}
	if r.command, err = r.starter.start(p); err != nil {
		return err
	}
	if p.limits.Processes != noLimit {
		capTasks(r.command, p.limits.threads())
	}
	r.monitor.start(r.starter.sources().meter(r.mark, r.folder, p.limits))
	return nil
}

// supervise returns when it is time to kill whatever is left.
func (r *reaper) supervise(orders <-chan order) error {
	terminated := false
	for {
		deadline := min(r.stopAt, r.killAt)
		if now() >= deadline {
			return nil
		}
		if err := r.alarm.set(deadline); err != nil {
			return err
		}
		if r.stopAt != never && !terminated {
			terminated = true
			r.terminateAll()
		}
		select {
		case o, ok := <-orders:
			if !ok {
				return nil
			}
			r.moveDeadline(o)
		case killNow := <-r.monitor.breaches:
			if killNow {
				return nil
			}
			r.moveDeadline(order{kind: orderStop, at: instantAfter(limitGrace)})
		case <-r.alarm.rings:
		case <-r.childEnded:
			// During a grace, a shell that dies at once must not cost its children their time.
			if childless := r.reap(); childless || (r.exit != nil && !terminated) {
				return nil
			}
		}
	}
}

func (r *reaper) moveDeadline(o order) {
	if o.kind == orderStop {
		r.stopAt = min(r.stopAt, o.at, never-1) // even an endless grace is a stop
	} else {
		r.killAt = o.at
	}
}

// reapBatch keeps a stream of dying children from distracting the reaper from its deadline.
const reapBatch = 256

// reap collects children that have ended, and reports whether no child is left.
func (r *reaper) reap() (childless bool) {
	for range reapBatch {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|waitForAllKinds, nil)
		if pid <= 0 {
			return errors.Is(err, unix.ECHILD)
		}
		r.noteStatus(pid, status)
	}
	select {
	case r.childEnded <- unix.SIGCHLD: // come back for the rest
	default:
	}
	return false
}

func (r *reaper) noteStatus(pid int, status unix.WaitStatus) {
	if pid == r.command && r.exit == nil && hasEnded(status) {
		r.exit = new(exitOf(status))
	}
}

// sendReport fails only if the caller is dead, which the end of the orders shows too.
func sendReport(m report) { _ = writeMessage(os.Stdout, m) }

// spawn starts a program with the rights of the calling thread.
func spawn(p program, attr *syscall.SysProcAttr) (int, error) {
	files := []uintptr{stdinFD, stdoutFD, stderrFD}
	if p.mergeOutput {
		files[2] = stdoutFD
	}
	pid, err := syscall.ForkExec(p.path, p.args, &syscall.ProcAttr{Dir: p.dir, Env: p.env, Files: files, Sys: attr})
	// The caller found an executable file there, so the bare errors would mislead.
	switch {
	case errors.Is(err, unix.ENOENT):
		err = fmt.Errorf("its interpreter is missing or out of reach: %w", err)
	case errors.Is(err, unix.EACCES):
		err = fmt.Errorf("it, its interpreter or its working folder is out of reach: %w", err)
	case errors.Is(err, unix.ENOEXEC):
		err = fmt.Errorf("it is neither a program for this machine nor a script with a #! line: %w", err)
	case errors.Is(err, unix.EINVAL):
		err = fmt.Errorf("an argument or variable holds a NUL byte: %w", err)
	}
	return pid, err
}
