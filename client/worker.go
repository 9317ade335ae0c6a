package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"runtime/debug"
	"strings"
	"time"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

// claimWait is short because a shutdown waits for a claim's answer. To abandon the request instead
// could leave a claim that nobody knows the handle of, which costs the directive an attempt.
const claimWait = 2 * time.Second

// A Worker claims directives one at a time, and calls its Handler for each. Conn, Signers and Handler
// are required. To work on several at once, call Run from several goroutines.
type Worker struct {
	Conn Conn
	// Signers are the only keys whose directives are run, since a server is not trusted to say what to run.
	Signers []ed25519.PublicKey
	// Handler does one job, and returns its report, which is acked. An error or a panic is nacked.
	// Its context ends when the run does, or at a shutdown; [context.Cause] then says which.
	Handler func(ctx context.Context, job *Job) (report []byte, err error)

	// Topic is the topic to claim from. The default is [directive.DefaultTopic].
	Topic string
	// Name is recorded as the worker of each run. The default is "unnamed".
	Name string
	// Lease is 1 to 300 seconds, and 30 by default. A run outlasts a shorter outage of the server;
	// after a crash of the worker, the directive waits this long for another.
	Lease time.Duration
	// RetryDelay is how long a directive waits after a nack. By default it is claimed again at once.
	RetryDelay time.Duration
	// Key, if set, signs each account. It must be enrolled as a worker key.
	Key ed25519.PrivateKey
	// Drain makes Run return when there is nothing to claim. By default it waits for more.
	Drain bool
	// OnError is called for each failure that does not stop the worker. The default logs it.
	OnError func(error)
}

// A Job is a claimed directive whose signature has been checked. Its [Hand] reports progress and
// spending, and attaches artifacts.
type Job struct {
	Hand
	Order directive.Envelope // what was signed
	Entry Entry              // the answer to the claim, with the attempt and the limits
}

// Run works until ctx ends or the topic is drained, and then returns nil. When ctx ends it waits for
// the handler, and still delivers a report that the handler returns.
//
// It returns an error when going on would only use up attempts: for a claim that is refused, a
// directive that fails [Row.Verify], or a finished report that could not be delivered.
func (w *Worker) Run(ctx context.Context) error {
	if w.Conn == nil || w.Handler == nil || len(w.Signers) == 0 {
		return fault.Errorf(Usage, "a worker needs a Conn, a Handler, and the Signers whose directives it may run")
	}
	req := ClaimRequest{
		Topic: w.Topic, Worker: cmp.Or(w.Name, "unnamed"), Hand: FreeHand, Limit: 1,
		LeaseMS: cmp.Or(w.Lease, 30*time.Second).Milliseconds(),
	}
	if !w.Drain {
		req.WaitMS = claimWait.Milliseconds()
	}
	for ctx.Err() == nil {
		window, done := RetryWindow(ctx, RetryPatience)
		entry, err := ClaimOne(window, w.Conn, req)
		done()
		switch {
		case err == nil:
			if err := w.work(ctx, entry, req); err != nil {
				return fmt.Errorf("directive %s: %w", entry.Row.ID, err)
			}
		case ctx.Err() != nil, fault.Is(err, NothingToClaim) && w.Drain:
			return nil
		case Temporary(err) && !w.Drain, fault.Is(err, InvalidHandle): // The second is a claim whose answer came too late.
			w.warn(err)
			clock.Pause(ctx, 2*retryPause)
		case !fault.Is(err, NothingToClaim):
			return err
		}
	}
	return nil
}

// work takes one claim to its ack, nack or release.
func (w *Worker) work(ctx context.Context, entry Entry, req ClaimRequest) error {
	order, err := entry.Row.Verify(w.Signers, req)
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ReleaseAll(ctx, w.Conn, []Entry{entry}, "the worker was stopping, or did not trust the directive"))
	}
	job := &Job{Hand: Hand{Conn: w.Conn, Hold: entry.Row.Hold()}, Order: order, Entry: entry}
	// The lease is renewed through a shutdown, until the result is recorded.
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	run := NewLease(job.Hand, entry, clock.Millis(req.LeaseMS)).Keep(renewing)

	report, failure := w.handle(ctx, run, job)
	if failure == nil {
		if failure = w.deliver(ctx, job, report); failure == nil || Temporary(failure) {
			return failure
		}
		if !runIsOver(failure) && !fault.Is(failure, GateRefused) {
			return errors.Join(failure, w.nack(ctx, job, "its account was refused: "+failure.Error()))
		}
	} else if run.Err() == nil {
		failure = errors.Join(failure, w.nack(ctx, job, "its handler failed: "+failure.Error()))
	}
	w.warn(fmt.Errorf("directive %s: %w", order.ID, failure))
	return nil
}

// handle calls the handler with a context that has the values of ctx, and ends with either ctx or run.
func (w *Worker) handle(ctx, run context.Context, job *Job) (report []byte, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(run, func() { cancel(context.Cause(run)) })()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return w.Handler(ctx, job)
}

func (w *Worker) deliver(ctx context.Context, job *Job, report []byte) error {
	window, done := RetryWindow(ctx, RetryPatience)
	defer done()
	_, err := Retry(window, func(ctx context.Context) (_ Changed, err error) {
		req := AckRequest{Hold: job.Hold}
		if req.Account, err = job.Account(ctx, bytes.NewReader(report)); err != nil {
			return Changed{}, err
		}
		if w.Key != nil { // A signed account must itself name the artifacts that were attached.
			run, err := ShowRun.Do(ctx, w.Conn, RunRequest{Target: job.Target, Handle: job.Handle, Attempt: job.Entry.Row.Attempts})
			req.Account = req.Account.With(run.Artifacts)
			if err = cmp.Or(err, req.Sign(&job.Entry.Row, w.Key)); err != nil {
				return Changed{}, err
			}
		}
		return Ack.Do(ctx, w.Conn, req)
	})
	return err
}

// nack tries for as long as a lease lasts. After that the lapse gives the work back.
func (w *Worker) nack(ctx context.Context, job *Job, reason string) error {
	window, done := RetryWindow(ctx, clock.Millis(job.Entry.Row.Run.LeaseUntilMS-job.Entry.NowMS))
	defer done()
	req := NackRequest{Hold: job.Hold, Reason: text.Clip(strings.ToValidUTF8(reason, "?"), record.MaxReason/4), DelayMS: w.RetryDelay.Milliseconds()}
	_, err := Retry(window, func(ctx context.Context) (Changed, error) { return Nack.Do(ctx, w.Conn, req) })
	return err
}

func (w *Worker) warn(err error) {
	if w.OnError == nil {
		log.Print("irin worker: ", text.Line(err.Error()))
		return
	}
	w.OnError(err)
}
