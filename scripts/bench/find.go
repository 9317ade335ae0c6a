package main

import (
	"fmt"
	"strings"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/service"
)

// findRow asks the inbox and the lists of a store in which one tenant has all the directives, and each has left a message.
func findRow(b *bench) error {
	return b.tenfold("messages", largeSize, func(n int, note func(string, cost)) error {
		kept, err := b.keepStore(fmt.Sprint("messages-", n), "", func(s *site) error { return s.leaveMessages(n) })
		if err != nil {
			return err
		}
		s, err := kept.throwaway()
		if err != nil {
			return err
		}
		local, served, stop, err := s.doors()
		if err != nil {
			return err
		}
		defer stop()
		for _, d := range []door{local, served} {
			for _, line := range []string{
				"inbox", "inbox --json", listLine + " --search disk", listLine + " --search absent", "runs list --search absent",
			} {
				c, err := d.cost(b.scratch, strings.Fields("irin "+line)...)
				if err != nil {
					return err
				}
				note(line+", "+d.name, c)
			}
		}
		return nil
	})
}

// leaveMessages adds n directives whose hands each notify once, and deliver.
func (s *site) leaveMessages(n int) error {
	server, err := store.Open(s.dir, store.Options{LongLived: true})
	if err != nil {
		return err
	}
	s.ops = service.New(server)
	if _, err := s.stage(n, func(int) order { return order{notifies: true} }); err != nil {
		return err
	}
	return share(8*workers, n, func(int) error {
		holds, err := claim(s.ctx, s.ops, "", "", 1)
		if err != nil {
			return err
		}
		speech := client.Speech{Message: &client.Message{Verb: fence.Notify, Text: "The old logs can go."}}
		if _, err := client.Speak.DoMinimal(s.ctx, s.ops, client.SpeakRequest{Hold: holds[0], Speech: speech}); err != nil {
			return err
		}
		_, err = client.Ack.DoMinimal(s.ctx, s.ops, ackRequest(holds[0]))
		return err
	})
}
