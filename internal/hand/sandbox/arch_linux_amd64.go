package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// legacyMetadataCalls are the older forms that amd64 still has.
func legacyMetadataCalls() []uint32 {
	return []uint32{unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
}

func legacyChownCalls() []uint32 { return []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN} }

func legacyOpenCalls() []uint32 { return []uint32{unix.SYS_OPEN} }

func decodeLegacyMetadataCall(call uint32, a [6]uint64) (metadataCall, bool) {
	file := fileRef{fd: unix.AT_FDCWD, path: a[0]}
	switch call {
	case unix.SYS_CHMOD:
		return metadataCall{file, setMode(a[1])}, true
	case unix.SYS_CHOWN:
		return metadataCall{file, setOwner(a[1], a[2])}, true
	case unix.SYS_LCHOWN:
		file.flags = unix.AT_SYMLINK_NOFOLLOW
		return metadataCall{file, setOwner(a[1], a[2])}, true
	case unix.SYS_UTIME:
		return metadataCall{file, setTimes(a[1], readUtimbuf)}, true
	case unix.SYS_UTIMES:
		return metadataCall{file, setTimes(a[1], readTimevals)}, true
	case unix.SYS_FUTIMESAT:
		return metadataCall{byPathOrDescriptor(a[0], a[1], 0), setTimes(a[2], readTimevals)}, true
	}
	return metadataCall{}, false
}

func readUtimbuf(t target, address uint64) ([]unix.Timespec, error) {
	var times unix.Utimbuf
	err := t.read(address, &times)
	return []unix.Timespec{{Sec: times.Actime}, {Sec: times.Modtime}}, err
}

func readTimevals(t target, address uint64) ([]unix.Timespec, error) {
	var values [2]unix.Timeval
	if err := t.read(address, &values); err != nil {
		return nil, err
	}
	times := make([]unix.Timespec, 0, len(values))
	for _, v := range values {
		if v.Usec < 0 || v.Usec >= 1e6 {
			return nil, unix.EINVAL
		}
		times = append(times, unix.Timespec{Sec: v.Sec, Nsec: v.Usec * 1e3})
	}
	return times, nil
}
