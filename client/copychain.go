package client

import (
	"context"
	"io"

	"github.com/irin/irin/chain"
)

// CopyChain writes the chain to w, as far as it now goes, and tells progress how many records are done.
// Trust the copy no more than any other file until package verify has audited it. It ends with the
// first line that is out of place, for the audit to name.
func CopyChain(ctx context.Context, conn Conn, w io.Writer, progress func(done, total int64)) (size int64, _ error) {
	var req EventsRequest
	var prev chain.Hash
	for end := int64(1); req.From < end; progress(req.From, end) { // the first answer says where the end is
		events, err := ReadEvents.Do(ctx, conn, req)
		if err != nil || len(events.Lines) == 0 {
			return size, err
		}
		if req.From == 0 {
			end, req.LogID = events.Records, events.LogID
		}
		for _, line := range events.Lines[:max(0, min(int64(len(events.Lines)), end-req.From))] {
			n, err := w.Write(append(line, '\n'))
			if size += int64(n); err != nil {
				return size, err
			}
			if r, err := chain.ParseFrame(line); err != nil || r.Seq != req.From || r.Prev != prev {
				end = req.From
				break
			}
			req.From, prev = req.From+1, chain.Sum(line)
		}
	}
	return size, nil
}
