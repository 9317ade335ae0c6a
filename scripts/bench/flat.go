package main

import "fmt"

const (
	claimLine     = "claim --json --topic $TOPIC"
	heartbeatLine = "outbox heartbeat $ID --handle $HANDLE"
	ackLine       = "outbox ack $ID --handle $HANDLE --report done"
	showLine      = "outbox show $OLD --json"
)

func flatRow(b *bench) error {
	for _, work := range []struct{ name, line string }{
		{"claim", claimLine}, {"heartbeat", heartbeatLine}, {"ack", ackLine}, {"show", showLine},
	} {
		// Each gets a new small store, which would otherwise not stay small.
		small, large, err := b.smallAndLarge()
		if err != nil {
			return err
		}
		p := probe{line: work.line}
		took, err := race(processRounds, &trial{frontend: commandLine(large), probe: p}, &trial{frontend: commandLine(small), probe: p})
		if err != nil {
			return err
		}
		b.versus(fmt.Sprintf("%s at %s directives", work.name, count(b.scaled(largeSize))),
			elapsed(took[0].mean()), "at "+count(smallSize), elapsed(took[1].mean()), atMost(1.1))
	}
	return nil
}
