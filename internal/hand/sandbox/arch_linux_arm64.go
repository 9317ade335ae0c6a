package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// arm64 has only the *at forms of these calls.
func legacyMetadataCalls() []uint32 { return nil }
func legacyChownCalls() []uint32    { return nil }
func legacyOpenCalls() []uint32     { return nil }

func decodeLegacyMetadataCall(uint32, [6]uint64) (metadataCall, bool) { return metadataCall{}, false }
