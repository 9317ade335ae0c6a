package postgres_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

const (
	clients = 16
	leaseMS = 300_000
)

// A crowd is clients that append, claim and deliver as fast as they can, and note every answer.
// They reach the servers through a balancer, so a repeat may go to another than the first try did.
type crowd struct {
	*testing.T
	forge *testkit.Forge
	began time.Time
	acks  atomic.Int64

	mu      sync.Mutex
	ids     []string
	history []porcupine.Operation
}

// note runs one request, which fills in its step, and adds that to the history.
func (c *crowd) note(s step, request func(*step) error) step {
	called := time.Since(c.began)
	if err := request(&s); err != nil {
		s.refusal = fault.Classify(err).Code
		assert.Contains(c, []fault.Code{fault.NotFound, fault.NotActionable, fault.InvalidHandle, fault.NothingToClaim}, s.refusal, "%s: %v", s.verb, err)
	}
	returned := time.Since(c.began)
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.id != "" {
		c.history = append(c.history, porcupine.Operation{Input: s, Call: int64(called), Return: int64(returned)})
	}
	return s
}

// recent returns a directive that other clients are likely to be at.
func (c *crowd) recent() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ids[max(0, len(c.ids)-1-rand.IntN(clients))]
}

func (c *crowd) append(service client.Conn, name string) {
	d := c.forge.Directive(name)
	c.mu.Lock()
	c.ids = append(c.ids, d.Order.ID.String())
	c.mu.Unlock()
	c.note(step{verb: "append", id: d.Order.ID.String()}, func(*step) error {
		signed, err := json.Marshal(directive.Signed{Envelope: d.Envelope, Signature: d.Signature})
		if err == nil {
			_, err = client.Append.Do(c.Context(), service, client.AppendRequest{Items: []client.Input{{Directive: signed}}, RequireNew: true})
		}
		return err
	})
}

func (c *crowd) show(service client.Conn, id string) step {
	return c.note(step{verb: "show", id: id}, func(s *step) error {
		entry, err := client.Show.Do(c.Context(), service, client.ShowRequest{Target: client.Target{ID: id}})
		s.status, s.attempts = entry.Row.Status, entry.Row.Attempts
		return err
	})
}

// work claims a directive, or with no ID the next one, and delivers it or gives it back.
func (c *crowd) work(service client.Conn, id string) {
	ctx := c.Context()
	claimed := c.note(step{verb: "claim", id: id}, func(s *step) error {
		got, err := client.Claim.Do(ctx, service, client.ClaimRequest{ID: id, Limit: 1, LeaseMS: leaseMS, Worker: "crowd", Hand: record.Free})
		for _, entry := range got.Entries {
			s.id, s.handle, s.attempts = entry.Row.ID.String(), entry.Row.WorkerProvenance.OpaqueHandle, entry.Row.Attempts
		}
		return err
	})
	if claimed.refusal != "" {
		return
	}
	hold := client.Hold{Target: client.Target{ID: claimed.id}, Handle: claimed.handle}
	act := func(verb string, request func() (client.Changed, error)) step {
		return c.note(step{verb: verb, id: hold.ID, handle: hold.Handle}, func(*step) error { _, err := request(); return err })
	}
	if claimed.attempts < 3 && rand.IntN(5) == 0 {
		act("nack", func() (client.Changed, error) {
			return client.Nack.Do(ctx, service, client.NackRequest{Hold: hold, Reason: "not now"})
		})
	}
	// After a nack these come from a worker that no longer holds it.
	act("heartbeat", func() (client.Changed, error) {
		return client.Heartbeat.Do(ctx, service, client.HeartbeatRequest{Hold: hold, LeaseMS: leaseMS})
	})
	if act("ack", func() (client.Changed, error) { return client.Ack.Do(ctx, service, client.AckRequest{Hold: hold}) }).refusal == "" {
		c.acks.Add(1)
	}
}

func (c *crowd) run(until context.Context, service client.Conn, name int) {
	for n := 0; until.Err() == nil; n++ {
		c.append(service, fmt.Sprintf("%d-%d", name, n))
		c.work(service, c.recent())
		c.show(service, c.recent())
		c.work(service, "")
	}
}

// progress waits for so many more deliveries.
func (c *crowd) progress(acks int64) {
	c.Helper()
	goal := c.acks.Load() + acks
	testkit.Await(c, "deliveries", func() bool { return c.acks.Load() >= goal })
}

func TestHistoryIsLinearizableThroughFaults(t *testing.T) {
	t.Parallel()
	pg := testkit.StartPostgres(t)
	s := newSite(t, pg)
	// With this default, a crash would lose whatever commits the servers did not force to disk.
	s.exec(`ALTER DATABASE ` + s.database + ` SET synchronous_commit = off`)
	c := &crowd{T: t, forge: testkit.NewForge(t, s.home.Dir), began: time.Now()}
	s.moveIn()
	wire := newProxy(t, pg.Address)
	url := pg.URL(wire.address, s.database)
	nodes := make([]*node, 3)
	for i, sh := range []*testkit.Shell{s.home, s.copyOf(s.home, "keys"), s.copyOf(s.home, "keys")} {
		sh.Bin = testkit.CheckedBin(t)
		nodes[i] = s.serve(sh, url)
	}
	balancer := newProxy(t, nodes[0].address, nodes[1].address, nodes[2].address)

	var working sync.WaitGroup
	t.Cleanup(working.Wait) // by then their requests are cancelled, so a failure does not wait for them
	until, finish := context.WithCancel(t.Context())
	defer finish()
	for name := range clients {
		service, err := client.New("http://"+balancer.address, s.token, "")
		require.NoError(t, err)
		service.Patience = time.Minute
		working.Go(func() { c.run(until, service, name) })
	}
	const calm, between = 100, 25
	began := time.Now()
	c.progress(calm)
	t.Logf("%.0f deliveries a second before the faults", calm/time.Since(began).Seconds())

	for _, at := range []cut{afterCommit, beforeCommit, afterCommit} {
		wire.arm(at)
		testkit.Await(t, "the cut", wire.sprung)
		c.progress(between)
	}
	for i := range 2 {
		balancer.retarget(nodes[1-i].address, nodes[2].address)
		nodes[i].kill()
		c.progress(between)
		nodes[i] = s.serve(nodes[i].local, url)
		balancer.retarget(nodes[0].address, nodes[1].address, nodes[2].address)
	}
	wire.retarget()
	pg.Crash()
	pg.Start()
	wire.retarget(pg.Address)
	c.progress(2 * between)
	finish()
	working.Wait()

	// The last word on every directive is part of the history, so that a late loss shows too.
	var acked int64
	services := []client.Conn{nodes[0].client(), nodes[1].client(), nodes[2].client()}
	for i, id := range c.ids {
		if c.show(services[i%len(services)], id).status == client.Acked {
			acked++
		}
	}
	assert.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(outbox, c.history, time.Minute))
	assert.Equal(t, c.acks.Load(), acked)
	assert.EqualValues(t, acked, strings.Count(s.sharedChain(), `"kind":"ack"`))
	s.agree(nodes...)
	for _, n := range nodes {
		n.stop()
	}
	t.Logf("%d operations on %d directives", len(c.history), len(c.ids))
}
