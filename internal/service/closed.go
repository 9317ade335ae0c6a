package service

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

func init() { handle(client.ReadClosed, megabytes, (*Local).readClosed) }

// readClosed returns a part of an archived chain, which never changes and so needs no lock.
func (l *Local) readClosed(_ context.Context, req client.ClosedRequest) (out client.ClosedPart, err error) {
	if req.Offset < 0 {
		return out, fault.Errorf(fault.OutOfRange, "an offset cannot be negative")
	}
	if l.store.ChainOnly() {
		return out, store.ErrChainOnly
	}
	dir := store.Locate(l.store.Dir, req.LogID)
	if dir == l.store.Dir {
		return out, fault.Errorf(fault.NotFound, "the store's archive does not have the log %s", req.LogID).
			WithHint("Ask the store's owner for its chain.")
	}
	file, err := os.Open(filepath.Join(dir, chain.ChainFile))
	if err != nil {
		return out, err
	}
	defer file.Close()
	out.Data, err = io.ReadAll(io.NewSectionReader(file, req.Offset, logPage))
	return out, err
}
