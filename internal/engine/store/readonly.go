package store

import (
	"errors"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/fault"
)

// ErrReadOnly is the cause when an update meets a store that this process may only read.
var ErrReadOnly = errors.New("this command writes, and the store can only be read")

// openLog takes the lock: that of a reader, if the store cannot be written.
func (r *round) openLog() (err error) {
	if r.log, err = chain.Open(r.Dir); durable.Denied(err) {
		r.readOnly = err
		r.log, err = chain.OpenReadOnly(r.Dir)
	}
	return err
}

// refuseWrites answers the jobs that a read-only store cannot run, and returns the others.
func (r *round) refuseWrites(jobs []*job) []*job {
	if r.readOnly == nil {
		return jobs
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		if j.writes {
			j.err = readOnlyError{fault.Errorf(fault.IO, "%v: %v", ErrReadOnly, r.readOnly).
				WithHint("Run it as the store's owner, on a file system that can be written.")}
		}
		return j.writes
	})
}

type readOnlyError struct{ shown *fault.Error }

func (e readOnlyError) Error() string   { return e.shown.Message }
func (e readOnlyError) Unwrap() []error { return []error{e.shown, ErrReadOnly} }
