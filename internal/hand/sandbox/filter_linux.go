package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

// lastReviewedCall is the newest system call that was weighed for this filter. Later ones fail as
// on an older kernel, for each could be a new way to change a file, as fchmodat2 was.
const lastReviewedCall = unix.SYS_FILE_SETATTR

// commonRules close what the loss of capabilities leaves open at either level.
func commonRules() filter {
	return slices.Concat(
		// A 32-bit call has other numbers, so the rules below would misread it.
		architecture().isNot(auditArch)(verdict(unix.SECCOMP_RET_KILL_PROCESS)),
		callNumber().exceeds(lastReviewedCall)(refuse(unix.ENOSYS)), // x32 calls too
		absentFeatures(),
		namespaceRules(),
		chownRules(),
		on(unix.SYS_SETRLIMIT)(arg(0).is(markResource)(refuse(unix.EPERM)), allow()),
		// Room that is reserved past the end of a file escapes the limit on its size.
		on(unix.SYS_FALLOCATE)(
			arg(1).bits(unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE).is(unix.FALLOC_FL_KEEP_SIZE)(refuse(unix.EOPNOTSUPP)), allow()),
	)
}

// chownRules make root's chown succeed, and do nothing. tar and cp -p expect root to be able to give files away, and fail if it cannot.
func chownRules() filter {
	if unix.Geteuid() != 0 {
		return nil
	}
	return on(append(legacyChownCalls(), unix.SYS_FCHOWN, unix.SYS_FCHOWNAT)...)(refuse(0))
}

// namespacesFilter needs no broker: the mounts are read-only, and no other process has an ID.
func namespacesFilter(unixSockets bool) filter {
	return slices.Concat(
		commonRules(),
		socketRules(unixSockets),
		ioctlRules(terminalRequests()...),
		// A lease stalls outsiders who open the file.
		on(unix.SYS_FCNTL)(arg(1).is(unix.F_SETLEASE)(refuse(unix.EPERM)), allow()),
		// The reaper has the command's user, and a lower limit could keep it from its work.
		prlimitRules(isNull(arg(2))(allow()), refuse(unix.EPERM)),
		allow(),
	)
}

type landlockOptions struct {
	net, gateway           bool
	signalsScoped          bool // Landlock keeps signals inside the sandbox
	reaper, launcherThread int32
}

// landlockFilter closes what Landlock leaves open.
func landlockFilter(o landlockOptions) filter {
	sockets := slices.Concat(pairRules(), on(unix.SYS_SOCKET, unix.SYS_BIND, unix.SYS_CONNECT)(refuse(unix.EACCES)))
	if o.net {
		sockets = socketRules(false)
	} else if o.gateway {
		sockets = gatewayRules()
	}
	return slices.Concat(
		commonRules(),
		// These objects outlive their maker, and are shared with the user's other processes.
		on(unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
			unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL)(refuse(unix.ENOSYS)),
		sockets,
		openRules(),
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
		// These objects outlive their maker, and no limit counts them.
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

func socketFamily() word   { return arg(0) }
func socketType() word     { return arg(1).bits(0xf) } // the rest are flags, such as SOCK_CLOEXEC
func socketProtocol() word { return arg(2) }

// pairRules refuse a datagram pair, because either end can send to any address.
func pairRules() filter {
	return on(unix.SYS_SOCKETPAIR)(
		socketFamily().is(unix.AF_UNIX)(socketType().is(unix.SOCK_STREAM, unix.SOCK_SEQPACKET)(allow())),
		refuse(unix.EACCES),
	)
}

// socketRules allow TCP and UDP on the network that the command is in. No namespace holds some other families, such as vsock.
func socketRules(unixSockets bool) filter {
	local := pairRules()
	if unixSockets {
		local = on(unix.SYS_SOCKET, unix.SYS_SOCKETPAIR)(socketFamily().is(unix.AF_UNIX)(allow()))
	}
	return slices.Concat(local, on(unix.SYS_SOCKET, unix.SYS_SOCKETPAIR)(
		socketFamily().is(unix.AF_INET, unix.AF_INET6)(
			socketType().is(unix.SOCK_STREAM)(socketProtocol().is(0, unix.IPPROTO_TCP)(allow())),
			socketType().is(unix.SOCK_DGRAM)(socketProtocol().is(0, unix.IPPROTO_UDP)(allow())),
		),
		// Resolvers list the machine's addresses this way. Changing any takes a capability.
		socketFamily().is(unix.AF_NETLINK)(socketProtocol().is(unix.NETLINK_ROUTE)(allow())),
		refuse(unix.EACCES),
	))
}

// gatewayRules allow a TCP socket that can do nothing until the broker connects it.
func gatewayRules() filter {
	noFastOpen := func(flags word) filter { // which connects as it sends
		return slices.Concat(flags.bits(unix.MSG_FASTOPEN).is(0)(allow()), refuse(unix.EACCES))
	}
	return slices.Concat(
		pairRules(),
		on(unix.SYS_SOCKET)(
			socketFamily().is(unix.AF_INET)(socketType().is(unix.SOCK_STREAM)(socketProtocol().is(0, unix.IPPROTO_TCP)(allow()))),
			socketFamily().is(unix.AF_INET6)(refuse(unix.EAFNOSUPPORT)), // so that runtimes turn to IPv4
			refuse(unix.EACCES),
		),
		on(unix.SYS_BIND, unix.SYS_LISTEN)(refuse(unix.EACCES)),
		on(unix.SYS_CONNECT)(askBroker()),
		on(unix.SYS_SENDTO, unix.SYS_SENDMMSG)(noFastOpen(arg(3))),
		on(unix.SYS_SENDMSG)(noFastOpen(arg(2))),
	)
}

// openRules refuse to open a file for neither reading nor writing, which Landlock lets pass for any
// file, other people's terminals among them.
func openRules() filter {
	needsAccess := func(flags word) filter {
		return slices.Concat(flags.bits(unix.O_ACCMODE).is(unix.O_ACCMODE)(refuse(unix.EACCES)), allow())
	}
	rules := slices.Concat(on(unix.SYS_OPENAT)(needsAccess(arg(2))), on(unix.SYS_OPENAT2)(refuse(unix.ENOSYS)))
	for _, call := range legacyOpenCalls() {
		rules = append(rules, on(call)(needsAccess(arg(1)))...)
	}
	return rules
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
func ioctlRules(more ...uint32) filter {
	const fionread, fionbio, fionclex, fioclex = 0x541b, 0x5421, 0x5450, 0x5451 // not in x/sys
	return on(unix.SYS_IOCTL)(
		arg(1).is(append(more,
			fionread, fionbio, fionclex, fioclex, unix.SIOCOUTQ, unix.SIOCATMARK,
			unix.SIOCGIFCONF, unix.SIOCGIFNAME, unix.SIOCGIFINDEX, unix.SIOCGIFFLAGS,
			unix.SIOCGIFADDR, unix.SIOCGIFNETMASK, unix.SIOCGIFMTU,
			unix.FS_IOC_GETFLAGS, unix.FICLONE, unix.FICLONERANGE,
		)...)(allow()),
		refuse(unix.ENOTTY), // without terminals, that is also the true answer to their requests
	)
}

// terminalRequests leave out those that type into a terminal, or load another line discipline.
func terminalRequests() []uint32 {
	const fioasync = 0x5452
	return []uint32{
		unix.TCGETS, unix.TCSETS, unix.TCSETSW, unix.TCSETSF, unix.TCGETS2, unix.TCSETS2, unix.TCSETSW2, unix.TCSETSF2,
		unix.TCSBRK, unix.TCXONC, unix.TCFLSH, unix.TIOCSCTTY, unix.TIOCNOTTY, unix.TIOCGPGRP, unix.TIOCSPGRP, unix.TIOCGSID,
		unix.TIOCGWINSZ, unix.TIOCSWINSZ, unix.TIOCPKT, unix.TIOCGPTN, unix.TIOCSPTLCK, unix.TIOCGPTPEER, unix.TIOCSIG, fioasync,
	}
}

func signalRules(o landlockOptions) filter {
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
		// These name their target where a filter cannot see it. An owner gets a file's SIGIO, O_ASYNC
		// makes a terminal's foreground group the owner, and a lease stalls outsiders who open the file.
		on(unix.SYS_PIDFD_SEND_SIGNAL)(refuse(unix.ENOSYS)),
		on(unix.SYS_FCNTL)(
			arg(1).is(unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETLEASE)(refuse(unix.EPERM)),
			arg(1).is(unix.F_SETFL)(arg(2).bits(unix.O_ASYNC).isNot(0)(refuse(unix.EPERM))),
			allow(),
		),
	)
}

// processRules cover the calls that act on any process of the same user.
func processRules() filter {
	const ioprioWhoProcess = 1
	selfOrAsk := func(pid word) filter { return slices.Concat(pid.is(0)(allow()), askBroker()) }
	return slices.Concat(
		prlimitRules(askBroker()),
		on(unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR)(
			selfOrAsk(arg(0)),
		),
		on(unix.SYS_SETPRIORITY)(arg(0).is(unix.PRIO_PROCESS)(selfOrAsk(arg(1))), refuse(unix.EPERM)),
		on(unix.SYS_IOPRIO_SET)(arg(0).is(ioprioWhoProcess)(selfOrAsk(arg(1))), refuse(unix.EPERM)),
	)
}

// prlimitRules keep the sandbox's mark as it is, allow a process its own limits, and leave the rest to others.
func prlimitRules(others ...filter) filter {
	ownOrOthers := slices.Concat(arg(0).is(0)(allow()), slices.Concat(others...))
	return on(unix.SYS_PRLIMIT64)(arg(1).is(markResource)(isNull(arg(2))(ownOrOthers), refuse(unix.EPERM)), ownOrOthers)
}

func isNull(pointer word) condition {
	return func(then ...filter) filter { return pointer.is(0)(pointer.highHalf().is(0)(then...)) }
}
