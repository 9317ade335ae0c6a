package model_test

import (
	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
)

// facts are what a row and the model must agree on.
type facts struct {
	Name, Report               string
	Status                     client.Status
	Provenance                 guard.Provenance
	Attempts, Expires, AckedAt int64
	Run                        runFacts
}

type runFacts struct {
	Opened, Until, Closed int64
	Cause                 record.Cause
	Outcome               string
}

var outcomes = map[record.Cause]string{
	record.Delivered: "done", record.Nacked: "failed",
	record.Silence: "stopped", record.Ceiling: "stopped", record.Cancelled: "stopped", record.OperatorAcked: "stopped",
}

func (r run) facts() runFacts {
	return runFacts{r.opened, r.until, r.closed, r.cause, outcomes[r.cause]}
}

func (m *model) facts(j *job) facts {
	j = m.view(j)
	f := facts{j.Name, j.report, j.status, guard.Unavailable, int64(len(j.runs)), j.expires, j.ackedAt, runFacts{}}
	if len(j.runs) > 0 {
		if f.Run = j.run().facts(); !j.run().lapsed && !j.byOperator {
			f.Provenance = guard.OpaqueHandleOnly
		}
	}
	return f
}

func factsOfRun(r client.Run) runFacts {
	return runFacts{r.OpenedAtMS, r.LeaseUntilMS, orZero(r.ClosedAtMS), orZero(r.EndCause), orZero(r.Outcome)}
}

func factsOf(r client.Row) facts {
	return facts{
		r.InResponseTo, orZero(r.Account).Report, r.Status, r.WorkerProvenance.Status,
		r.Attempts, r.ExpiresAtMS, orZero(r.AckedAtMS), factsOfRun(orZero(r.Run)),
	}
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		return *p
	}
	return value
}
