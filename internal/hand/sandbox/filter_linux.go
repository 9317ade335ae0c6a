package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// lastReviewedCall is the newest system call that was weighed for this filter. Later ones fail as
// on an older kernel, for each could be a new way to change a file, as fchmodat2 was.
const lastReviewedCall = unix.SYS_FILE_SETATTR

type filterOptions struct {
	net                    bool
	signalsScoped          bool // Landlock keeps signals inside the sandbox
	reaper, launcherThread int32
}

// syscallFilter closes what Landlock and the loss of capabilities leave open.
func syscallFilter(o filterOptions) filter {
	return slices.Concat(
		// A 32-bit call has other numbers, so the rules below would misread it.
		architecture().isNot(auditArch)(verdict(unix.SECCOMP_RET_KILL_PROCESS)),
		callNumber().exceeds(lastReviewedCall)(refuse(unix.ENOSYS)), // x32 calls too
		absentFeatures(),
		namespaceRules(),
		socketRules(o.net),
		metadataRules(),
		ioctlRules(),
		signalRules(o),
		processRules(),
		allow(),
	)
}

func on(calls ...uint32) condition { return callNumber().is(calls...) }

// absentFeatures fail as if the kernel were built without them, which programs know how to handle.
func absentFeatures() filter {
	return on(
		// io_uring does its work where no filter sees it.
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
		// These objects outlive their maker, and are shared with the user's other processes.
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
		unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
		unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
		unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
		// These watch the rest of the machine, or are favourite ways into the kernel.
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT, unix.SYS_SYSLOG,
	)(refuse(unix.ENOSYS))
}

// namespaceRules refuse a new user namespace, which comes with capabilities. The other kinds need one.
func namespaceRules() filter {
	return slices.Concat(
		on(unix.SYS_CLONE, unix.SYS_UNSHARE)(arg(0).bits(unix.CLONE_NEWUSER).is(0)(allow()), refuse(unix.EPERM)),
		on(unix.SYS_SETNS)(refuse(unix.EPERM)),
		on(unix.SYS_CLONE3)(refuse(unix.ENOSYS)), // its flags are out of a filter's sight; libc falls back to clone
	)
}

func socketRules(net bool) filter {
	const typeMask = 0xf // the rest are flags, such as SOCK_CLOEXEC
	family, kind, protocol := arg(0), arg(1).bits(typeMask), arg(2)

	// A datagram pair is refused because either end can send to any address.
	pairs := on(unix.SYS_SOCKETPAIR)(
		family.is(unix.AF_UNIX)(kind.is(unix.SOCK_STREAM, unix.SOCK_SEQPACKET)(allow())),
		refuse(unix.EACCES),
	)
	if !net {
		return slices.Concat(pairs, on(unix.SYS_SOCKET, unix.SYS_BIND, unix.SYS_CONNECT)(refuse(unix.EACCES)))
	}
	return slices.Concat(pairs, on(unix.SYS_SOCKET)(
		family.is(unix.AF_INET, unix.AF_INET6)(
			kind.is(unix.SOCK_STREAM)(protocol.is(0, unix.IPPROTO_TCP)(allow())),
			kind.is(unix.SOCK_DGRAM)(protocol.is(0, unix.IPPROTO_UDP)(allow())),
		),
		// Resolvers list the machine's addresses this way. Changing any takes a capability.
		family.is(unix.AF_NETLINK)(protocol.is(unix.NETLINK_ROUTE)(allow())),
		refuse(unix.EACCES),
	))
}

// metadataRules cover the changes to a file that Landlock does not see.
func metadataRules() filter {
	return slices.Concat(
		on(append(legacyMetadataCalls(),
			unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2,
			unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
		)...)(askBroker()),
		// cp, tar and their like take this answer for a file system without attributes.
		on(
			unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
			unix.SYS_FILE_SETATTR,
		)(refuse(unix.EOPNOTSUPP)),
	)
}

// ioctlRules allow by name, because file systems have many requests that change a file through
// a descriptor opened only for reading.
func ioctlRules() filter {
	const fionread, fionbio, fionclex, fioclex = 0x541b, 0x5421, 0x5450, 0x5451 // not in x/sys
	return on(unix.SYS_IOCTL)(
		arg(1).is(
			fionread, fionbio, fionclex, fioclex, unix.SIOCOUTQ, unix.SIOCATMARK,
			unix.SIOCGIFCONF, unix.SIOCGIFNAME, unix.SIOCGIFINDEX, unix.SIOCGIFFLAGS,
			unix.SIOCGIFADDR, unix.SIOCGIFNETMASK, unix.SIOCGIFMTU,
			unix.FS_IOC_GETFLAGS, unix.FICLONE, unix.FICLONERANGE,
		)(allow()),
		refuse(unix.ENOTTY), // also the true answer to every terminal request: the sandbox has none
	)
}

func signalRules(o filterOptions) filter {
	const everyProcess = -1
	ids := func(pids ...int32) (values []uint32) {
		for _, pid := range pids {
			values = append(values, uint32(pid))
		}
		return values
	}
	others := askBroker()
	if o.signalsScoped {
		others = allow()
	}
	return slices.Concat(
		on(unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO)(
			arg(0).is(ids(o.reaper, -o.reaper, o.launcherThread, everyProcess)...)(refuse(unix.EPERM)),
			arg(0).is(0)(allow()), // its own group
			others,
		),
		// These name their target where a filter cannot see it. An owner gets a file's SIGIO,
		// and a lease stalls outsiders who open the file.
		on(unix.SYS_PIDFD_SEND_SIGNAL)(refuse(unix.ENOSYS)),
		on(unix.SYS_FCNTL)(arg(1).is(unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETLEASE)(refuse(unix.EPERM)), allow()),
	)
}

// processRules cover the calls that act on any process of the same user.
func processRules() filter {
	const ioprioWhoProcess = 1
	selfOrAsk := func(pid word) filter { return slices.Concat(pid.is(0)(allow()), askBroker()) }
	newLimit := arg(2)
	return slices.Concat(
		on(unix.SYS_SETRLIMIT)(arg(0).is(markResource)(refuse(unix.EPERM)), allow()),
		on(unix.SYS_PRLIMIT64)(
			arg(1).is(markResource)(newLimit.is(0)(newLimit.highHalf().is(0)(selfOrAsk(arg(0)))), refuse(unix.EPERM)),
			selfOrAsk(arg(0)),
		),
		on(unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR)(
			selfOrAsk(arg(0)),
		),
		on(unix.SYS_SETPRIORITY)(arg(0).is(unix.PRIO_PROCESS)(selfOrAsk(arg(1))), refuse(unix.EPERM)),
		on(unix.SYS_IOPRIO_SET)(arg(0).is(ioprioWhoProcess)(selfOrAsk(arg(1))), refuse(unix.EPERM)),
	)
}

// A filter is a piece of a seccomp program. It gives a verdict or falls through to the next piece.
type filter []unix.SockFilter

// A word is 32 bits of struct seccomp_data, by offset, seen through a mask.
type word struct{ offset, mask uint32 }

func callNumber() word   { return word{0, math.MaxUint32} }
func architecture() word { return word{4, math.MaxUint32} }

// arg is the low half of an argument, which is all that the kernel reads of an int.
// Both supported machines are little-endian.
func arg(i uint32) word { return word{16 + 8*i, math.MaxUint32} }

func (w word) highHalf() word        { return word{w.offset + 4, w.mask} }
func (w word) bits(mask uint32) word { return word{w.offset, mask} }

func (w word) load() filter {
	f := filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: w.offset}}
	if w.mask != math.MaxUint32 {
		f = append(f, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: w.mask})
	}
	return f
}

// A condition runs the pieces it is given if it holds, and otherwise skips them.
type condition func(then ...filter) filter

// is holds if the word equals any of the values.
func (w word) is(values ...uint32) condition {
	return func(then ...filter) filter {
		f, body := w.load(), slices.Concat(then...)
		for i, value := range values {
			toBody := jump(len(values) - 1 - i)
			f = append(f, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: toBody})
		}
		f[len(f)-1].Jf = jump(len(body))
		return append(f, body...)
	}
}

// isNot holds if the word differs from the value.
func (w word) isNot(value uint32) condition {
	return func(then ...filter) filter {
		body := slices.Concat(then...)
		test := filter{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: jump(len(body))}}
		return slices.Concat(w.load(), test, body)
	}
}

// exceeds holds if the word is above the limit.
func (w word) exceeds(limit uint32) condition {
	return func(then ...filter) filter {
		body := slices.Concat(then...)
		test := filter{{Code: unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K, K: limit, Jf: jump(len(body))}}
		return slices.Concat(w.load(), test, body)
	}
}

func jump(instructions int) uint8 {
	if instructions > math.MaxUint8 {
		panic("confine: a piece of the filter is too long to jump over")
	}
	return uint8(instructions)
}

func verdict(action uint32) filter { return filter{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func allow() filter                  { return verdict(unix.SECCOMP_RET_ALLOW) }
func refuse(errno unix.Errno) filter { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }
func askBroker() filter              { return verdict(unix.SECCOMP_RET_USER_NOTIF) }

// installFilter binds the calling thread, and what it forks, to f. It returns the descriptor
// on which askBroker's questions arrive.
func installFilter(f filter) (listener int, err error) {
	// Once the broker has a call, only a fatal signal interrupts it, so none is carried out twice.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	prog := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&prog)))
	switch {
	case errors.Is(errno, unix.EBUSY):
		return 0, fmt.Errorf("another sandbox already brokers this process's system calls: %w", errno)
	case errno != 0:
		return 0, os.NewSyscallError("seccomp", errno)
	}
	return int(fd), nil
}
