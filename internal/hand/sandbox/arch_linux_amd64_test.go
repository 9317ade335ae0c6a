package sandbox

import (
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func init() { probes["legacy"] = probeLegacyCalls }

func probeLegacyCalls(path string) outcomes {
	const x32 = 0x40000000
	name, _ := unix.BytePtrFromString(path)
	uid, gid := uintptr(os.Getuid()), uintptr(os.Getgid())
	return outcomes{
		"chmod":     call(unix.SYS_CHMOD, uintptr(unsafe.Pointer(name)), 0o640),
		"x32 chmod": call(x32|unix.SYS_CHMOD, uintptr(unsafe.Pointer(name)), 0o640),
		"chown":     call(unix.SYS_CHOWN, uintptr(unsafe.Pointer(name)), uid, gid),
		"lchown":    call(unix.SYS_LCHOWN, uintptr(unsafe.Pointer(name)), uid, gid),
		"utime":     unix.Utime(path, &unix.Utimbuf{Actime: 1, Modtime: 2}),
		"utimes":    call(unix.SYS_UTIMES, uintptr(unsafe.Pointer(name))),
		"futimesat": unix.Futimesat(unix.AT_FDCWD, path, []unix.Timeval{{Sec: 3}, {Sec: 4, Usec: 5}}),
	}
}

func TestLegacyCallsAreBrokeredToo(t *testing.T) {
	onlyAt(t, Landlock)
	box := newSandbox(t, &Policy{})
	probe(t, box, `: >f; probe legacy f`).assertAll(t, nil, outcomes{"x32 chmod": unix.ENOSYS})
	var stat unix.Stat_t
	require.NoError(t, unix.Stat(box.Scratch()+"/f", &stat))
	assert.Equal(t, unix.Timespec{Sec: 4, Nsec: 5000}, stat.Mtim)

	others := outcomes{"x32 chmod": unix.ENOSYS}
	if os.Geteuid() == 0 {
		others["chown"], others["lchown"] = nil, nil // and nothing changes
	}
	probe(t, newSandbox(t, &Policy{}), `probe legacy "$1/file"`, tree(t, "file")).assertAll(t, unix.EPERM, others)
}
