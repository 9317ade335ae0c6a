package main

import (
	"strings"

	"github.com/irin/irin/client"
)

// backupRow copies a store in which a tenth of the directives have a file of evidence, and then a hundred more of those.
func backupRow(b *bench) error {
	return b.tenfold("directives", largeSize/10, func(n int, note func(string, cost)) error {
		s, err := b.freshHistory(n - n/10)
		if err != nil {
			return err
		}
		if err := s.deliverWithFiles(n / 10); err != nil {
			return err
		}
		local, served, stop, err := s.doors()
		if err != nil {
			return err
		}
		defer stop()
		served.env = append(served.env, "IRIN_KEY="+s.store.KeyPath("log.pub"))
		folder := b.scratchName()
		for _, step := range []struct {
			name string
			news int
		}{{"the first backup", 0}, {"a refresh with 100 more", 100}, {"a refresh with nothing new", 0}} {
			if err := s.deliverWithFiles(step.news); err != nil {
				return err
			}
			for _, d := range []door{local, served} {
				c, err := d.cost(b.scratch, "irin", "backup", folder+d.name)
				if err != nil {
					return err
				}
				note(step.name+", "+d.name, c)
			}
		}
		c, err := local.cost(b.scratch, "sh", "-ec", `cp -a "$IRIN_DIR" "$0"; sync -f "$0"`, folder)
		note("cp -a and sync", c)
		return err
	})
}

// deliverWithFiles adds directives whose reports are too long for the chain.
func (s *site) deliverWithFiles(n int) error {
	topic := unique()
	if _, err := s.stage(n, inTopic(topic, 0)); err != nil {
		return err
	}
	return share(workers, n, func(int) error {
		holds, err := claim(s.ctx, s.ops, "", topic, 1)
		if err != nil {
			return err
		}
		account, err := client.Hand{Conn: s.ops, Hold: holds[0]}.Account(s.ctx, strings.NewReader(strings.Repeat(unique()+"\n", 1500)))
		if err == nil {
			_, err = client.Ack.Do(s.ctx, s.ops, client.AckRequest{Hold: holds[0], Account: account})
		}
		return err
	})
}
