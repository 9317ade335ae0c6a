package confine

import (
	"time"
)

// Limits bound a command that is run to its end.
type Limits struct {
	Time   time.Duration
	Output int  // for each stream; more on stdout ends the command, as a failure
	Merge  bool // count stderr as stdout
}

// A Result is how a command that was run to its end went.
type Result struct {
	Stdout, Stderr []byte
	Exit           Exit   // zero if it never started
	OK             bool   // it exited 0 within its limits
	Ending         string // such as "exit status 1"
}

// Run starts cmd, whose Stdout and Stderr it sets, and waits for it. Closing cancel kills it.
func (c *Cell) Run(cmd Command, limits Limits, cancel <-chan struct{}) Result {
	stdout, stderr := &Capture{Limit: limits.Output, full: func() { c.Stop(0) }}, &Capture{Limit: limits.Output}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if limits.Merge {
		cmd.Stderr = stdout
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
	result := Result{Exit: exit, Ending: exit.String()}
	result.Stderr, _ = stderr.Bytes()
	var cut int64
	result.Stdout, cut = stdout.Bytes()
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
