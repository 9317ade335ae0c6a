package service

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/chaintime"
	"github.com/irin/irin/internal/rules/escalation"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
	"github.com/irin/irin/internal/rules/spend"
)

func init() {
	handle(client.Identify, oneRow, (*Local).identify)
	handle(client.Summarize, oneRow, (*Local).summarize)
	handle(client.ReadEvents, megabytes, (*Local).readEvents)
	handle(client.ListSettings, oneRow, (*Local).listSettings)
	handleWrite(client.SetConfig, oneRow, (*Local).setConfig, replaySetting)
}

// identify says which log this is.
func (l *Local) identify(context.Context, client.Empty) (client.Identity, error) {
	log, err := l.store.Current()
	return l.describeLog(log), err
}

func (l *Local) describeLog(log store.Identity) client.Identity {
	return client.Identity{LogID: log.LogID, Origin: log.Origin, Tenant: cmp.Or(l.ownTenant(), log.Tenant), Test: log.Test}
}

// summarize returns the state of the store at a glance.
func (l *Local) summarize(_ context.Context, req client.Scope) (out client.Summary, err error) {
	err = l.store.View(func(tx *store.Tx) error {
		out.Identity, out.Predecessor, out.Closed = l.describeLog(l.store.Identity()), describePredecessor(tx), chaintime.Load(tx).Stopped
		tip := tx.Tip()
		out.Records, out.Head, out.LogKeyID = tip.Records, tip.Hash, sig.KeyID(tip.Key)
		out.CanaryTenant, out.Lanes = settings.Get(tx, settings.CanaryTenant), describeLanes(tx)
		out.Today = describeToday(tx)
		if out.Tenant, err = l.tenant(tx, req); err != nil {
			return err
		}
		out.Directives, out.Inbox = client.Counts{}, countInbox(tx, req.Tenant)
		outbox.Count(tx, out.Tenant, tx.Now, &out.Directives)
		out.Pending = 0
		for range escalation.Pending(tx, req.Tenant) {
			if out.Pending++; out.Pending == client.MaxPage {
				break
			}
		}
		return nil
	})
	return out, err
}

// Totals returns how many records the chain has, and how many directives all tenants have. It holds
// the lock for a page of tenants at a time, so each directive counts once but not all at one moment.
func (l *Local) Totals(context.Context) (records int64, counts client.Counts, err error) {
	for after := ""; ; {
		var tenants []string
		before := counts
		err = l.store.View(func(tx *store.Tx) error {
			records, counts, tenants = tx.Tip().Records, before, outbox.TenantsAfter(tx, after, client.MaxPage)
			for _, tenant := range tenants {
				outbox.Count(tx, tenant, tx.Now, &counts)
			}
			return nil
		})
		if err != nil || len(tenants) < client.MaxPage {
			return records, counts, err
		}
		after = tenants[len(tenants)-1]
	}
}

func describeLanes(tx *store.Tx) (lanes []client.Lane) {
	for _, lane := range directive.Lanes() {
		lanes = append(lanes, client.Lane{Name: lane, Slots: settings.Slots(tx, lane), Taken: len(outbox.Slots(tx, lane, tx.Now))})
	}
	return lanes
}

// One answer holds the lock for at most so many lines and bytes.
const (
	maxEvents     = 2000
	maxEventBytes = 2 << 20
)

// readEvents returns lines of the chain, each checked against its hash, without reading those before.
func (l *Local) readEvents(ctx context.Context, req client.EventsRequest) (out client.Events, err error) {
	if req.From < 0 || req.Limit < 0 {
		return out, fault.Errorf(fault.OutOfRange, "a seq and a limit cannot be negative")
	}
	limit := min(cmp.Or(req.Limit, maxEvents), maxEvents)
	err = l.store.Await(ctx, clock.Millis(req.WaitMS), l.store.View, func(tx *store.Tx) (bool, error) {
		req.LogID = cmp.Or(req.LogID, settings.LogID(tx)) // It may be succeeded during the wait.
		req, err := resume(tx, req)
		if err != nil {
			return true, err
		}
		out = client.Events{LogID: settings.LogID(tx), Next: req.From, Records: tx.Tip().Records}
		seqs := countFrom(req.From, tx.Tip().Records)
		if req.ID != "" {
			it, err := find(tx, client.Target{Scope: req.Scope, ID: req.ID})
			if err != nil {
				return true, err
			}
			seqs = outbox.Records(tx, it.Seq, req.From)
		}
		size := 0
		for seq := range seqs {
			line := tx.Line(seq)
			out.Lines, out.Next, size = append(out.Lines, line), seq+1, size+len(line)
			out.Tokens = noteToken(tx, out.Tokens, line)
			if len(out.Lines) == limit || size >= maxEventBytes {
				break
			}
		}
		return len(out.Lines) > 0, nil
	})
	return out, err
}

// noteToken adds the token that made a line to those that made the others.
func noteToken(tx *store.Tx, tokens []client.Author, line []byte) []client.Author {
	r, _ := chain.ParseFrame(line) // it was parsed when it was indexed
	if id, ok := record.TokenIn(r.By); ok && !slices.ContainsFunc(tokens, func(t client.Author) bool { return t.Token == id }) {
		return append(tokens, access.Resolve(tx, r.By))
	}
	return tokens
}

func countFrom(from, to int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for n := from; n < to; n++ {
			if !yield(n) {
				return
			}
		}
	}
}

// listSettings returns every setting.
func (l *Local) listSettings(context.Context, client.Empty) (out client.List[client.Setting], err error) {
	err = l.store.View(func(tx *store.Tx) error {
		out.Items = nil
		for _, s := range settings.All() {
			out.Items = append(out.Items, describeSetting(tx, s))
		}
		return nil
	})
	return out, err
}

func describeSetting(tx *store.Tx, s settings.Setting) client.Setting {
	return client.Setting{Key: s.Key, Value: settings.Get(tx, s.Key), Default: s.Default, About: s.About, SetBy: authorAt(tx, settings.ChangedAt(tx, s.Key))}
}

// setConfig changes a setting, and writes nothing if it has that value.
func (l *Local) setConfig(ctx context.Context, req client.SetRequest) (out client.Setting, err error) {
	config := &record.Config{Key: req.Key, Value: req.Value}
	if err := settings.CheckConfig(config); err != nil {
		return out, err
	}
	setting, _ := settings.Find(req.Key)
	err = l.update(ctx, func(tx *store.Tx) (err error) {
		before := spend.Load(tx)
		if settings.Get(tx, req.Key) != cmp.Or(req.Value, setting.Default) {
			err = tx.Add(config)
		}
		out = describeSetting(tx, setting)
		out.Disarmed = before.Armed(tx.Now) && spend.Load(tx).Arm != before.Arm
		return err
	})
	return out, err
}

func replaySetting(_ *Local, tx *store.Tx, req client.SetRequest, _ access.Span) (client.Setting, error) {
	setting, _ := settings.Find(req.Key)
	return describeSetting(tx, setting), nil
}
