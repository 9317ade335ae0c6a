//go:build !linux

package testkit

import "os/exec"

// Intercept skips the test: it needs Linux's seccomp.
func (sh *Shell) Intercept(*exec.Cmd, Fault) (Result, []Call) {
	sh.T.Skip("only Linux can intercept file calls")
	return Result{}, nil
}
