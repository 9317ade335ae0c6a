package sandbox

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

var (
	// ErrStopped is Start's error when Stop came first or KillAt's deadline had passed. Nothing ran.
	ErrStopped = errors.New("the cell was stopped before its command started")

	// ErrReaperLost means that the reaper was killed or frozen, and so the command was killed.
	ErrReaperLost = errors.New("the cell's reaper was lost")

	// ErrOutputCut means that Wait gave up on the last of the output. Its Exit is still right.
	ErrOutputCut = errors.New("the command's output was cut short")
)

// A Cell runs one command and leaves nothing of it. Its methods are safe for concurrent use.
type Cell struct {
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
// With a nil policy the command is not confined, but is still reaped. Every cell must be closed.
func Open(policy *Policy) (*Cell, error) {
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

func open(s setup) (*Cell, error) {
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
	c := &Cell{scratch: scratch, streams: streams, reaper: reaper, done: make(chan struct{})}
	c.close = sync.OnceValue(c.tearDown)
	return c, nil
}

// Scratch returns the real path of the only folder that a confined command can write.
func (c *Cell) Scratch() string { return c.scratch }

// Start runs the command, and returns once it is executing. It may be called once.
// If the program is missing or may not be executed, the error matches fs.ErrNotExist or fs.ErrPermission.
func (c *Cell) Start(cmd Command) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.used {
		return errors.New("the cell is already started or closed")
	}
	c.used = true

	prog, err := cmd.program(c.scratch)
	if err != nil {
		return err
	}
	c.reaper.send(order{kind: orderStart, program: prog})
	started, err := c.reaper.receive()
	switch {
	case err != nil:
		return err
	case errors.Is(started.err, unix.ECANCELED):
		return ErrStopped
	case started.err != nil:
		return fmt.Errorf("cannot run %q: %w", cmd.Args[0], started.err)
	}
	c.streams.start(cmd)
	c.started.Store(true)
	go c.finish(started.pid)
	return nil
}

// finish waits for the end of the command and of its output.
func (c *Cell) finish(pid int) {
	defer close(c.done)
	ended, err := c.reaper.receive()
	if err != nil {
		killUnadopted(pid)
		ended = report{exit: Exit{Code: -1, Signal: unix.SIGKILL}, err: err}
	}
	c.exit, c.err = ended.exit, errors.Join(ended.err, c.streams.drain())
}

// Stop sends SIGTERM to every process in the cell, and SIGKILL to those left after grace; with no
// grace, only SIGKILL. It returns at once. A later call can shorten the grace but not lengthen it.
func (c *Cell) Stop(grace time.Duration) {
	c.reaper.send(order{kind: orderStop, at: instantAfter(grace)})
}

// KillAt has the reaper kill every process in the cell d from now, whatever becomes of the
// caller. Time that the machine spends asleep counts. Each call replaces the deadline of the one
// before. Call it before Start to leave no moment without a deadline.
func (c *Cell) KillAt(d time.Duration) {
	c.reaper.send(order{kind: orderKillAt, at: instantAfter(d)})
}

// Wait returns when the command has ended, every descendant is dead and reaped, and the output
// is written. Descendants die as soon as the command ends, unless Stop has given them a grace.
// The scratch folder is still there. After a successful Start, Exit is set even with an error.
func (c *Cell) Wait() (Exit, error) {
	if !c.started.Load() {
		return Exit{}, errors.New("the cell's command was not started")
	}
	<-c.done
	return c.exit, c.err
}

// Close kills whatever is left and removes the scratch folder. Further calls do nothing more.
func (c *Cell) Close() error { return c.close() }

func (c *Cell) tearDown() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used = true

	err := c.reaper.dismiss()
	if c.started.Load() {
		<-c.done
	}
	c.reaper.close()
	c.streams.close()
	// The reaper has removed the folder, unless it was lost or could not. Then this says why.
	if removeErr := removeTree(c.scratch); removeErr != nil {
		err = errors.Join(err, fmt.Errorf("remove scratch folder: %w", removeErr))
	}
	return err
}
