package irin

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/bundle"
	"github.com/irin/irin/internal/engine/clockrand"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/service"
)

// A session is a call of a command, with the store that its global flags point to.
type session struct {
	*cmdline.Call
	conn   client.Conn    // nil until it is connected
	store  *store.Store   // behind conn, if it is local
	client *client.Client // or if it is not

	fetched *io.SectionReader // the server's chain
	bundle  *bundle.Bundle    // if the chain to read is a folder's
}

// standalone makes a command that connects only if it turns out to need a store.
func standalone(run func(*session) error) func(*cmdline.Call) error {
	return func(call *cmdline.Call) error {
		if err := backend.CheckTenant(); err != nil {
			return err
		}
		return run(&session{Call: call})
	}
}

// connected makes a command that works on the store.
func connected(run func(*session) error) func(*cmdline.Call) error {
	return standalone(func(s *session) error {
		if err := s.connect(); err != nil {
			return err
		}
		return run(s)
	})
}

// connect opens the server, the chain file or the store, unless that is done.
func (s *session) connect() (err error) {
	switch {
	case s.conn != nil:
		return nil
	case s.remote() && chainFlag.IsSet():
		return s.Exclusive(backend.ServerFlag, chainFlag)
	case s.remote():
		if s.client, err = backend.Dial(); err == nil {
			s.conn = s.client
		}
		return err
	case chainFlag.IsSet():
		s.store, err = s.openChain(chainFlag.Value())
	default:
		s.store, err = backend.Open(s.options())
		if hint := hintInPool(); hint != "" {
			err = hintFor(err, fault.IO, hint) // The sandbox forbids the store, where it cannot hide it.
		}
	}
	if err == nil {
		s.conn = service.New(s.store)
	}
	return err
}

// dir returns the store's folder, and refuses a chain file in its place.
func (s *session) dir() (string, error) {
	if chainFlag.IsSet() {
		return "", store.ErrChainOnly
	}
	return backend.Dir()
}

func (s *session) options() store.Options {
	options := backend.Options(func(err error) { fmt.Fprintln(os.Stderr, text.Line("irin: warning: "+err.Error())) })
	options.Progress = progress("indexing the chain")
	return options
}

func (s *session) scope() client.Scope { return client.Scope{Tenant: backend.TenantFlag.Value()} }

func (s *session) target() client.Target { return client.Target{Scope: s.scope(), ID: s.Arg(0)} }

// tenant returns the tenant that input must be for. It needs a store only if none is named.
func (s *session) tenant() (string, error) {
	if tenant := backend.TenantFlag.Value(); tenant != "" {
		return tenant, nil
	}
	identity, err := s.identity()
	return identity.Tenant, hintFor(err, fault.NoStore, "Name the tenant with --tenant, or a store with --dir; `irin init` makes one.")
}

// hintFor gives err a hint, if it has the code.
func hintFor(err error, code fault.Code, hint string) error {
	if fault.Is(err, code) {
		return fault.Classify(err).WithHint("%s", hint)
	}
	return err
}

func (s *session) identity() (client.Identity, error) {
	if err := s.connect(); err != nil {
		return client.Identity{}, err
	}
	return client.Identify.Do(s.Ctx, s.conn, client.Empty{})
}

// source returns the clock and the source of randomness. They are the real ones, except in a test store.
func (s *session) source() (clockrand.Source, error) {
	options := s.options()
	if options.Now == "" && options.Seed == "" {
		return clockrand.Source{}, nil
	}
	identity, err := s.identity()
	if err != nil && !fault.Is(err, fault.NoStore) {
		return clockrand.Source{}, err
	}
	return options.Source(identity.Test)
}

// remote reports whether the command goes to a server. A flag on the line beats a variable.
func (s *session) remote() bool {
	return backend.ServerFlag.IsSet() || backend.Remote() && !chainFlag.IsSet()
}

// keyPath returns the private key that a flag names, or else the store's own file.
func (s *session) keyPath(named *cmdline.String, own string) (string, error) {
	if named.IsSet() {
		return named.Value(), nil
	}
	dir, err := s.dir()
	return filepath.Join(keyring.Dir(dir), own), err
}

// ownDir returns the store's folder, for a command that works on its files.
func (s *session) ownDir() (string, error) {
	if s.remote() {
		return "", fault.Errorf(fault.Usage, "this works on a store's own files, and not through a server").
			WithHint("Run it on the server's machine, with --dir.")
	}
	return s.dir()
}
