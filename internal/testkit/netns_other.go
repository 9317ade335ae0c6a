//go:build !linux

package testkit

import (
	"errors"
	"os/exec"
)

func runInNetworkNamespace(func() *exec.Cmd) error { return errors.ErrUnsupported }

func raiseLoopback() error { return errors.ErrUnsupported }
