package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
)

var (
	readFlag = flag{Name: "read", Kind: cmdline.Names, Usage: "let it read this `PATH` too"}
	envFlag  = flag{Name: "env", Kind: cmdline.Names, Usage: "pass on the variable `NAME` as a secret, or NAME=VALUE as a plain setting"}
)

// resolveProgram pins a command to the program that the user's shell would run.
func resolveProgram(args []string) ([]string, error) {
	path, err := exec.LookPath(args[0])
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fault.Errorf(fault.Usage, "the command cannot be run: %v", err).
			WithHint("Give a program that is on PATH, or its path.")
	}
	return append([]string{path}, args[1:]...), nil
}

// passedEnv returns the variables that --env gives a command, and the secrets in them.
func (s *session) passedEnv() (env []string, secrets secret.Set, err error) {
	for _, given := range s.Strings("env") {
		// Commas part names, but a value is taken whole.
		list, setting, hasSetting := strings.Cut(given, "=")
		names := strings.Split(list, ",")
		for i, name := range names {
			value, set := os.LookupEnv(name)
			switch {
			case strings.HasPrefix(name, "IRIN_") || name == "HOME" || name == "TMPDIR":
				return nil, secrets, s.Usage("--env cannot pass on %s: irin sets or withholds it", name)
			case name == "":
				return nil, secrets, s.Usage("--env takes NAME or NAME=VALUE, and the name is empty")
			case hasSetting && i == len(names)-1:
				value = setting
				secrets.AddPasswords(name, value)
			case !set:
				return nil, secrets, s.Usage("--env names %+.40q, which is not set", name)
			default:
				secrets.AddValue(name, value)
			}
			env = append(env, name+"="+value)
		}
	}
	return env, secrets, nil
}

func (s *session) readPaths() (paths []string, err error) {
	for _, path := range s.Strings("read") {
		if _, err := os.Stat(path); err != nil {
			return nil, s.Usage("--read: %v", err)
		}
		absolute, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		paths = append(paths, absolute)
	}
	return paths, nil
}

// workDir returns the working folder, unless it is one that cron and the like start in by accident
// and that holds every secret: the home folder, or one above it.
func workDir() string {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || sandbox.IsHome(dir) {
		return ""
	}
	return dir
}

// hiddenPaths returns the stores, and the private key that a flag names.
func (s *session) hiddenPaths(keyFlag string) ([]string, error) {
	dir, err := s.dir()
	if err != nil {
		return nil, err
	}
	paths := []string{dir, store.KeysDir(dir), s.String(keyFlag)}
	if usual, err := cmdline.DefaultDir(); err == nil {
		paths = append(paths, usual)
	}
	return slices.DeleteFunc(paths, func(path string) bool { _, err := os.Stat(path); return err != nil }), nil
}
