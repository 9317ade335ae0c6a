// Package model_test holds a real store to a plain model of the outbox, under random operations
// and clock moves. A failure prints the shortest history found, and the -rapid.seed that repeats it.
package model_test

import (
	"cmp"
	"slices"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

const (
	second = int64(1000)
	minute = 60 * second
	ok     = fault.Code("")
)

// The model is a list that is searched from end to end. It calls nothing in the product.
type model struct {
	now   int64
	began int64
	jobs  []*job
}

// An ask is all that tells one order from another.
type ask struct {
	Name, Topic                      string
	Dismiss                          bool
	Priority, Attempts, Ceiling, TTL int64
}

type job struct {
	ask
	status                                        client.Status // never expired: see [model.view]
	maxAttempts, ceiling, used, expires, notUntil int64
	ackedAt                                       int64
	latest                                        int64 // the latest time of a record since its expiry was set
	report                                        string
	byOperator                                    bool
	runs                                          []run
}

type run struct {
	handle                         string
	opened, renewed, until, closed int64
	cause                          record.Cause
	lapsed, begun                  bool
}

func (j *job) run() *run { return &j.runs[len(j.runs)-1] }

// charge counts the open run's time up to a moment. A clock that went back refunds nothing.
func (j *job) charge(to int64) {
	j.used += max(0, to-j.run().renewed)
	j.run().renewed = to
}

func (j *job) lease(now, length int64) { j.run().until = now + min(length, j.ceiling-j.used) }

func (j *job) spent() bool { return int64(len(j.runs)) >= j.maxAttempts || j.used >= j.ceiling }

// end closes the open run, if there is one, and puts the job back.
func (j *job) end(at int64, cause record.Cause) {
	if j.status != client.Claimed {
		return
	}
	j.charge(at)
	j.run().closed, j.run().cause, j.status = at, cause, client.Staged
	if j.spent() {
		j.status = client.Returned
	}
}

func (j *job) lapse(now int64) {
	if j.status != client.Claimed || now < j.run().until && j.run().renewed <= now+minute {
		return
	}
	j.end(j.run().until, record.Silence)
	if j.run().lapsed = true; j.used >= j.ceiling {
		j.run().cause = record.Ceiling
	}
}

// write is what any writer does first, even one that is then refused: it makes lapses final.
func (m *model) write() {
	for _, j := range m.jobs {
		j.lapse(m.now)
	}
}

// view returns a job as a reader sees it now, which changes nothing.
func (m *model) view(j *job) *job {
	seen := *j
	seen.runs = slices.Clone(j.runs)
	if seen.lapse(m.now); seen.status == client.Staged && max(m.now, j.latest) >= seen.expires {
		seen.status = client.Expired
	}
	return &seen
}

func (m *model) is(j *job, statuses ...client.Status) bool {
	return slices.Contains(statuses, m.view(j).status)
}

// append stages all the asks or none.
func (m *model) append(asks []ask, requireNew bool) fault.Code {
	jobs := slices.Clone(m.jobs)
	for _, a := range asks {
		if i := slices.IndexFunc(jobs, func(j *job) bool { return j.Name == a.Name }); i >= 0 {
			if requireNew || jobs[i].ask != a {
				return fault.Conflict
			}
			continue
		}
		if m.now < m.began-1445*minute {
			return fault.BadEnvelope
		}
		j := &job{ask: a, status: client.Staged, maxAttempts: a.Attempts, ceiling: a.Ceiling, expires: m.now + a.TTL}
		if a.Dismiss {
			j.status = client.Dismissed
		}
		jobs = append(jobs, j)
	}
	m.jobs = jobs
	return ok
}

func (m *model) ready(j *job) bool { return m.is(j, client.Staged) && m.now >= j.notUntil }

func (m *model) inTurn(topic string, limit int) []*job {
	next := slices.DeleteFunc(slices.Clone(m.jobs), func(j *job) bool { return j.Topic != topic || !m.ready(j) })
	slices.SortStableFunc(next, func(a, b *job) int { return cmp.Compare(b.Priority, a.Priority) })
	return next[:min(limit, len(next))]
}

func (m *model) claim(j *job, length int64, handle string) {
	j.status, j.notUntil = client.Claimed, 0
	j.runs = append(j.runs, run{handle: handle, opened: m.now, renewed: m.now})
	j.lease(m.now, length)
}

// asHolder acts if the handle is the live one. One whose run ended for the cause is a repeat.
func (m *model) asHolder(j *job, handle string, cause record.Cause, act func()) fault.Code {
	switch {
	case cause != "" && slices.ContainsFunc(j.runs, func(r run) bool { return r.handle == handle && r.cause == cause }):
		return ok
	case !m.is(j, client.Staged, client.Claimed):
		return fault.NotActionable
	case j.status != client.Claimed || j.run().handle != handle:
		return fault.InvalidHandle
	}
	act()
	return ok
}

func (m *model) heartbeat(j *job, handle string, length int64) fault.Code {
	return m.asHolder(j, handle, "", func() {
		j.charge(m.now)
		j.lease(m.now, length)
		j.run().begun = true
	})
}

func (m *model) release(j *job, handle string) fault.Code {
	code := m.asHolder(j, handle, "", func() {})
	if code != ok || j.run().begun {
		return cmp.Or(code, fault.NotActionable)
	}
	j.charge(m.now)
	j.status, j.runs = client.Staged, j.runs[:len(j.runs)-1]
	return ok
}

func (m *model) ack(j *job, handle, report string) fault.Code {
	code := m.asHolder(j, handle, record.Delivered, func() {
		j.end(m.now, record.Delivered)
		j.status, j.ackedAt, j.report = client.Acked, m.now, report
	})
	if code == ok && j.report != report {
		return fault.NotActionable
	}
	return code
}

func (m *model) nack(j *job, handle string, delay int64) fault.Code {
	return m.asHolder(j, handle, record.Nacked, func() {
		if j.end(m.now, record.Nacked); delay > 0 {
			j.notUntil = m.now + delay
		}
	})
}

func (m *model) operatorAck(j *job, report string) fault.Code {
	if m.is(j, client.Staged, client.Claimed, client.Returned) {
		j.end(m.now, record.OperatorAcked)
		j.status, j.ackedAt, j.report, j.byOperator = client.Acked, m.now, report, true
	}
	if j.report != report {
		return fault.NotActionable
	}
	return m.reached(j, client.Acked)
}

func (m *model) cancel(j *job) fault.Code {
	if !m.is(j, client.Acked, client.Dismissed) {
		j.end(m.now, record.Cancelled)
		j.status = client.Cancelled
	}
	return m.reached(j, client.Cancelled)
}

func (m *model) reached(j *job, status client.Status) fault.Code {
	if !m.is(j, status) {
		return fault.NotActionable
	}
	return ok
}

// usedNow includes the open run.
func (m *model) usedNow(j *job) int64 {
	seen := m.view(j)
	seen.end(m.now, "")
	return seen.used
}

func (m *model) extend(j *job, by record.Extension) fault.Code {
	next := *j
	next.maxAttempts += by.Attempts
	next.ceiling += by.CeilingMS
	if by.TTLMS > 0 {
		next.expires, next.latest = max(j.expires, m.now)+by.TTLMS, 0
	}
	switch {
	case m.is(j, client.Acked, client.Dismissed, client.Cancelled):
		return fault.NotActionable
	case next.ceiling-m.usedNow(j) > 30*minute || next.maxAttempts-int64(len(j.runs)) > 50:
		return fault.OutOfRange
	case j.status != client.Claimed && (next.spent() || max(m.now, next.latest) >= next.expires):
		return fault.NotActionable
	case j.status == client.Returned:
		next.status, next.notUntil = client.Staged, 0
	case j.status == client.Claimed:
		next.run().begun = true
	}
	*j = next
	return ok
}
