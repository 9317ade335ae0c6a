package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/base/realpath"
)

// A Command is what a sandbox runs.
type Command struct {
	// Args is the program and its arguments. A bare name is looked up in the absolute entries
	// of Env's PATH. A relative path starts at Dir or, without one, at the caller's working folder.
	Args []string

	// Env is the whole environment, except that HOME and TMPDIR are always the scratch folder.
	// The last of several values for a name wins. A confined command also gets the variables
	// by which the toolchains on its PATH find their caches.
	Env []string

	// Dir is the working folder; "" means the scratch folder. It does not become readable.
	Dir string

	// Resources are its limits. Each that is zero is taken from [Sandbox.DefaultResources].
	Resources Resources

	// Stdin is all that the command can read from its standard input.
	Stdin []byte

	// Stdout and Stderr get the command's output, each from its own goroutine; nil discards it.
	// If they are the same writer the command has one pipe for both, which keeps the order.
	Stdout, Stderr io.Writer
}

// Exit says how a command ended.
type Exit struct {
	Code   int            // its exit status, or -1 if a signal ended it
	Signal syscall.Signal // that signal, or 0
}

func exitOf(status unix.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Code: -1, Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// String returns words such as "exit status 3" or "signal: killed".
func (e Exit) String() string {
	if e.Signal != 0 {
		return "signal: " + e.Signal.String()
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// A program is a Command made ready for execve.
type program struct {
	path, dir   string // absolute
	args, env   []string
	mergeOutput bool // standard error is the pipe of standard output
	limits      Resources
	view        []entry // if it is confined
}

// program finds the command's files. onMachine says where the machine has a file that the command sees at a path.
func (c Command) program(scratch string, onMachine func(string) string) (program, error) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return program{}, errors.New("no command given")
	}
	dir, err := realpath.Absolute(cmp.Or(c.Dir, scratch))
	if err != nil {
		return program{}, fmt.Errorf("working folder: %w", err)
	}
	if err := unix.Access(onMachine(dir)+"/.", unix.X_OK); err != nil {
		return program{}, fmt.Errorf("working folder %q: %w", dir, err)
	}
	env := lastValues(slices.Concat(c.Env, []string{"HOME=" + scratch, "TMPDIR=" + scratch}))
	path, err := findProgram(c.Args[0], c.Dir, env)
	if err != nil {
		return program{}, fmt.Errorf("cannot run %q: %w", c.Args[0], err)
	}
	return program{path: path, dir: dir, args: c.Args, env: env, mergeOutput: sameWriter(c.Stdout, c.Stderr)}, nil
}

// lastValues keeps one entry for each name, since programs disagree on which of several counts.
func lastValues(env []string) []string {
	kept := make([]string, 0, len(env))
	position := make(map[string]int, len(env))
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if i, seen := position[name]; seen {
			kept[i] = entry
			continue
		}
		position[name] = len(kept)
		kept = append(kept, entry)
	}
	return kept
}

// searchPath returns the absolute entries of env's PATH, or execvp's default if it has none.
func searchPath(env []string) []string {
	for _, entry := range env {
		if list, ok := strings.CutPrefix(entry, "PATH="); ok {
			return slices.DeleteFunc(filepath.SplitList(list), func(dir string) bool { return !filepath.IsAbs(dir) })
		}
	}
	return []string{"/bin", "/usr/bin"}
}

func findProgram(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		if dir != "" && !filepath.IsAbs(name) {
			name = dir + "/" + name
		}
		if err := checkExecutable(name); err != nil {
			return "", err
		}
		return realpath.Absolute(name)
	}
	why := fmt.Errorf("not found on PATH: %w", unix.ENOENT)
	for _, dir := range searchPath(env) {
		path := dir + "/" + name
		err := checkExecutable(path)
		if err == nil {
			return path, nil
		}
		if errors.Is(err, errNotExecutable) {
			why = fmt.Errorf("%q: %w", path, err)
		}
	}
	return "", why
}

var errNotExecutable = errors.New("not an executable file")

func checkExecutable(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return errors.Unwrap(err) // the caller names the path
	}
	if !info.Mode().IsRegular() || unix.Access(path, unix.X_OK) != nil {
		return fmt.Errorf("%w: %w", errNotExecutable, unix.EACCES)
	}
	return nil
}

// PlainEnv returns the part of this process's environment that holds no secret: PATH and the locale.
func PlainEnv() (env []string) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if name == "PATH" || name == "LANG" || name == "LANGUAGE" || name == "TZ" || strings.HasPrefix(name, "LC_") {
			env = append(env, entry)
		}
	}
	return env
}
