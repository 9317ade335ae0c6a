package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

func loopback(port int) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

// raiseLoopback turns on the only interface of a new network namespace.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer closeFD(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("bring up loopback: ioctl", unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}

// handOverListener listens in the sandbox's network, and sends the socket to the caller, who stays outside it.
func handOverListener() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer closeFD(fd)
	err = errors.Join(unix.Bind(fd, loopback(0)), unix.Listen(fd, unix.SOMAXCONN))
	if err == nil {
		err = unix.Sendmsg(handoverFD, []byte{0}, unix.UnixRights(fd), nil, 0)
	}
	return os.NewSyscallError("listen for the gateway", err)
}

// connect answers a command's connect at the landlock level. The command could change the address between a check
// and its own call, so that call never runs: the broker connects a socket of its own, and puts it in place of the command's.
func (b broker) connect(req *request, t target) error {
	var address struct {
		Family uint16
		Port   [2]byte // big-endian
		Host   [4]byte
	}
	if err := t.read(req.args[1], &address); err != nil {
		return err
	}
	gateway := loopback(b.gatewayPort)
	if address.Family != unix.AF_INET || address.Host != gateway.Addr || int(address.Port[0])<<8|int(address.Port[1]) != gateway.Port {
		return unix.EACCES
	}
	flags, err := t.descriptorFlags(int32(req.args[0]))
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	// The options of the command's socket are lost, and nearly every HTTP client sets this one.
	err = errors.Join(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), unix.Connect(fd, gateway))
	if err == nil {
		err = unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0)
	}
	if err != nil {
		return err
	}
	add := struct { // struct seccomp_notif_addfd
		id                                     uint64
		flags, source, replaced, replacedFlags uint32
	}{req.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(fd), uint32(req.args[0]), uint32(flags & unix.O_CLOEXEC)}
	return b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
}

// descriptorFlags returns the flags of one of the target's descriptors. See proc_pid_fdinfo(5).
func (t target) descriptorFlags(fd int32) (flags int, err error) {
	info, err := os.ReadFile(descriptorLink(t.dir) + "/fdinfo/" + strconv.Itoa(int(fd)))
	if err != nil {
		return 0, unix.EBADF
	}
	_, octal, _ := strings.Cut(string(info), "flags:")
	_, err = fmt.Sscanf(octal, "%o", &flags)
	return flags, err
}
