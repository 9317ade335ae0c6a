package gitpatch

import "strings"

// ValidPath reports whether git takes a path in a patch, on every system. It refuses whatever some
// file system would read as .git, and a link in the place of .gitmodules. See verify_path in git's source.
func ValidPath(path string, mode Mode) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || strings.Contains(name, "\x00") {
			return false
		}
		for part := range strings.SplitSeq(strings.Map(fold, name), `\`) {
			part, _, _ = strings.Cut(part, ":") // an NTFS stream
			part = strings.TrimRight(part, ". ")
			if part == ".git" || part == "git~1" || mode == Link && isGitmodules(part) {
				return false
			}
		}
	}
	return true
}

// fold ignores case, and the invisible characters that HFS+ ignores.
func fold(r rune) rune {
	switch {
	case 'A' <= r && r <= 'Z':
		return r + 'a' - 'A'
	case 0x200c <= r && r <= 0x200f, 0x202a <= r && r <= 0x202e, 0x206a <= r && r <= 0x206f, r == 0xfeff:
		return -1
	}
	return r
}

// isGitmodules also knows the short names that NTFS would give that file.
func isGitmodules(name string) bool {
	stem, number, _ := strings.Cut(name, "~")
	isShort := len(name) == 8 && number != "" && strings.Trim(number, "0123456789") == ""
	return name == ".gitmodules" || isShort && (stem == "gitmod" || stem == "gi7eba"[:len(stem)])
}
