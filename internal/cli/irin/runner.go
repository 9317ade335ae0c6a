package irin

import (
	"cmp"
	"crypto"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/hand/supervisor"
	"github.com/irin/irin/internal/rules/record"
)

var (
	readFlag = &cmdline.Strings{Name: "read", Usage: "let the command read this `PATH` too"}
	envFlag  = &cmdline.Strings{Name: "env", Usage: "pass on the variable `NAME` as a secret, or NAME=VALUE as a plain setting"}
)

// runner reads the flags of run and pool. All that can be wrong with them is found here, before a
// claim uses up an attempt.
func (s *session) runner(id string) (_ *supervisor.Runner, err error) {
	r := &supervisor.Runner{Service: s.conn, Prompt: handStdinFlag.Value() == "prompt", Env: plainEnvWithIrin(), Note: s.Notef}
	hand, err := s.handKind()
	if err != nil {
		return nil, err
	}
	r.Claim = s.claimRequest(id, hand, runLeaseFlag.Value())
	r.Claim.Lane = directive.Lane(claimLaneFlag.Value())
	if r.Passed, r.Secrets, err = s.passedEnv(); err != nil {
		return nil, err
	}
	if r.Args, r.Model, err = s.program(r.Passed, &r.Secrets); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.setFolders(r), s.setLimits(r)); err != nil {
		return nil, err
	}
	if r.Read, err = s.readPaths(); err != nil {
		return nil, err
	}
	if r.Signers, err = backend.TrustedKeys(); err != nil {
		return nil, err
	}
	if s.remote() {
		if len(r.Signers) == 0 {
			return nil, fault.Errorf(fault.Usage, "a server is not trusted to say what to run, so this needs --key").
				WithHint("Name each signer's public key; a store's own is keys/signer.pub.")
		}
		// Work is not to be lost to a restart of the server that its lease outlasts. This is deferred
		// so that the requests below, made before any claim, still fail soon.
		defer func() { s.client.Patience = runLeaseFlag.Value() }()
	}
	r.Hide, err = s.hiddenPaths(handKeyFlag)
	if err != nil || hand == record.Unconfined {
		return r, err
	}
	r.WorkerKey, err = s.workerKey(id)
	return r, err
}

func (s *session) handKind() (record.Hand, error) {
	if err := s.Exclusive(agentFlag, handStdinFlag); err != nil {
		return "", err
	}
	if unconfinedFlag.Value() {
		if handKeyFlag.IsSet() {
			return "", s.Usage("an unconfined hand could read the worker key, so its account is never signed")
		}
		return record.Unconfined, s.Exclusive(unconfinedFlag, workspaceFlag, apiFlag, allowFlag, agentFlag)
	}
	if netFlag.Value() {
		return record.Networked, s.Exclusive(netFlag, allowFlag)
	}
	return record.Confined, nil
}

// plainEnvWithIrin returns PATH and the locale, with this program on the PATH for `irin hand`.
func plainEnvWithIrin() []string {
	env := sandbox.PlainEnv()
	if _, err := exec.LookPath("irin"); err != nil {
		if self, err := os.Executable(); err == nil {
			env = append(env, "PATH="+cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin")+":"+filepath.Dir(self))
		}
	}
	return env
}

// workerKey returns the key that signs accounts, or nil on a machine that has none.
func (s *session) workerKey(id string) (crypto.Signer, error) {
	path, err := s.keyPath(handKeyFlag, "worker.pem")
	if err != nil {
		return nil, err
	}
	key, err := keyfile.ParseSigner(path)
	if errors.Is(err, fs.ErrNotExist) && !handKeyFlag.IsSet() {
		s.Notef("this machine has no worker key, so accounts will be opaque_handle_only; --worker-key names one")
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	tenant, err := s.tenant()
	if err != nil {
		return nil, err
	}
	enrolled, err := s.ownKeys(record.Worker)
	if err == nil && !slices.ContainsFunc(enrolled, func(k client.Key) bool {
		return k.Public.Equal(sig.Public(key)) && k.Status == client.KeyActive && (id != "" || k.Covers(tenant))
	}) {
		err = fault.Errorf(fault.UnknownKey, "%s is not enrolled as a worker key for the tenant %q", path, tenant).
			WithHint("Enrol it with `irin key enroll KEY.pub --role worker`, or name another with --worker-key.")
	}
	return key, err
}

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
	for _, given := range envFlag.Value() {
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
				return nil, secrets, s.Usage("--env names %+q, which is not set", name)
			default:
				secrets.AddValue(name, value)
			}
			env = append(env, name+"="+value)
		}
	}
	return env, secrets, nil
}

func (s *session) readPaths() (paths []string, err error) {
	for _, path := range readFlag.Value() {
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
func (s *session) hiddenPaths(keyFlag *cmdline.String) ([]string, error) {
	dir, err := s.dir()
	if err != nil {
		return nil, err
	}
	paths := []string{dir, keyring.Dir(dir), keyFlag.Value()}
	if usual, err := backend.DefaultDir(); err == nil {
		paths = append(paths, usual)
	}
	return slices.DeleteFunc(paths, func(path string) bool { _, err := os.Stat(path); return err != nil }), nil
}
