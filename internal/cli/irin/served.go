package irin

import (
	"bytes"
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
}

// firstPart is enough for any genesis record.
const firstPart = 4 << 10

// open returns a log as far as the server now has it. The zero ID means the current one.
func (v *served) open(id chain.Hash) (*standing.Log, error) {
	first, err := client.ReadChain.Do(v.ctx, v.conn, client.ChainRequest{LogID: id, Limit: firstPart})
	if err != nil {
		return nil, err
	}
	genesis, _, _ := bytes.Cut(first.Data, []byte("\n"))
	return standing.NewLog(genesis, func(offset int64) io.Reader {
		return io.LimitReader(&pages{next: func() ([]byte, error) {
			part, err := client.ReadChain.Do(v.ctx, v.conn, client.ChainRequest{LogID: first.LogID, Offset: offset, Limit: client.MaxChainPart})
			offset += int64(len(part.Data))
			return part.Data, err
		}}, first.Size-offset)
	}), nil
}

// Current implements [standing.Source].
func (v *served) Current() (*standing.Log, error) {
	log, err := v.open(chain.Hash{})
	if err != nil {
		return nil, err
	}
	return log, v.files.BeginWithPredecessors(log)
}

// Closed implements [standing.Source].
func (v *served) Closed(id chain.Hash) (*standing.Log, error) {
	log, err := v.files.Closed(id)
	if log == nil && err == nil {
		log, err = v.open(id)
	}
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	return log, err
}

// Wait implements [standing.Source]. What is wrong with the server is for the next round to find.
func (v *served) Wait(ctx context.Context, last *standing.Result) {
	req := client.EventsRequest{From: last.Records, LogID: last.LogID, Limit: 1, WaitMS: longPoll.Milliseconds()}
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
