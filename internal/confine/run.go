package confine

import (
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// PlainEnv returns the part of this process's environment that holds no secret: PATH and the locale.
func PlainEnv() (env []string) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if name == "PATH" || name == "LANG" || name == "LANGUAGE" || name == "TZ" || strings.HasPrefix(name, "LC_") {
			env = append(env, entry)
		}
	}
	return env
}

// A Capture keeps the start of what is written to it, and counts the rest. It is safe for use by
// many goroutines.
type Capture struct {
	Limit int

	full func() // if set, called when the first byte is not kept

	mu   sync.Mutex
	kept []byte
	cut  int64
}

// growAtOnce is the size past which a Capture takes all its room. Pages that are never written cost
// nothing, while growing by steps leaves several times the limit as garbage.
const growAtOnce = 1 << 20

func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := min(len(p), c.Limit-len(c.kept))
	if len(c.kept) > growAtOnce {
		c.kept = slices.Grow(c.kept, c.Limit-len(c.kept))
	}
	if n < len(p) && c.cut == 0 && c.full != nil {
		c.full()
	}
	c.kept, c.cut = append(c.kept, p[:n]...), c.cut+int64(len(p)-n)
	return len(p), nil
}

// Bytes returns what is kept so far, and how many bytes were not.
func (c *Capture) Bytes() (kept []byte, cut int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.kept), c.cut
}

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
	if cmd.Stdout, cmd.Stderr = stdout, stderr; limits.Merge {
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
	switch result.Stdout, cut = stdout.Bytes(); {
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
