package main

import (
	"context"
	"crypto/ed25519"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
)

// A site is a store, reached through the binary for what is timed and in this process for setup.
type site struct {
	*bench
	dir    string
	clock  string // IRIN_NOW, for a test store
	store  *store.Store
	ops    client.Conn
	signer ed25519.PrivateKey
}

func (b *bench) create(dir, clock string) (*site, error) {
	if _, err := store.Create(dir, store.Plan{Tenant: tenants[0], Test: clock != ""}, store.Options{Now: clock}); err != nil {
		return nil, err
	}
	return b.open(dir, clock)
}

func (b *bench) open(dir, clock string) (s *site, err error) {
	s = &site{bench: b, dir: dir, clock: clock}
	if s.store, err = store.Open(dir, store.Options{Now: clock}); err != nil {
		return nil, err
	}
	s.ops = service.New(s.store)
	s.signer, err = keyfile.ReadPrivate(filepath.Join(keyring.Dir(dir), "signer.pem"))
	return s, err
}

func (s *site) chainFile() string { return filepath.Join(s.dir, chain.ChainFile) }

func (s *site) program(name string, args ...string) *exec.Cmd {
	cmd := s.command(name, args...)
	cmd.Env = append(cmd.Env, "IRIN_DIR="+s.dir, "IRIN_NOW="+s.clock)
	cmd.Dir = s.scratch
	return cmd
}

func (s *site) irin(args ...string) *exec.Cmd { return s.program("irin", args...) }

// side returns the side that runs one irin command.
func (s *site) side(args ...string) side {
	return func() (time.Duration, error) { return execute(s.irin(args...)) }
}

// peakMemory times an irin command, and returns its peak resident size too. GNU time has to start
// it, because the kernel counts a child's peak from that of the process that forked it.
func (s *site) peakMemory(args ...string) (took time.Duration, peak int, err error) {
	if err := need("time"); err != nil {
		return 0, 0, err
	}
	file := s.scratchName()
	took, err = execute(s.program("time", append([]string{"-f", "Peak: %M kB", "-o", file, "irin"}, args...)...))
	return took, fieldBytes(file, "Peak"), err
}

// warm has the index rebuilt now if it must be, as after a change of its format.
func (s *site) warm() error {
	_, err := execute(s.irin("status"))
	return err
}

// copyTo copies the store with its times, by which irin knows that the index still fits the chain.
func (s *site) copyTo(dir string) (*site, error) {
	if _, err := execute(s.command("cp", "-a", s.dir, dir)); err != nil {
		return nil, err
	}
	copied, err := s.open(dir, s.clock)
	if err != nil {
		return nil, err
	}
	return copied, copied.warm()
}

// throwaway returns a copy that lasts for this row.
func (s *site) throwaway() (*site, error) { return s.copyTo(s.scratchName()) }

// stage appends n directives, and returns their IDs.
func (s *site) stage(n int, spec func(i int) order) (ids []string, err error) {
	const batch = 2000 // of the largest proposals, this many are within a batch's limit
	for first := 0; first < n; first += batch {
		signed, err := s.signAll(first, min(first+batch, n), spec)
		if err != nil {
			return nil, err
		}
		appended, err := client.Append.Do(s.ctx, s.ops, appendRequest(signed...))
		if err != nil {
			return nil, err
		}
		for _, row := range appended.Rows {
			ids = append(ids, row.ID.String())
		}
	}
	return ids, nil
}

// retire cancels what a row leaves open, so that no later row pays for leases that lapse.
func (s *site) retire(ids []string) {
	_ = share(workers, len(ids), func(i int) error {
		// One that is finished already refuses, which is as good.
		_, _ = client.Cancel.Do(context.WithoutCancel(s.ctx), s.ops, client.CancelRequest{Target: client.Target{ID: ids[i]}})
		return nil
	})
}

// claim opens runs as a free hand.
func claim(ctx context.Context, worker client.Conn, tenant, topic string, limit int) ([]client.Hold, error) {
	claimed, err := client.Claim.DoMinimal(ctx, worker, claimRequest(tenant, topic, limit))
	holds := make([]client.Hold, len(claimed.Entries))
	for i, entry := range claimed.Entries {
		holds[i] = client.Hold{Target: client.Target{ID: entry.Row.ID.String()}, Handle: entry.Row.WorkerProvenance.OpaqueHandle}
	}
	return holds, err
}

// cycle appends a directive, then claims and acks the next of its tenant.
func cycle(ctx context.Context, producer client.Conn, worker client.Conn, tenant string, signed []byte) error {
	if _, err := client.Append.DoMinimal(ctx, producer, appendRequest(signed)); err != nil {
		return err
	}
	holds, err := claim(ctx, worker, tenant, "", 1)
	if err != nil {
		return err
	}
	_, err = client.Ack.DoMinimal(ctx, worker, ackRequest(holds[0]))
	return err
}

func claimRequest(tenant, topic string, limit int) client.ClaimRequest {
	return client.ClaimRequest{Scope: client.Scope{Tenant: tenant}, Topic: topic, Limit: limit, LeaseMS: 300_000, Worker: "bench", Hand: record.Free}
}

func ackRequest(hold client.Hold) client.AckRequest {
	return client.AckRequest{Hold: hold, Account: record.Account{Report: "/var/log holds 41 GB."}}
}

func appendRequest(signed ...[]byte) client.AppendRequest {
	req := client.AppendRequest{Items: make([]client.Input, len(signed))}
	for i, data := range signed {
		req.Items[i].Directive = data
	}
	return req
}
