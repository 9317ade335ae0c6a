package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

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

func startReaper(scratch string, s setup, streams *streams, handover *os.File) (*reaperLink, error) {
	attr, err := reaperAttr(s)
	if err != nil {
		return nil, err
	}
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
			ordersFD:   orders.r.Fd(),
			reportsFD:  reports.w.Fd(),
			crashFD:    uintptr(unix.Stderr),
			stdinFD:    streams.stdin.r.Fd(),
			stdoutFD:   streams.stdout.w.Fd(),
			stderrFD:   streams.stderr.w.Fd(),
			handoverFD: handover.Fd(),
		},
		Sys: attr,
	})
	closeFiles(orders.r, reports.w, streams.stdin.r, streams.stdout.w, streams.stderr.w)
	if err != nil {
		closeFiles(orders.w, reports.r)
		if s.level == Namespaces && errors.Is(err, unix.ENOSPC) { // which is not about a disk
			return nil, errors.New("the machine's limit on namespaces is reached, or is 0")
		}
		return nil, fmt.Errorf("start its first process: %w", err)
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
				l.sweepErr = killOrphans(pid, m)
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
