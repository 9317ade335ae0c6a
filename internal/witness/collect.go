// Package witness collects cosignatures on a log's checkpoints, from the witnesses of a policy.
//
// It reaches the log only through operations, so it works on a store and on a server alike, and holds
// no lock while it waits. It trusts no witness: each has a deadline, and its answer a limit.
package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

// DefaultTimeout is how long a witness has to cosign.
const DefaultTimeout = 10 * time.Second

const (
	grace     = 2 * time.Second // how much longer the others have once there is a quorum
	maxRounds = 4               // checkpoints to try, while other collectors overtake this one
)

// A Collector collects cosignatures for one log, from one goroutine at a time.
type Collector struct {
	log     client.Conn
	policy  *verify.Policy
	timeout time.Duration
	remotes []*remote
	awaited []string // the witnesses with no URL, if there is no quorum without them
}

// New returns a collector, or fails if the policy gives it nobody to ask.
func New(log client.Conn, policy *verify.Policy, timeout time.Duration) (*Collector, error) {
	c := &Collector{log: log, policy: policy, timeout: timeout}
	web := &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DisableCompression: true, MaxResponseHeaderBytes: maxAnswer,
			TLSHandshakeTimeout: timeout, IdleConnTimeout: 2 * time.Minute,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	var asked []string
	for i, w := range policy.Witnesses {
		if w.URL == "" {
			c.awaited = append(c.awaited, w.Name)
			continue
		}
		u, err := url.Parse(w.URL)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fault.Errorf(fault.BadPolicy, "the witness %s needs a URL such as https://witness.example", text.Line(w.Name))
		}
		c.remotes, asked = append(c.remotes, &remote{Witness: &policy.Witnesses[i], url: u, http: web}), append(asked, w.Name)
	}
	if policy.Satisfied(asked...) {
		c.awaited = nil
	} else if len(asked) == 0 {
		return nil, fault.Errorf(fault.BadPolicy, "no witness of the policy has a URL, so there is nobody to ask")
	}
	return c, nil
}

// A Result is a checkpoint with the cosignatures that it got. Its JSON is that of `irin chain checkpoint --policy`.
type Result struct {
	client.Checkpoint
	Quorum bool `json:"quorum"`
	// Awaits names the witnesses with no URL, if the others have done their part and the quorum now rests on these.
	Awaits       []string             `json:"awaits,omitempty"`
	Cosignatures []verify.Cosignature `json:"cosignatures"`
	Failures     []Failure            `json:"failures,omitempty"`
	Kept         bool                 `json:"kept"` // in the store
}

// Enough reports whether the witnesses that can be asked have done their part.
func (r *Result) Enough() bool { return r.Quorum || len(r.Awaits) > 0 }

func (r *Result) failed(causes ...Cause) bool {
	return slices.ContainsFunc(r.Failures, func(f Failure) bool { return slices.Contains(causes, f.Cause) })
}

// Collect signs a checkpoint, has it cosigned, and keeps it in the store if that was enough. Without a
// result, the log has failed. With one, the error is [fault.NoQuorum], or says why it was not kept.
func (c *Collector) Collect(ctx context.Context) (*Result, error) {
	r, err := c.round(ctx)
	for n := 1; err == nil && n < maxRounds && !r.Enough() && r.failed(Overtaken); n++ {
		time.Sleep(rand.N(retryPause << n)) //nolint:gosec // It only keeps two collectors out of step.
		r, err = c.round(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case !r.Enough():
		return r, fault.Errorf(fault.NoQuorum, "%v", c.shortfall(r)).WithHint("%s", cmp.Or(r.Advice(), "Try again when more of the witnesses answer."))
	case len(r.Cosignatures) == 0:
		return r, nil
	}
	_, err = client.KeepCosigned.Do(ctx, c.log, client.KeepRequest{Note: r.Note})
	r.Kept = err == nil
	return r, err
}

// round asks every witness at once about a new checkpoint.
func (c *Collector) round(ctx context.Context) (*Result, error) {
	signed, err := client.SignCheckpoint.Do(ctx, c.log, client.Empty{})
	if err != nil {
		return nil, err
	}
	checkpoint, err := verify.ParseCheckpoint([]byte(signed.Note))
	if err != nil {
		return nil, err
	}
	asking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(c.timeout, func() { stop(fmt.Errorf("did not answer within %s", text.Duration(c.timeout.Milliseconds()))) }).Stop()

	cosignatures, failures := make([]verify.Cosignature, len(c.remotes)), make([]error, len(c.remotes))
	finished := make(chan int)
	for i, w := range c.remotes {
		go func() {
			cosignatures[i], failures[i] = w.submit(asking, c.log, checkpoint)
			finished <- i
		}()
	}
	r := &Result{Checkpoint: signed}
	var names []string
	for range c.remotes {
		if s := cosignatures[<-finished]; s.Line != "" {
			names = append(names, s.Witness)
		}
		if c.judge(r, names); r.Enough() && len(names) > 0 {
			defer time.AfterFunc(grace, func() { stop(errSlower) }).Stop()
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.judge(r, names) // even if there was nobody to ask
	r.Note = string(checkpoint.Note)
	for i, s := range cosignatures {
		switch failure, ofWitness := errors.AsType[*Failure](failures[i]); {
		case ofWitness:
			r.Failures = append(r.Failures, *failure)
		case failures[i] != nil:
			return nil, failures[i]
		default:
			r.Cosignatures, r.Note = append(r.Cosignatures, s), r.Note+s.Line
		}
	}
	return r, nil
}

var errSlower = errors.New("had not answered when the others had made a quorum")

// judge says in r what the cosignatures of the named witnesses come to.
func (c *Collector) judge(r *Result, names []string) {
	r.Quorum, r.Awaits = c.policy.Satisfied(names...), nil
	if !r.Quorum && len(names) > 0 && c.policy.Satisfied(slices.Concat(names, c.awaited)...) {
		r.Awaits = c.awaited
	}
}

func (c *Collector) shortfall(r *Result) error {
	checkpoint, err := verify.ParseCheckpoint([]byte(r.Note))
	if err == nil {
		_, err = c.policy.Check(checkpoint)
	}
	return err
}

// Advice says what an operator can do about the failures, if anything.
func (r *Result) Advice() string {
	var advice []string
	if r.failed(Rollback, Fork) {
		advice = append(advice, "If records were lost, that witness will never cosign this log again: "+
			"start the next with `irin chain succeed`. If not, the log key has signed two histories, or the witness lies.")
	}
	if r.failed(UnknownLog) {
		advice = append(advice, fmt.Sprintf("Give the witness's operator the origin %s and the key that `irin key show log --vkey` prints.", text.Line(r.Origin)))
	}
	return strings.Join(advice, " ")
}

// Cosigned reports whether an earlier checkpoint had enough cosignatures, and the time of the oldest of them.
func (c *Collector) Cosigned(checkpoint verify.Checkpoint) (atMS int64, enough bool) {
	var names []string
	for _, w := range c.remotes {
		if s, err := w.Cosignature(checkpoint); err == nil {
			names, atMS = append(names, w.Name), min(cmp.Or(atMS, s.AtMS), s.AtMS)
		}
	}
	var r Result
	c.judge(&r, names)
	return atMS, r.Enough() && len(names) > 0
}
