package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// occupy makes the work folder this run's alone, and refuses one where a flush would cost nothing.
func (b *bench) occupy() (release func(), err error) {
	if err := os.MkdirAll(b.kept, 0o700); err != nil {
		return nil, err
	}
	if kind := b.firstLine("stat", "-f", "-c", "%T", b.kept); kind == "tmpfs" || kind == "ramfs" {
		return nil, fmt.Errorf("%s is on %s: give -work a folder on a real disk", b.kept, kind)
	}
	lock := flock.New(filepath.Join(b.kept, "lock"))
	if ok, err := lock.TryLock(); !ok {
		return nil, cmp.Or(err, errors.New("another run is using the work folder"))
	}
	return func() { _ = lock.Unlock() }, nil
}

func (b *bench) describeMachine(w io.Writer) {
	fmt.Fprintf(w, "machine: %d cores of %s, %s of memory, %s\n", runtime.NumCPU(),
		field("/proc/cpuinfo", "model name"), size(fieldBytes("/proc/meminfo", "MemTotal")).text, b.firstLine("uname", "-srm"))
	fmt.Fprintf(w, "disk:    %s\n", b.firstLine("findmnt", "-n", "-o", "FSTYPE,SOURCE", "-T", b.kept))
	fmt.Fprintf(w, "irin:    %s; %s\n", b.firstLine("irin", "version"), runtime.Version())
	sqlite, _, _ := strings.Cut(b.firstLine("sqlite3", "--version"), " ")
	fmt.Fprintf(w, "peers:   sqlite3 %s, %s, Tessera %s\n", sqlite, b.firstLine("beanstalkd", "-v"), moduleVersion("github.com/transparency-dev/tessera"))
	fmt.Fprintf(w, "scale:   %g\n", b.scale)
}

func (b *bench) firstLine(name string, args ...string) string {
	out, err := b.command(name, args...).Output()
	if err != nil {
		return "unknown"
	}
	line, _, _ := strings.Cut(string(out), "\n")
	return strings.Join(strings.Fields(line), " ")
}

func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		if i := slices.IndexFunc(info.Deps, func(m *debug.Module) bool { return m.Path == path }); i >= 0 {
			return info.Deps[i].Version
		}
	}
	return "unknown"
}

// field returns a value from a file of "name: value" lines.
func field(path, name string) string {
	data, _ := os.ReadFile(path) // then it is unknown
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}

// fieldBytes returns an amount of memory from such a file, or 0.
func fieldBytes(path, name string) int {
	var kb int
	_, _ = fmt.Sscanf(field(path, name), "%d kB", &kb)
	return kb << 10
}
