package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// wideRounds is enough to tell work that grows from work that does not.
const wideRounds = 32

const (
	listLine   = "outbox list --limit 50"
	submitLine = "submit $PROPOSAL"
	drainLine  = "WATCH_WORKER_ENABLED=1 pool --drain --topic rare -- true"
	asHand     = "IRIN_ID=$ID IRIN_HANDLE=$HANDLE "
)

// These work on a store and through a server alike. Left out are init, recover, which audits the
// chain first, and the commands that never open a store.
var commandProbes = probes(
	"status", "propose $PROPOSAL", "sign $PROPOSAL", "verify $SIGNED", "fence check $PROPOSAL", "chain append $SIGNED", submitLine,
	claimLine, "claim $ID", heartbeatLine, ackLine, "outbox ack $ID --operator", "outbox nack $ID --handle $HANDLE --reason busy",
	"outbox cancel $ID", "outbox extend $ID --attempts +1", showLine, "outbox result $OLD", "outbox wait $OLD",
	listLine, listLine+" --status acked", listLine+" --status returned", listLine+" --topic rare",
	runLine, drainLine,
	listLine+" --subject host-3", listLine+" --subject /rare", listLine+" --since 24h", listLine+" --until 2020-01-01",
	"runs list --subject host-3 --since 24h", "runs list --cause exited",
	"runs list --limit 50", "runs show $OLD", "queue list",
	asHand+"hand say working", asHand+"hand attach $PROPOSAL", asHand+"hand remember recall $NEW",
	"doc put plan $PROPOSAL", "doc show plan", "doc log plan --limit 10", "librarian list --limit 10",
	"chain events --after 500 --limit 50", "chain events --id $OLD", "chain checkpoint", "chain prove $OLD",
	"key list", "key show log", "config list", "config set lane.internal 2", "token create --role auditor", "token list",
	"sentinel list", "escalation add $NEW", "escalation list --limit 10", "spend", "disarm",
	asHand+"sh irin hand attach --name a $PROPOSAL; irin runs artifact $ID a; irin hand doc plan",
	"sh irin run --id $ID -- echo hello; irin runs log $ID",
	asHand+"sh irin hand remember recall $NEW; irin librarian approve $(irin librarian list --json --status pending --limit 1 | cut -d, -f1 | cut -d: -f2)",
	"sh irin key generate $NEW; irin key enroll $NEW.pub; irin key revoke $NEW",
	`sh irin token revoke $(irin token create --role auditor --json | cut -d\" -f4)`,
	"sh ssh-keygen -qt ed25519 -N '' -f $NEW; irin arm enroll $NEW.pub; irin arm --rehearse --ssh-key $NEW; irin arm revoke $NEW",
	"WATCH_DISPATCHER_ENABLED=1 WATCH_PRODUCER_ENABLED=1 EXECUTION_MODE=LIVE WATCH_DISPATCHER_GATEWAY_KEY=none "+
		"sh irin config set charge_unit 0; irin sentinel add $NEW -- true; irin escalation add $NEW; irin dispatch --once -- true; irin sentinel remove $NEW",
)

func commandsRow(b *bench) error {
	small, large, err := b.withTrees()
	if err != nil {
		return err
	}
	return b.compare("irin", commandLine(small), commandLine(large), slices.Concat(commandProbes, probes("key rotate")))
}

// withTrees returns stores that have had their first checkpoint, and are dropped with all that the
// probes add to them.
func (b *bench) withTrees() (small, large *site, err error) {
	if small, large, err = b.freshHistories(); err == nil {
		_, err = interleave(1, small.side("chain", "checkpoint"), large.side("chain", "checkpoint"))
	}
	return small, large, err
}

func (b *bench) freshHistories() (small, large *site, err error) {
	if small, err = b.small(); err == nil {
		large, err = b.freshHistory(b.scaled(largeSize))
	}
	return small, large, err
}

// auditsRow is the work that may grow with the chain, in time but not in memory.
func auditsRow(b *bench) error {
	small, large, err := b.freshHistories()
	if err != nil {
		return err
	}
	for _, line := range []string{"chain verify", "chain verify --quick", "report", "outbox list --json", "runs list --json", "chain events --json"} {
		var took [2]time.Duration
		var peak [2]int
		for i, s := range []*site{small, large} {
			if took[i], peak[i], err = s.peakMemory(strings.Fields(line)...); err != nil {
				return fmt.Errorf("%s: %w", line, err)
			}
		}
		b.growth("audits: "+line, elapsed(took[0]), elapsed(took[1]))
		b.growth("audits: "+line+", peak memory", size(peak[0]), size(peak[1]))
	}
	b.notef("audits: the large store has %.0f times the directives of the small", float64(b.scaled(largeSize))/smallSize)
	return nil
}
