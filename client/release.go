package client

import (
	"context"
	"errors"
)

// Hold names the run that a claim's answer opened.
func (r *Row) Hold() Hold {
	return Hold{Target: Target{ID: r.ID.String()}, Handle: r.WorkerProvenance.OpaqueHandle}
}

// ReleaseAll takes back claims that could not be handed on, even if ctx has ended.
func ReleaseAll(ctx context.Context, conn Conn, claimed []Entry, reason string) (err error) {
	for _, entry := range claimed {
		_, failure := Release.Do(context.WithoutCancel(ctx), conn, ReleaseRequest{Hold: entry.Row.Hold(), Reason: reason})
		err = errors.Join(err, failure)
	}
	return err
}
