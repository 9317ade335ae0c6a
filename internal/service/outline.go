package service

import (
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// Outline returns as much of a directive's row as a count needs, without its run. It reads nothing from the chain.
func Outline(tx *store.Tx, it *outbox.Item) client.Row {
	return client.Row{Status: it.Status, WorkerProvenance: client.Provenance{Status: it.Provenance()}, Attention: attentionOf(tx, it)}
}

// OutlineRun is [Outline] for a run. It reads the output of one that may have had a gateway.
func OutlineRun(tx *store.Tx, run *outbox.Run) (client.Run, error) {
	out := client.Run{Attempt: run.Attempt, Hand: run.Hand, EndCause: orNull(run.Cause)}
	if run.GrantSeq == 0 || run.OutputSeq == 0 {
		return out, nil
	}
	output, err := read[*record.Output](tx, run.OutputSeq)
	if err == nil {
		out.Net = output.Net
	}
	return out, err
}
