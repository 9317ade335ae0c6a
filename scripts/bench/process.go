package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// command prepares a process that none of the caller's irin settings reach.
func (b *bench) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, name, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "IRIN_") })
	return cmd
}

// need names the Debian package of a program that is missing.
func need(program string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%w: apt-get install %s", err, program)
	}
	return nil
}

// execute times a whole process. Unless cmd says otherwise, its output goes to /dev/null.
func execute(cmd *exec.Cmd) (time.Duration, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	took, err := timed(cmd.Run)
	if err != nil {
		return took, fmt.Errorf("%.200s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return took, nil
}

// output is execute for a process whose answer matters.
func output(cmd *exec.Cmd) ([]byte, time.Duration, error) {
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	took, err := execute(cmd)
	return stdout.Bytes(), took, err
}

// background starts a process that runs until it is stopped.
func background(cmd *exec.Cmd) (stop func(), err error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait() // it was told to end, so its status says nothing
	}, nil
}

// listening starts a server on a port of its own choosing, and returns the last word of the first
// line that it prints with a loopback address.
func listening(cmd *exec.Cmd) (address string, stop func(), err error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if stop, err = background(cmd); err != nil {
		return "", nil, err
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if line := lines.Text(); strings.Contains(line, "127.0.0.1:") {
			return line[strings.LastIndex(line, " ")+1:], stop, nil
		}
	}
	stop()
	return "", nil, fmt.Errorf("%s did not listen: %s", cmd, &stderr)
}
