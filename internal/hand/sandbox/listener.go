package sandbox

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Listener returns, for a policy with Gateway, where the command's connections arrive. Its address is the
// one that the command dials. Other users of the machine can reach it too, unless the sandbox has a network of its own.
func (box *Sandbox) Listener() net.Listener { return box.listener }

// ownNetwork reports whether the sandbox has a loopback of its own, so that only its reaper can listen there.
func (s setup) ownNetwork() bool { return s.level == Namespaces && !s.net }

func listenOnLoopback() (_ net.Listener, port int, err error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, 0, err
	}
	address, _ := listener.Addr().(*net.TCPAddr)
	return listener, address.Port, nil
}

// newHandover returns the two ends of a socket that can carry a descriptor.
func newHandover() (pipe, error) {
	syscall.ForkLock.RLock() // so that no other command inherits them
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return pipe{}, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return pipe{r: os.NewFile(uintptr(fds[0]), "handover"), w: os.NewFile(uintptr(fds[1]), "handover")}, nil
}

// receiveListener takes the listener that a reaper has sent.
func receiveListener(handover *os.File) (net.Listener, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(int(handover.Fd()), make([]byte, 1), control, unix.MSG_DONTWAIT)
	if err != nil {
		return nil, os.NewSyscallError("recvmsg", err)
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(errors.New("the reaper sent no listener"), err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}
