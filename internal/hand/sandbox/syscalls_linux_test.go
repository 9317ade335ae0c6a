package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// An outcomes maps what a probe tried to the error that it got.
type outcomes map[string]error

// probes are run by the test binary inside a sandbox.
var probes = map[string]func(arg string) outcomes{
	"metadata": probeMetadata,
	"sockets":  probeSockets,
	"features": probeFeatures,
	"process":  probeProcess,
	"reaper":   probeReaper,
}

func init() {
	roles["probe"] = func(args []string) {
		for name, err := range probes[args[0]](args[1]) {
			var errno unix.Errno
			if err != nil && !errors.As(err, &errno) {
				panic(err)
			}
			fmt.Printf("%s=%d\n", name, errno)
		}
	}
}

// probe runs a script in which "probe NAME ARG" is a command.
func probe(t *testing.T, box *Sandbox, script string, args ...string) outcomes {
	t.Helper()
	cmd := shell(`probe() { "$SELF" probe "$@"; }; `+script, args...)
	cmd.Env = append(cmd.Env, "SELF="+self(t))
	got := outcomes{}
	for line := range strings.Lines(succeed(t, box, cmd)) {
		name, number, _ := strings.Cut(strings.TrimSpace(line), "=")
		errno, err := strconv.Atoi(number)
		require.NoError(t, err, line)
		got[name] = errnoOrNil(unix.Errno(errno))
	}
	require.NotEmpty(t, got)
	return got
}

func (o outcomes) assertAll(t *testing.T, want error, exceptions outcomes) {
	t.Helper()
	expected := outcomes{}
	for name := range o {
		expected[name] = want
	}
	maps.Copy(expected, exceptions)
	assert.Equal(t, expected, o)
}

func errnoOrNil(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

//go:uintptrescapes
func call(number uintptr, args ...uintptr) error {
	var a [6]uintptr
	copy(a[:], args)
	_, _, errno := unix.Syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5])
	return errnoOrNil(errno)
}

func second[T any](_ T, err error) error { return err }

func probeMetadata(path string) outcomes {
	fd, err := unix.Open(path, unix.O_RDONLY, 0)
	if err != nil {
		panic(err)
	}
	times := []unix.Timespec{{Sec: 1000}, {Sec: 1000}}
	uid, gid := os.Getuid(), os.Getgid()
	return outcomes{
		"fchmod":     unix.Fchmod(fd, 0o644),
		"fchmodat":   unix.Chmod(path, 0o644),
		"fchmodat2":  unix.Fchmodat(fd, "", 0o644, unix.AT_EMPTY_PATH),
		"proc chmod": unix.Chmod(descriptorLink(fd), 0o644),
		"fchown":     unix.Fchown(fd, uid, gid),
		"fchownat":   unix.Chown(path, uid, gid),
		"futimens":   call(unix.SYS_UTIMENSAT, uintptr(fd)),
		"utimensat":  unix.UtimesNano(path, times),
		"setxattr":   unix.Setxattr(path, "user.x", nil, 0),
		"fsetxattr":  unix.Fsetxattr(fd, "user.x", nil, 0),
		"flags":      unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, 0),
		"bad path":   call(unix.SYS_FCHMODAT, uintptr(fd), 8),
		"bad fd":     unix.Fchmod(999, 0o644),
		"missing":    unix.Chmod("missing", 0o644),
	}
}

func TestMetadataChangesOnlyInScratch(t *testing.T) {
	everywhere := outcomes{"flags": unix.ENOTTY, "bad path": unix.EFAULT, "bad fd": unix.EBADF, "missing": unix.ENOENT}
	refusal := unix.EROFS
	if !hasNamespaces(t) {
		refusal, everywhere["setxattr"], everywhere["fsetxattr"] = unix.EPERM, unix.EOPNOTSUPP, unix.EOPNOTSUPP
	}
	if os.Geteuid() == 0 {
		everywhere["fchown"], everywhere["fchownat"] = nil, nil // and nothing changes
	}
	box := newSandbox(t, &Policy{})
	probe(t, box, `mkdir d; cd d; : >../f; probe metadata ../f`).assertAll(t, nil, everywhere)
	var stat unix.Stat_t
	require.NoError(t, unix.Stat(box.Scratch()+"/f", &stat))
	assert.EqualValues(t, 0o644, stat.Mode&0o777)
	assert.EqualValues(t, 1000, stat.Mtim.Sec)

	root := tree(t, "file")
	var before, after unix.Stat_t
	require.NoError(t, unix.Stat(root+"/file", &before))
	for _, script := range []string{`probe metadata "$1/file"`, `ln -s "$1" link; probe metadata link/file`, `cd "$1"; probe metadata file`} {
		probe(t, newSandbox(t, &Policy{Read: []string{root}}), script, root).assertAll(t, refusal, everywhere)
	}
	require.NoError(t, unix.Stat(root+"/file", &after))
	assert.Equal(t, before, after)
}

func TestSwappingALinkDoesNotMisleadTheBroker(t *testing.T) {
	needProgram(t, "perl")
	root := tree(t, "file")
	succeed(t, newSandbox(t, &Policy{Read: []string{root}}), command("perl", "-e", `
		open F, ">inside";
		if (!fork) { while (1) { for ("inside", $ARGV[0]) { symlink $_, "new"; rename "new", "link" } } }
		until ($done > 200 && $refused > 200) { chmod(0777, "link") ? $done++ : ($!{EPERM} || $!{EROFS}) && $refused++ }`, root+"/file"))
	info, err := os.Stat(root + "/file")
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode())
}

func probeSockets(string) outcomes {
	return outcomes{
		"tcp":            second(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)),
		"udp":            second(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_UDP)),
		"routes":         second(unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE)),
		"mptcp":          second(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)),
		"raw":            second(unix.Socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP)),
		"vsock":          second(unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)),
		"packet":         second(unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, 0)),
		"other netlink":  second(unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_USERSOCK)),
		"unix stream":    second(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)),
		"unix datagram":  second(unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)),
		"stream pair":    second(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)),
		"seqpacket pair": second(unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET, 0)),
		"datagram pair":  second(unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)),
		"raw pair":       second(unix.Socketpair(unix.AF_UNIX, unix.SOCK_RAW, 0)),
	}
}

func TestSockets(t *testing.T) {
	pairs := outcomes{"stream pair": nil, "seqpacket pair": nil}
	all := outcomes{"stream pair": nil, "seqpacket pair": nil, "tcp": nil, "udp": nil, "routes": nil}
	gateway := outcomes{"stream pair": nil, "seqpacket pair": nil, "tcp": nil}
	if hasNamespaces(t) {
		// Without Landlock's scope, the machine's network would bring its abstract sockets.
		probe(t, sandboxWithABI(t, abiScopes-1, &Policy{Net: true}), `probe sockets -`).assertAll(t, unix.EACCES, all)
		maps.Copy(all, outcomes{"unix stream": nil, "unix datagram": nil, "datagram pair": nil, "raw pair": nil})
		pairs, gateway = all, all
	}
	probe(t, newSandbox(t, &Policy{}), `probe sockets -`).assertAll(t, unix.EACCES, pairs)
	probe(t, newSandbox(t, &Policy{Gateway: true}), `probe sockets -`).assertAll(t, unix.EACCES, gateway)
	if !hasNamespaces(t) || LandlockABI() >= abiScopes {
		probe(t, newSandbox(t, &Policy{Net: true}), `probe sockets -`).assertAll(t, unix.EACCES, all)
	}
}

// With Net the filter allows connect, so this rests on the kernel refusing to reuse a pair's end.
func TestPairCannotBeTurnedToAnotherSocket(t *testing.T) {
	for _, kind := range []int{unix.SOCK_STREAM, unix.SOCK_SEQPACKET} {
		t.Chdir(t.TempDir())
		address := &unix.SockaddrUnix{Name: "socket"}
		listener, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		require.NoError(t, errors.Join(unix.Bind(listener, address), unix.Listen(listener, 1)))
		pair, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		require.NoError(t, unix.Close(pair[1]))
		require.Error(t, unix.Sendto(pair[0], []byte("x"), unix.MSG_NOSIGNAL, address))
		require.ErrorIs(t, unix.Connect(pair[0], address), unix.EISCONN)
		require.NoError(t, errors.Join(unix.Close(pair[0]), unix.Close(listener)))
	}
}

// probeFeatures passes arguments that the kernel would refuse in another way, so that nothing is made.
func probeFeatures(string) outcomes {
	const invalid = ^uintptr(0)
	return outcomes{
		"io_uring":             call(unix.SYS_IO_URING_SETUP),
		"shared memory":        call(unix.SYS_SHMGET, 1),
		"semaphores":           call(unix.SYS_SEMGET, 0, invalid),
		"messages":             call(unix.SYS_MSGCTL, invalid),
		"mqueue":               call(unix.SYS_MQ_OPEN),
		"keyring":              call(unix.SYS_ADD_KEY),
		"clone3":               call(unix.SYS_CLONE3),
		"user namespace":       unix.Unshare(unix.CLONE_NEWUSER),
		"reserve room":         unix.Fallocate(0, unix.FALLOC_FL_KEEP_SIZE, 0, 1),
		"signal by terminal":   second(unix.FcntlInt(0, unix.F_SETFL, unix.O_ASYNC)),
		"open for nothing":     second(unix.Open("/dev/ptmx", unix.O_ACCMODE|unix.O_NOCTTY, 0)),
		"type into a terminal": call(unix.SYS_IOCTL, 0, unix.TIOCSTI),
		"signal owner":         second(unix.FcntlInt(0, unix.F_SETOWN, os.Getpid())),
		"shed the mark":        unix.Setrlimit(markResource, &unix.Rlimit{}),
		"read the mark":        unix.Getrlimit(markResource, &unix.Rlimit{}),
	}
}

func TestFeaturesThatReachOutsideAreAbsent(t *testing.T) {
	want := outcomes{
		"user namespace": unix.EPERM, "shed the mark": unix.EPERM, "read the mark": nil, "reserve room": unix.EOPNOTSUPP,
		"signal owner": unix.EPERM, "signal by terminal": unix.EPERM, "open for nothing": unix.EACCES, "type into a terminal": unix.ENOTTY,
	}
	if hasNamespaces(t) { // where these reach only the sandbox's own
		maps.Copy(want, outcomes{
			"shared memory": unix.ENOENT, "semaphores": unix.EINVAL, "signal owner": nil, "signal by terminal": nil, "open for nothing": nil,
		})
	}
	probe(t, newSandbox(t, &Policy{}), `probe features -`).assertAll(t, unix.ENOSYS, want)
}

func TestNoCapabilities(t *testing.T) {
	out := succeed(t, newSandbox(t, &Policy{}), shell(`grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status | cut -f2`))
	assert.Equal(t, strings.Repeat("0000000000000000\n", 4)+"1\n", out)
}

func probeProcess(arg string) outcomes {
	pid, _ := strconv.Atoi(arg)
	var cpus unix.CPUSet
	_ = unix.SchedGetaffinity(0, &cpus)
	group, _ := unix.Getpgid(pid)
	return outcomes{
		"kill":       unix.Kill(pid, 0),
		"kill group": unix.Kill(-group, 0),
		"tkill":      call(unix.SYS_TKILL, uintptr(pid)),
		"prlimit":    unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil),
		"priority":   unix.Setpriority(unix.PRIO_PROCESS, pid, 19),
		"affinity":   unix.SchedSetaffinity(pid, &cpus),
		"environ":    second(os.Open("/proc/" + arg + "/environ")),
		"maps":       second(os.Open("/proc/" + arg + "/maps")),
		"fd":         second(os.Readlink("/proc/" + arg + "/fd/0")),
		"root":       second(os.Readlink("/proc/" + arg + "/root")),
	}
}

// probeReaper reports, for each thread of the reaper, what probeProcess was allowed.
func probeReaper(reaper string) outcomes {
	threads, err := readNames("/proc/" + reaper + "/task")
	o := outcomes{"list threads": err}
	for _, thread := range threads {
		// With namespaces the launcher's thread, which alone has no capabilities, has ended or is about to.
		if status := readText("/proc/1/task/" + thread + "/status"); reaper == "1" && (status == "" || strings.Contains(status, "CapPrm:\t0000000000000000")) {
			continue
		}
		for name, err := range probeProcess(thread) {
			if !errors.Is(err, os.ErrPermission) {
				o[name+" "+thread] = err
			}
		}
	}
	return o
}

func TestOnlyProcessesInTheSandboxCanBeTouched(t *testing.T) {
	everyKernel(t, func(t *testing.T, abi int) {
		newSandbox := func() *Sandbox { return sandboxWithABI(t, abi, &Policy{}) }
		own, refusal := outcomes{}, os.ErrPermission
		if hasNamespaces(t) {
			own["prlimit"] = unix.EPERM
		}
		probe(t, newSandbox(), `probe process "$(setsid sh -c 'echo $$; exec >/dev/null; sleep 60; :' &)"`).assertAll(t, nil, own)

		// Another sandbox's command has the same user and no more capabilities, so only the sandbox protects it.
		neighbour := readFamily(t, start(t, newSandbox(), shell(daemonize+`sleep 60`))).command
		for _, outsider := range []int{bystander(t), neighbour} {
			got := probe(t, newSandbox(), `probe process $1`, strconv.Itoa(outsider))
			for name, err := range got {
				if !hasNamespaces(t) {
					require.ErrorIs(t, err, refusal, name)
				} else if name != "kill group" { // which is then its own
					require.Contains(t, []error{unix.ESRCH, unix.ENOENT, unix.EPERM}, err, name)
				}
			}
		}
		got := probe(t, newSandbox(), `probe reaper $PPID`)
		// The first process of a namespace ignores what would stop it, and its death is that of all.
		maps.DeleteFunc(got, func(name string, _ error) bool { return hasNamespaces(t) && strings.Contains(name, "kill") })
		assert.Equal(t, outcomes{"list threads": nil}, got)
	})
}
