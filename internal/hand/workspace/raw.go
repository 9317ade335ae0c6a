package workspace

import (
	"bytes"
	"crypto"
)

// An entry is raw if it has a file's bytes as they are in the folder, although git would convert them in
// a way that irin cannot. `git apply` would refuse such an entry or garble it, so it stands in a comment
// at the start of the patch. Outside a repository, git converts nothing and knows only SHA-1.
const (
	rawMark = "#raw "
	rawHash = crypto.SHA1
	// rawCommand applies the raw entries of the patch on its stdin.
	rawCommand = "sed -n 's/^" + rawMark + "//p' | git --git-dir=/nonexistent -c core.autocrlf=false -c core.attributesFile=/dev/null apply"
	rawIntro   = "# git converts the files in this comment, so `git apply` skips them. After that, pipe this patch into:\n#   " + rawCommand + "\n"
)

func markRaw(entry []byte) []byte {
	marked := make([]byte, 0, len(entry)+len(rawMark)*bytes.Count(entry, []byte("\n")))
	for line := range bytes.Lines(entry) {
		marked = append(append(marked, rawMark...), line...)
	}
	return marked
}

// cutRaw splits a patch into its raw entries and the others. It reuses the patch's memory.
func cutRaw(patch []byte) (raw, others []byte) {
	others, _ = bytes.CutPrefix(patch, []byte(rawIntro))
	for raw = patch[:0]; bytes.HasPrefix(others, []byte(rawMark)); {
		end := bytes.IndexByte(others, '\n') + 1
		if end == 0 {
			break
		}
		raw, others = append(raw, others[len(rawMark):end]...), others[end:]
	}
	return raw, others
}
