package main

import (
	"bufio"
	"io"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/fault"
)

// remote reports whether the command goes to a server. A flag on the line beats a variable.
func (s *session) remote() bool {
	return s.Given("server") || s.Remote() && !s.Given("chain")
}

func (s *session) dial() (*client.Client, error) {
	if err := s.Exclusive("server", "chain"); err != nil {
		return nil, err
	}
	return s.Dial()
}

// ownDir returns the store's folder, for a command that works on its files.
func (s *session) ownDir() (string, error) {
	if s.remote() {
		return "", fault.Errorf(fault.Usage, "this works on a store's own files, and not through a server").
			WithHint("Run it on the server's machine, with --dir.")
	}
	return s.dir()
}

// fetchChain copies the server's chain, as far as it now goes, into a nameless file. It is believed
// no more than any other file. The copy ends with the first line that is out of place, for the audit to name.
func (s *session) fetchChain() (*io.SectionReader, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	file, err := durable.Nameless()
	if err != nil {
		return nil, err
	}
	out, size, meter := bufio.NewWriter(file), int64(0), progress("fetching the chain")
	var req client.EventsRequest
	var prev chain.Hash
	end := int64(1) // until the first answer says how many records there are
	for req.From < end {
		events, err := client.ReadEvents.Do(s.Ctx, s.ops, req)
		if err != nil {
			return nil, err
		}
		if req.From == 0 {
			end = events.Records
		}
		if len(events.Lines) == 0 {
			break
		}
		for _, line := range events.Lines[:max(0, min(int64(len(events.Lines)), end-req.From))] {
			n, err := out.Write(append(line, '\n'))
			if err != nil {
				return nil, err
			}
			size += int64(n)
			if r, err := chain.ParseFrame(line); err != nil || r.Seq != req.From || r.Prev != prev {
				end = req.From
				break
			}
			req.From, prev = req.From+1, chain.Sum(line)
		}
		meter(req.From, end)
	}
	s.fetched = io.NewSectionReader(file, 0, size)
	return s.fetched, out.Flush()
}
