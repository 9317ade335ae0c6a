package sandbox

import (
	"time"

	"github.com/irin/irin/internal/base/secret"
)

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
func (c *Cell) Run(cmd Command, limits Limits, cancel <-chan struct{}) Result {
	stdout, stderr := &Capture{Head: limits.Output, full: func() { c.Stop(0) }}, &Capture{Tail: limits.Output}
	masked := limits.Secrets.Streams()
	cmd.Stdout, cmd.Stderr = masked.To(stdout), masked.To(stderr)
	if limits.Merge {
		cmd.Stderr = cmd.Stdout
	}
	began := time.Now()
	c.KillAt(limits.Time)
	if err := c.Start(cmd); err != nil {
		return Result{Ending: "it could not start: " + err.Error()}
	}
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		select {
		case <-cancel:
			c.Stop(0)
		case <-ended:
		}
	}()
	exit, err := c.Wait()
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
