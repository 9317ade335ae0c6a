package irin

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/clockrand"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/service"
)

// A session is a call of a command, with the store that its global flags point to.
type session struct {
	*cmdline.Call
	ops    client.Conn    // nil until it is connected
	store  *store.Store   // behind ops, if it is local
	client *client.Client // or if it is not

	fetched *io.SectionReader // the server's chain
}

// alone makes a command that opens a store only if it finds that it needs one.
func alone(run func(*session) error) func(*cmdline.Call) error {
	return func(call *cmdline.Call) error {
		if err := backend.CheckTenant(); err != nil {
			return err
		}
		return run(&session{Call: call})
	}
}

// connected makes a command that works on the store.
func connected(run func(*session) error) func(*cmdline.Call) error {
	return alone(func(s *session) error {
		if err := s.connect(); err != nil {
			return err
		}
		return run(s)
	})
}

func (s *session) connect() (err error) {
	switch {
	case s.ops != nil:
		return nil
	case s.remote():
		if s.client, err = s.dial(); err == nil {
			s.ops = s.client
		}
		return err
	case chainFlag.IsSet():
		s.store, err = s.openChain(chainFlag.Value())
	default:
		var dir string
		if dir, err = s.dir(); err == nil {
			s.store, err = store.Open(dir, s.options())
		}
	}
	if err == nil {
		s.ops = service.New(s.store)
	}
	return err
}

// dir returns the store's folder, for a command that cannot do with less.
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
	return identity.Tenant, orInstead(err, "the tenant with --tenant")
}

// orInstead adds to the lack of a store what else would do.
func orInstead(err error, what string) error {
	if fault.Is(err, fault.NoStore) {
		return fault.Classify(err).WithHint("Name %s, or a store with --dir; `irin init` makes one.", what)
	}
	return err
}

func (s *session) identity() (client.Identity, error) {
	if err := s.connect(); err != nil {
		return client.Identity{}, err
	}
	return client.Identify.Do(s.Ctx, s.ops, client.Empty{})
}

// world returns the clock and the source of chance: the store's if there is one to be had.
func (s *session) world() (clockrand.Source, error) {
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

func (s *session) dial() (*client.Client, error) {
	if err := s.Exclusive(backend.ServerFlag, chainFlag); err != nil {
		return nil, err
	}
	return backend.Dial()
}

// ownDir returns the store's folder, for a command that works on its files.
func (s *session) ownDir() (string, error) {
	if s.remote() {
		return "", fault.Errorf(fault.Usage, "this works on a store's own files, and not through a server").
			WithHint("Run it on the server's machine, with --dir.")
	}
	return s.dir()
}

// fetchChain copies the server's chain, as far as it now goes, into a nameless file. It is believed
// no more than any other file. The copy ends with the first line that is out of place, for the audit to name.
func (s *session) fetchChain() (*io.SectionReader, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	file, err := durable.Nameless()
	if err != nil {
		return nil, err
	}
	out, size, meter := bufio.NewWriter(file), int64(0), progress("fetching the chain")
	var req client.EventsRequest
	var prev chain.Hash
	end := int64(1) // until the first answer says how many records there are
	for req.From < end {
		events, err := client.ReadEvents.Do(s.Ctx, s.ops, req)
		if err != nil {
			return nil, err
		}
		if req.From == 0 {
			end = events.Records
		}
		if len(events.Lines) == 0 {
			break
		}
		for _, line := range events.Lines[:max(0, min(int64(len(events.Lines)), end-req.From))] {
			n, err := out.Write(append(line, '\n'))
			if err != nil {
				return nil, err
			}
			size += int64(n)
			if r, err := chain.ParseFrame(line); err != nil || r.Seq != req.From || r.Prev != prev {
				end = req.From
				break
			}
			req.From, prev = req.From+1, chain.Sum(line)
		}
		meter(req.From, end)
	}
	s.fetched = io.NewSectionReader(file, 0, size)
	return s.fetched, out.Flush()
}
