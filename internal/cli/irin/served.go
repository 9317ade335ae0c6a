package irin

import (
	"context"
	"io"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/engine/standing"
	"github.com/irin/irin/internal/fault"
)

// served is a server as a standing auditor's source.
type served struct {
	ctx   context.Context
	conn  client.Conn
	files standing.Files // has the predecessors that were named

	log     chain.Hash // as Current found it
	records int64
}

var errSucceeded = fault.Errorf(fault.Unavailable, "the log was closed while it was being read").WithHint("Try again.")

// Current implements [standing.Source].
func (v *served) Current() (*standing.Log, error) {
	first, err := client.ReadEvents.Do(v.ctx, v.conn, client.EventsRequest{Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(first.Lines) == 0 {
		return nil, fault.Errorf(fault.BadChain, "the server's chain is empty")
	}
	v.log, v.records = first.LogID, first.Records
	log := standing.NewLog(first.Lines[0], func(seq, _ int64) io.Reader {
		return &pages{next: func() (page []byte, err error) {
			if seq >= first.Records {
				return nil, nil
			}
			events, err := client.ReadEvents.Do(v.ctx, v.conn, client.EventsRequest{From: seq, LogID: first.LogID, Limit: int(first.Records - seq)})
			if fault.Is(err, fault.Conflict) || err == nil && events.LogID != first.LogID {
				return nil, errSucceeded
			}
			for _, line := range events.Lines {
				page, seq = append(append(page, line...), '\n'), seq+1
			}
			return page, err
		}}
	})
	return log, v.files.BeginWithPredecessors(log)
}

// Closed implements [standing.Source].
func (v *served) Closed(id chain.Hash) (*standing.Log, error) {
	if log, err := v.files.Closed(id); log != nil || err != nil {
		return log, err
	}
	if _, err := client.ReadClosed.Do(v.ctx, v.conn, client.ClosedRequest{LogID: id}); fault.Is(err, fault.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return standing.NewLog(nil, func(_, offset int64) io.Reader {
		return &pages{next: func() ([]byte, error) {
			part, err := client.ReadClosed.Do(v.ctx, v.conn, client.ClosedRequest{LogID: id, Offset: offset})
			offset += int64(len(part.Data))
			return part.Data, err
		}}
	}), nil
}

// Wait implements [standing.Source]. What is wrong with the server is for the next round to find.
func (v *served) Wait(ctx context.Context) {
	req := client.EventsRequest{From: v.records, LogID: v.log, Limit: 1, WaitMS: longPoll.Milliseconds()}
	if events, _ := client.ReadEvents.Do(ctx, v.conn, req); len(events.Lines) == 0 {
		clock.Pause(ctx, time.Second)
	}
}

// pages reads what next returns, until that is empty.
type pages struct {
	next func() ([]byte, error)
	rest []byte
}

func (p *pages) Read(buffer []byte) (n int, err error) {
	if len(p.rest) == 0 {
		if p.rest, err = p.next(); err != nil {
			return 0, err
		}
		if len(p.rest) == 0 {
			return 0, io.EOF
		}
	}
	n = copy(buffer, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}
