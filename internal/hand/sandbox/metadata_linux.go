package sandbox

import "golang.org/x/sys/unix"

// A metadataCall is a chmod, chown or utime call in any of its forms.
type metadataCall struct {
	file   fileRef
	change change
}

type change func(scratchFile, target) error

// A scratchFile is an O_PATH descriptor for a file that is known to lie in the scratch folder.
type scratchFile struct{ fd int }

func decodeMetadataCall(call uint32, a [6]uint64) (metadataCall, bool) {
	switch call {
	case unix.SYS_FCHMOD:
		return metadataCall{byDescriptor(a[0]), setMode(a[1])}, true
	case unix.SYS_FCHMODAT:
		return metadataCall{byPathAt(a[0], a[1], 0), setMode(a[2])}, true
	case unix.SYS_FCHMODAT2:
		return metadataCall{byPathAt(a[0], a[1], a[3]), setMode(a[2])}, true
	case unix.SYS_FCHOWN:
		return metadataCall{byDescriptor(a[0]), setOwner(a[1], a[2])}, true
	case unix.SYS_FCHOWNAT:
		return metadataCall{byPathAt(a[0], a[1], a[4]), setOwner(a[2], a[3])}, true
	case unix.SYS_UTIMENSAT:
		return metadataCall{byPathOrDescriptor(a[0], a[1], a[3]), setTimes(a[2], readTimespecs)}, true
	}
	return decodeLegacyMetadataCall(call, a)
}

// byPathOrDescriptor follows the utime calls, where a null path means the descriptor itself.
func byPathOrDescriptor(fd, path, flags uint64) fileRef {
	if path == 0 {
		return byDescriptor(fd)
	}
	return byPathAt(fd, path, flags)
}

func setMode(mode uint64) change {
	return func(f scratchFile, _ target) error {
		var stat unix.Stat_t
		if err := unix.Fstat(f.fd, &stat); err != nil {
			return err
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
			return unix.EOPNOTSUPP
		}
		return unix.Chmod(descriptorLink(f.fd), uint32(mode))
	}
}

func setOwner(uid, gid uint64) change {
	return func(f scratchFile, _ target) error {
		return unix.Fchownat(f.fd, "", int(int32(uid)), int(int32(gid)), unix.AT_EMPTY_PATH)
	}
}

// A timesReader reads the access and modification times in one of the forms that calls take.
type timesReader func(t target, address uint64) ([]unix.Timespec, error)

func setTimes(address uint64, read timesReader) change {
	return func(f scratchFile, t target) (err error) {
		var times []unix.Timespec // nil means now
		if address != 0 {
			if times, err = read(t, address); err != nil {
				return err
			}
		}
		return unix.UtimesNanoAt(f.fd, "", times, unix.AT_EMPTY_PATH)
	}
}

func readTimespecs(t target, address uint64) ([]unix.Timespec, error) {
	times := make([]unix.Timespec, 2)
	return times, t.read(address, times)
}
