package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Hint returns what the output of a failed command suggests that it lacked at this level, or "".
// A program's own errors never say that the sandbox was the cause.
func (box *Sandbox) Hint(output []byte) string {
	output = bytes.ToLower(output)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(output, []byte(word)) })
	}
	if has("file too large", "file size limit") {
		return "no file may pass twice --disk by more than 256 MiB, even one with holes or in memory"
	}
	if box.level == Unconfined {
		return ""
	}
	if path := box.view.mentionedHole(output); path != "" {
		return fmt.Sprintf("%+q was withheld, as it may hold credentials or reach another process; --read of that very file allows it", path)
	}
	if box.level == Namespaces {
		if box.isInPlace && has("resource busy", "ebusy", "cross-device", "exdev") {
			return "a large ignored folder is mounted in the workspace: what is in it can be changed and deleted, " +
				"but it cannot be removed itself, and the folders that were in it cannot be renamed"
		}
		if has("read-only file system") {
			return "only HOME and /tmp are writable; --workspace gives a writable copy of the working folder"
		}
		return ""
	}
	const better = "; `irin doctor` says how to get the namespaces level, which has "
	switch {
	case !has("permission denied", "not permitted", "eacces", "eperm", "not supported", "out of pty"):
		return ""
	case has("/dev/shm", "semlock", "sem_open", "shm_open", "multiprocessing"):
		return "the landlock level has no /dev/shm, which process pools and shared memory need" + better + "one"
	case has("pseudo-terminal", " pty", "openpty", "forkpty", "/dev/ptmx", "/dev/tty"):
		return "the landlock level has no terminals" + better + "them"
	case has("socket", "listen", "bind"):
		return "at the landlock level a command cannot have unix sockets or, without --net, listen on a port" + better + "both"
	}
	if box.original != "" && has(strings.ToLower(box.original)+"/") {
		return "at the landlock level the workspace has another path than the original, which is closed, and a virtualenv or " +
			"a build folder may still name that" + better + "the copy in its place"
	}
	if path := box.replacedFile(); path != "" {
		return fmt.Sprintf("%+q was replaced during the run, and the landlock level cannot allow a new file", path)
	}
	if has("tmpfile") || regexp.MustCompile(`[ '"]/tmp(/[^/\s]*)?['":\s]`).Match(output) {
		return "at the landlock level /tmp is closed, and temporary files go in $TMPDIR" + better + "a private /tmp"
	}
	return ""
}

// mentionedHole returns a withheld file that the output, which is in lower case, says could not be opened.
func (v *view) mentionedHole(output []byte) string {
	failure := regexp.MustCompile(`denied|eacces|no such|enoent|not found|not exist|cannot open|can't open`)
	for line := range bytes.Lines(output) {
		if !failure.Match(line) {
			continue
		}
		words := strings.FieldsFunc(string(line), func(r rune) bool { return strings.ContainsRune(" \t\r\n/:,'\"`()", r) })
		for _, path := range v.withheld {
			if slices.Contains(words, strings.ToLower(filepath.Base(path))) {
				return path
			}
		}
	}
	return ""
}

// replacedFile returns a file that was given by itself, and is another by now.
func (box *Sandbox) replacedFile() string {
	for _, e := range box.shown {
		if info, err := os.Lstat(e.path); err == nil && e.id != (fileID{}) && idOf(info) != e.id {
			return e.path
		}
	}
	return ""
}
