package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// Shapes are test stores whose clock stands still, so that a kept one does not age.
const (
	shapeClock = "2027-01-02T09:00:00Z"
	afterDelay = "2027-01-02T11:00:00Z"
	afterTTL   = "2027-01-04T09:00:00Z"
)

// A shape is an unusual store, in two sizes.
type shape struct {
	name, about  string
	kept         string // the name of another shape, if it has that one's stores
	small, large int
	fill         func(s *site, n int) error
	clock        string // when it is measured, if later than it was made
	padding      int    // of the probes' directives
	probes       []string
}

const largeProposal = 60_000

var shapes = []shape{
	{name: "staged", about: "a million staged directives", small: smallSize, large: largeSize, fill: staging(ordinary)},
	{name: "expired", about: "a million that expired at once", small: smallSize, large: largeSize, kept: "staged", fill: staging(ordinary), clock: afterTTL},
	{name: "mixed", about: "a million, of which every other one has expired", small: smallSize, large: largeSize, fill: staging(func(i int) order {
		return order{ttl: directive.DefaultTTL << (i % 2 * 2)}
	}), clock: afterTTL},
	{name: "delayed", about: "a million given back with a delay", small: smallSize, large: largeSize, fill: delay},
	{name: "due", about: "a million whose delays ended at once", small: smallSize, large: largeSize, kept: "delayed", fill: delay, clock: afterDelay},
	{name: "tenants", about: "10,000 tenants", small: 10, large: 10_000, fill: staging(func(i int) order {
		return order{tenant: fmt.Sprint("tenant-", i)}
	})},
	{name: "queues", about: "10,000 queues", small: 10, large: 10_000, fill: staging(func(i int) order {
		return order{queue: fmt.Sprint("queue-", i)}
	}), probes: []string{"queue list --limit 10", "queue show queue-0", "run -- true"}},
	{name: "proposals", about: "10,000 proposals of 60 KB", small: 50, large: 10_000, fill: staging(func(int) order {
		return order{padding: largeProposal}
	}), padding: largeProposal},
	{name: "long-run", about: "a run with 100,000 heartbeats", small: 10, large: 100_000, fill: beat,
		probes: []string{"outbox heartbeat $OLD --handle $HELD", "IRIN_ID=$OLD IRIN_HANDLE=$HELD hand say $NEW", showLine, "runs show $OLD", "chain events --id $OLD --limit 10", "chain prove $OLD"}},
}

// Every shape gets these. The plain claim has to find its directive behind the shape's own.
var shapeProbes = []string{
	"status", submitLine, "claim --json", heartbeatLine, ackLine, runLine, drainLine,
	listLine, listLine + " --status staged", listLine + " --status expired", listLine + " --status returned",
}

func shapeRows() (rows []row) {
	for _, sh := range shapes {
		rows = append(rows, row{sh.name, sh.about, sh.measure})
	}
	return rows
}

func (sh shape) measure(b *bench) error {
	small, err := sh.open(b, sh.small)
	if err != nil {
		return err
	}
	large, err := sh.open(b, max(sh.small, b.scaled(sh.large)))
	if err != nil {
		return err
	}
	// Nothing has touched the stores since the clock moved, so each of these pays for all that it needs.
	for _, line := range []string{"submit --job first --subject first", "claim", listLine, "status", "chain checkpoint"} {
		took, err := interleave(1, small.side(strings.Fields(line)...), large.side(strings.Fields(line)...))
		if err != nil {
			return err
		}
		b.growth(sh.name+", the first: "+line, elapsed(took[0][0]), elapsed(took[1][0]))
	}
	all := probes(slices.Concat(shapeProbes, sh.probes)...)
	for i := range all {
		all[i].padding = sh.padding
	}
	// These are for the probes that name no topic.
	for _, s := range []*site{small, large} {
		if _, err := s.stage(wideRounds, inTopic("", sh.padding)); err != nil {
			return err
		}
	}
	return b.compare(sh.name, commandLine(small), commandLine(large), all)
}

func (sh shape) open(b *bench, n int) (*site, error) {
	kept, err := b.keepStore(fmt.Sprint(cmp.Or(sh.kept, sh.name), "-", n), shapeClock, func(s *site) error { return sh.fill(s, n) })
	if err != nil {
		return nil, err
	}
	s, err := kept.throwaway()
	if err != nil {
		return nil, err
	}
	return b.open(s.dir, cmp.Or(sh.clock, shapeClock))
}

func staging(spec func(i int) order) func(*site, int) error {
	return func(s *site, n int) error {
		_, err := s.stage(n, spec)
		return err
	}
}

func delay(s *site, n int) error {
	if _, err := s.stage(n, func(int) order { return order{} }); err != nil {
		return err
	}
	for n > 0 {
		holds, err := claim(s.ctx, s.ops, "", "", client.MaxPage)
		if err != nil {
			return err
		}
		n -= len(holds)
		err = share(len(holds), len(holds), func(i int) error {
			_, err := client.Nack.Do(s.ctx, s.ops, client.NackRequest{Hold: holds[i], Reason: "busy", DelayMS: time.Hour.Milliseconds()})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *site) heldFile() string { return filepath.Join(s.dir, "held") }

func beat(s *site, n int) error {
	if _, err := s.stage(1, ordinary); err != nil {
		return err
	}
	holds, err := claim(s.ctx, s.ops, "", "", 1)
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.heldFile(), []byte(holds[0].Handle), 0o600); err != nil {
		return err
	}
	// The operation would not record so many for one run, but a chain may hold them.
	return share(workers, n, func(int) error {
		return s.store.Update(func(tx *store.Tx) error {
			it := outbox.Matching(tx, "", holds[0].ID, tx.Tip().Records, tx.Now)[0]
			return tx.Add(&record.Heartbeat{Ref: it.Ref(), LeaseUntilMS: it.Run.Lease.Until})
		})
	})
}
