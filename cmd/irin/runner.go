package main

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/keyfile"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/sandbox"
	"github.com/irin/irin/internal/hand/supervisor"
	"github.com/irin/irin/internal/rules/record"
)

// runner reads the flags of run and pool. All that can be wrong with them is found here, before a
// claim uses up an attempt.
func (s *session) runner(id string) (_ *supervisor.Runner, err error) {
	r := &supervisor.Runner{Service: s.ops, Prompt: s.String("stdin") == "prompt", WorkDir: workDir()}
	if !r.Prompt && s.String("stdin") != "row" {
		return nil, s.Usage("--stdin is %+.40q, but must be row or prompt", s.String("stdin"))
	}
	hand, err := s.handKind()
	if err != nil {
		return nil, err
	}
	if r.Claim, err = s.claimRequest(id, hand); err != nil {
		return nil, err
	}
	r.Claim.Lane = directive.Lane(s.String("lane"))
	if r.Args, err = resolveProgram(s.Rest); err != nil {
		return nil, err
	}
	if r.Env, r.Secrets, err = s.passedEnv(); err != nil {
		return nil, err
	}
	r.Env = append(plainEnvWithIrin(), r.Env...)
	if r.Read, err = s.readPaths(); err != nil {
		return nil, err
	}
	if r.Signers, err = s.TrustedKeys(); err != nil {
		return nil, err
	}
	if s.remote() {
		if len(r.Signers) == 0 {
			return nil, fault.Errorf(fault.Usage, "a server is not trusted to say what to run, so this needs --key").
				WithHint("Name each signer's public key; a store's own is keys/signer.pub.")
		}
		// Work is not to be lost to a restart of the server that its lease outlasts. This is deferred
		// so that the requests below, made before any claim, still fail soon.
		defer func() { s.client.Patience = s.Duration("lease") }()
	}
	r.Hide, err = s.hiddenPaths("worker-key")
	if err != nil || hand == record.Unconfined {
		return r, err
	}
	r.WorkerKey, err = s.workerKey(id)
	return r, err
}

func (s *session) handKind() (record.Hand, error) {
	if s.On("unconfined") {
		if s.Given("worker-key") {
			return "", s.Usage("an unconfined hand could read the worker key, so its account is never signed")
		}
		return record.Unconfined, nil
	}
	if err := sandbox.Available(); err != nil {
		return "", fault.Errorf(fault.CannotConfine, "%v", err).WithHint("--unconfined runs the command with all of your rights.")
	}
	if s.On("net") {
		return record.Networked, nil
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
func (s *session) workerKey(id string) (ed25519.PrivateKey, error) {
	path := s.String("worker-key")
	if path == "" {
		dir, err := s.dir()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(store.KeysDir(dir), "worker.pem")
	}
	key, err := keyfile.ReadPrivate(path)
	if errors.Is(err, fs.ErrNotExist) && !s.Given("worker-key") {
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
