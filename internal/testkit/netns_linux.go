package testkit

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// runInNetworkNamespace makes a user namespace too only if it must, since root can become no other user in one.
func runInNetworkNamespace(command func() *exec.Cmd) error {
	runtime.LockOSThread() // The signal is sent when the thread ends.
	defer runtime.UnlockOSThread()
	cmd := command()
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	if err := cmd.Run(); !errors.Is(err, unix.EPERM) {
		return err
	}
	cmd = command()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUSER, Pdeathsig: unix.SIGKILL,
		// This fails where the namespace is made but gives no rights, as on Ubuntu 24.04.
		Unshareflags: unix.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps:  []uintptr{unix.CAP_NET_ADMIN},
	}
	return cmd.Run()
}

// raiseLoopback brings the interface up, and then starts the program anew without the right to do so.
func raiseLoopback() error {
	runtime.LockOSThread() // Rights belong to a thread.
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	self, err := os.Executable()
	if err := errors.Join(err, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), os.Setenv(networkVariable, "ready"),
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)); err != nil {
		return err
	}
	return syscall.Exec(self, os.Args, os.Environ())
}
