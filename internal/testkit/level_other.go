//go:build !linux

package testkit

import "os/exec"

// NoUserNamespaces returns nothing, since only Linux has them.
func NoUserNamespaces() []Refusal { return nil }

func userNamespacesWork() bool { return false }

// FinishRefusing is [Shell.Finish], since only Linux can refuse calls.
func (sh *Shell) FinishRefusing(cmd *exec.Cmd, _ ...Refusal) Result { return sh.Finish(cmd) }
