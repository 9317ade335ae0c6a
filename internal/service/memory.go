package service

import (
	"context"
	"math/bits"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/lineindex"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// A Budget is a part of a server's memory. Each has its own queue, so that cheap requests never wait
// behind costly ones.
type Budget int

// The budgets for answers.
const (
	Ordinary Budget = iota // a few rows
	Renewals               // to the requests that keep a lease
	Gated                  // those that may wait for the gate's command
	Bulk                   // any that is large
)

// A Cost is the most memory that an operation's answer may take.
type Cost struct {
	Budget Budget
	Base   int64
	// Each is for every item that the request asks for, up to MaxItems of them.
	Each     int64
	MaxItems int
}

// Size returns the cost of the answer to one request.
func (c Cost) Size(request client.Traits) int64 {
	return c.Base + c.Each*int64(min(max(request.Items, 0), c.MaxItems))
}

const (
	maxRow = 192 << 10 // with the largest directive, account, run and verdict
	// MaxAnswer is the most that any answer may take.
	MaxAnswer = 40 << 20
)

var (
	oneRow    = Cost{Base: maxRow}
	renewal   = Cost{Budget: Renewals, Base: maxRow}
	rowPage   = Cost{Base: maxRow, Each: maxRow, MaxItems: client.MaxPage}
	namePage  = Cost{Base: maxRow, Each: 1 << 10, MaxItems: client.MaxPage}
	megabytes = Cost{Base: 8 << 20}
	largest   = Cost{Base: MaxAnswer}
)

// Memory is a server's account of one request's memory.
type Memory interface {
	// Admit waits for the memory of an answer, and cuts the request's own wait short if need be.
	Admit(context.Context, Cost, client.Traits) error
	// Release gives that memory up, and Acquire waits to have it again.
	Release()
	Acquire(context.Context) error
}

// WithMemory returns the operations for a request whose memory is counted.
func (l *Local) WithMemory(memory Memory) *Local {
	caller := *l
	caller.store.memory = memory
	return &caller
}

// Await holds no memory while it waits for a change.
func (g callerStore) Await(
	ctx context.Context, wait time.Duration, do func(func(*store.Tx) error) error, try func(*store.Tx) (done bool, err error),
) error {
	if g.memory == nil || wait <= 0 {
		return g.Store.Await(ctx, wait, do, try)
	}
	var done bool
	return g.Store.Await(ctx, wait, func(f func(*store.Tx) error) error {
		if err := g.memory.Acquire(ctx); err != nil {
			return err
		}
		err := do(f)
		if !done {
			g.memory.Release()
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
	// maxServedHistory is for the accounts of the directives that an append repeats, besides twice its own size.
	maxServedHistory = 8 << 20
)

func tooLargeToServe(what string, limit int) error {
	return fault.Errorf(fault.TooLarge, "%s is over the %d MiB that a server gives", what, limit>>20).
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
		size += lineindex.Find(tx, seq).Length + heartbeatLine + 2*proof
		return size <= maxServedReceipt
	})
	if err == nil && size > maxServedReceipt {
		return tooLargeToServe("the receipt", maxServedReceipt)
	}
	return err
}

// historySize returns about how many bytes a row holds besides its directive.
func historySize(row *client.Row) (size int) {
	const perArtifact = record.MaxName + 64
	if account := row.Account; account != nil {
		size += len(account.Report) + len(account.Artifacts)*perArtifact
	}
	if run := row.Run; run != nil {
		size += 2*len(run.Reason) + len(run.Artifacts)*perArtifact
		for _, verdict := range []*record.Verdict{run.Gate, run.Check} {
			if verdict != nil {
				size += len(verdict.Command) + len(verdict.Output)
			}
		}
		if run.Grant != nil {
			size += record.MaxGrant + 2*record.MaxRefusals*record.MaxRefusalText
		}
	}
	return size
}
