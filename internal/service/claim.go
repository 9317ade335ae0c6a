package service

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/access"
	"github.com/irin/irin/internal/rules/meter"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/settings"
)

func init() {
	handleWrite(client.Claim, rowPage, (*Local).claim, (*Local).replayClaim)
	handle(client.CheckBacklog, oneRow, (*Local).checkBacklog)
}

// claim opens a run on each of the next directives, and hands out their handles.
func (l *Local) claim(ctx context.Context, req client.ClaimRequest) (out client.Entries, err error) {
	req.Topic = cmp.Or(req.Topic, directive.DefaultTopic)
	if err := checkClaim(req); err != nil {
		return out, err
	}
	if req.Hand != record.Free {
		l.recordOrphanedOutput()
	}
	var (
		last *store.Tx
		miss error // why the last try found nothing
	)
	update := func(f func(*store.Tx) error) error { return l.update(ctx, f) }
	err = l.store.Await(ctx, clock.Millis(req.WaitMS), update, func(tx *store.Tx) (done bool, err error) {
		last, miss = tx, nil
		out, err = l.claimNow(tx, req)
		if fault.Is(err, fault.NothingToClaim) {
			last, miss = nil, err // a waiter must not keep a round's records in memory
			return false, nil
		}
		return true, err
	})
	if err = cmp.Or(err, miss); err != nil {
		return client.Entries{}, err
	}
	// A caller who has left during the commit, and cannot ask again, will never have the handles.
	if l.once == nil && ctx.Err() != nil {
		return client.Entries{}, errors.Join(context.Cause(ctx), client.ReleaseAll(ctx, l, out.Entries, "the claimer had left"))
	}
	// The last line of a commit has its hash only once it is sealed.
	for _, entry := range out.Entries {
		if claim := last.Added(entry.LastSeq); claim != nil && claim.Kind == (record.Claim{}).Kind() {
			entry.Row.Run.ClaimHash = claim.Hash
		}
	}
	return out, nil
}

// claimNow fails with [fault.NothingToClaim] only if it has added nothing.
func (l *Local) claimNow(tx *store.Tx, req client.ClaimRequest) (out client.Entries, err error) {
	seqs, err := l.choose(tx, req)
	if err != nil {
		return out, err
	}
	for _, seq := range seqs {
		entry, err := l.open(tx, seq, req)
		// A directive that was asked for by its ID may yet come free.
		if fault.Is(err, fault.NotActionable) && req.ID != "" && req.WaitMS > 0 && outbox.Load(tx, seq, tx.Now).Status.Active() {
			return out, fault.Errorf(fault.NothingToClaim, "%v", err)
		}
		if err != nil {
			return out, err
		}
		out.Entries = append(out.Entries, entry)
	}
	return out, nil
}

// replayClaim gives the runs of the first time that are still open, and no new ones.
func (l *Local) replayClaim(tx *store.Tx, _ client.ClaimRequest, made access.Span) (out client.Entries, err error) {
	for seq := made.First; seq < made.End; seq++ {
		claim, err := read[*record.Claim](tx, seq)
		if err != nil {
			return out, err
		}
		entry, err := entryAt(tx, outbox.Find(tx, claim.ID))
		if err != nil {
			return out, err
		}
		if entry.Row.Status == client.Claimed && outbox.Load(tx, outbox.Find(tx, claim.ID), tx.Now).Run.ClaimSeq == seq {
			entry.Row.WorkerProvenance.OpaqueHandle = l.handle(claim.ID, claim.Attempt)
			out.Entries = append(out.Entries, entry)
		}
	}
	if len(out.Entries) == 0 {
		return out, fault.Errorf(fault.InvalidHandle, "this claim was made before, and its runs have ended").WithHint("Claim again.")
	}
	return out, nil
}

func (l *Local) handle(id directive.ID, attempt int64) string {
	if l.keyed {
		key := sig.Derive([]byte(l.bearer), "handles", l.store.Identity().LogID)
		return hex.EncodeToString(sig.Derive(key, id, attempt))
	}
	return hex.EncodeToString(l.newSecret("handle", id, attempt))
}

func checkClaim(req client.ClaimRequest) error {
	if req.Lane != "" {
		if err := fault.CheckOneOf("lane", req.Lane, directive.Lanes()); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkFilter(req.Filter()), checkLimit(req.Limit), checkLease(req.LeaseMS), fault.CheckName("topic", req.Topic),
		outbox.CheckClaim(&record.Claim{Accepted: req.Estimate, Hand: req.Hand, Worker: req.Worker}),
	)
}

func checkFilter(f record.Filter) error {
	if len(f.Within) > client.MaxWithin || len(f.Skip) > client.MaxSkip {
		return fault.Errorf(fault.TooLarge, "a claim may name %d folders to work within, and %d directives to skip", client.MaxWithin, client.MaxSkip)
	}
	for _, dir := range f.Within {
		if !path.IsAbs(dir) {
			return fault.Errorf(fault.OutOfRange, "the folder %+.80q is not an absolute path", dir)
		}
	}
	return nil
}

func (l *Local) choose(tx *store.Tx, req client.ClaimRequest) ([]int64, error) {
	if req.ID != "" {
		it, err := find(tx, client.Target{Scope: req.Scope, ID: req.ID})
		if err != nil {
			return nil, err
		}
		if why := req.Filter().Objection(it.Candidate()); why != "" {
			return nil, fault.Errorf(fault.NotActionable, "directive %s was passed over: %s", it.ID, why).WithHint(passedOverHint)
		}
		return []int64{it.Seq}, nil
	}
	tenant, err := l.tenant(tx, req.Scope)
	if err != nil {
		return nil, err
	}
	next := func(filter record.Filter, limit int) []int64 {
		search := outbox.Search{Tenant: tenant, Topic: req.Topic, Filter: filter}
		if req.Hand == record.Free {
			return outbox.NextForFree(tx, search, limit, tx.Now)
		}
		return outbox.NextForPool(tx, search, poolLanes(req), tx.Now)
	}
	if seqs := l.store.batched.lookAhead(tx, req, next); len(seqs) > 0 {
		return seqs, nil
	}
	miss := fault.Errorf(fault.NothingToClaim, "nothing can be claimed now for the tenant %q in the topic %q", tenant, req.Topic)
	if len(req.Within)+len(req.Skip) > 0 || req.Workspace {
		for _, seq := range next(record.Filter{}, 1) {
			it := outbox.Load(tx, seq, tx.Now)
			miss.Message += fmt.Sprintf("; directive %s was passed over: %s", it.ID, req.Filter().Objection(it.Candidate()))
			miss.Hint = passedOverHint
		}
	}
	return nil, miss
}

const passedOverHint = "That cost it no attempt. A worker in its subject's folder, or one without --workspace and --agent, can run it."

func (l *Local) open(tx *store.Tx, seq int64, req client.ClaimRequest) (client.Entry, error) {
	it := outbox.Load(tx, seq, tx.Now)
	// What a worker is told to do comes from the chain, and is checked again on the way out.
	d, err := l.checkedDirective(tx, seq)
	if err != nil {
		return client.Entry{}, err
	}
	claim := &record.Claim{
		Ref: it.Ref(), Attempt: it.Run.Attempt + 1, Hand: req.Hand, Worker: req.Worker,
		LeaseUntilMS: it.Offer(tx.Now, req.LeaseMS), Accepted: req.Estimate,
	}
	if left := it.Budget - it.Spent(); it.Budget > 0 {
		claim.Accepted = max(0, min(cmp.Or(req.Estimate, left), left))
	}
	handle := l.handle(it.ID, claim.Attempt)
	claim.Handle = chain.Sum([]byte(handle))
	if err := tx.Add(claim); err != nil {
		return client.Entry{}, err
	}
	entry, err := entryOf(tx, seq, d)
	entry.Row.WorkerProvenance.OpaqueHandle = handle
	return entry, err
}

// checkBacklog says whether a pool that has nothing to claim now should wait: for a slot, an earlier
// step, or the delay after a failure. A longer delay, or a stopped queue, is not worth waiting for.
func (l *Local) checkBacklog(_ context.Context, req client.BacklogRequest) (out client.Backlog, err error) {
	if err := checkFilter(req.Filter()); err != nil {
		return out, err
	}
	err = l.store.View(func(tx *store.Tx) error {
		tenant, err := l.tenant(tx, req.Scope)
		if err != nil {
			return err
		}
		search := outbox.Search{Tenant: tenant, Topic: cmp.Or(req.Topic, directive.DefaultTopic), Filter: req.Filter()}
		_, longest := settings.Backoff(tx)
		out.DaySpent = req.DailyCap && meter.DaySpent(tx, tx.Now)
		out.Waiting = slices.ContainsFunc(poolLanes(req.ClaimRequest), func(lane directive.Lane) bool {
			return outbox.HasUpcoming(tx, search, lane, tx.Now, tx.Now+longest.Milliseconds())
		})
		return nil
	})
	return out, err
}

func poolLanes(req client.ClaimRequest) []directive.Lane {
	if req.Lane == "" {
		return directive.Lanes()
	}
	return []directive.Lane{req.Lane}
}
