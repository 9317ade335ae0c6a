package ops

import (
	"context"
	"math/bits"
	"time"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/rules/lines"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/store"
)

// A Room is the memory that a server has set aside for one request's answer.
type Room interface {
	// Leave gives it up, and Enter waits to have it again.
	Leave()
	Enter(context.Context) error
}

// In returns the operations for a request that has a room, which it leaves while it waits for a change.
func (l *Local) In(room Room) *Local {
	caller := *l
	caller.store.room = room
	return &caller
}

func (g guarded) Await(
	ctx context.Context, wait time.Duration, do func(func(*store.Tx) error) error, try func(*store.Tx) (done bool, err error),
) error {
	if g.room == nil || wait <= 0 {
		return g.Store.Await(ctx, wait, do, try)
	}
	var done bool
	return g.Store.Await(ctx, wait, func(f func(*store.Tx) error) error {
		if err := g.room.Enter(ctx); err != nil {
			return err
		}
		err := do(f)
		if !done {
			g.room.Leave()
		}
		return err
	}, func(tx *store.Tx) (_ bool, err error) {
		done, err = try(tx)
		return done, err
	})
}

// The most that a token's holder is given of the answers that no page's limit bounds.
const (
	maxServedShelf   = 4 << 20
	maxServedReceipt = 12 << 20
	// MaxServedHistory is for the accounts of the directives that an append repeats, besides twice its own size.
	MaxServedHistory = 8 << 20
)

func tooLargeToServe(what string, limit int) error {
	return api.Errorf(api.TooLarge, "%s is over the %d MiB that a server gives", what, limit>>20).
		WithHint("Run the command on the store's own files.")
}

func (l *Local) checkReceiptSize(tx *store.Tx, it *outbox.Item) error {
	if l.store.token == nil {
		return nil
	}
	// Each record has its proof, and may follow a heartbeat that has another.
	const hashAsJSON, heartbeatLine = 47, 400
	size, proof := int64(0), hashAsJSON*int64(bits.Len64(uint64(tx.Tip().Records)))
	err := tx.WalkBack(it.Last, func(seq int64, _ record.Body) bool {
		size += lines.Find(tx, seq).Length + heartbeatLine + 2*proof
		return size <= maxServedReceipt
	})
	if err == nil && size > maxServedReceipt {
		return tooLargeToServe("the receipt", maxServedReceipt)
	}
	return err
}

// historySize returns about how many bytes a row holds besides its directive.
func historySize(row *api.Row) (size int) {
	const perArtifact = record.MaxName + 64
	if account := row.Account; account != nil {
		size += len(account.Report) + len(account.Artifacts)*perArtifact
	}
	if run := row.Run; run != nil {
		size += 2*len(run.Reason) + len(run.Artifacts)*perArtifact
		if run.Gate != nil {
			size += len(run.Gate.Command) + len(run.Gate.Output)
		}
	}
	return size
}
