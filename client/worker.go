package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/sshagent"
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
	// A report may have 256 MiB.
	Handler func(ctx context.Context, job *Job) (report []byte, err error)

	// Topic is the topic to claim from. The default is [directive.DefaultTopic].
	Topic string
	// Name is recorded as the worker of each run. The default is "unnamed".
	Name string
	// Lease is 1 to 300 seconds, and 30 by default. A run outlasts a shorter outage of the server;
	// after a crash of the worker, the directive waits this long for another.
	Lease time.Duration
	// RetryDelay is how long a directive waits after its handler has failed. By default it is claimed again at once.
	RetryDelay time.Duration
	// Key, if set, signs each account. It must be enrolled as a worker key.
	Key ed25519.PrivateKey
	// ExternalKey takes the place of Key, for an Ed25519 key that is kept elsewhere, as one from
	// [ReadSigningKey] may be. While its ssh-agent cannot sign, nothing is claimed.
	ExternalKey crypto.Signer
	// Drain makes Run return when nothing can be claimed now, even if some directives are waiting out
	// a delay. By default it waits for more.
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
// the handler, and still delivers a report that the handler returns. If the handler returns an error
// instead, the directive can be claimed again at once. Its work had begun, so that attempt counts.
//
// It returns an error when going on would only use up attempts: for a claim that is refused, a
// directive that fails [Row.Verify], or a report that was not delivered through no fault of its own.
func (w *Worker) Run(ctx context.Context) error {
	if w.Conn == nil || w.Handler == nil || len(w.Signers) == 0 {
		return fault.Errorf(Usage, "a worker needs a Conn, a Handler, and the Signers whose directives it may run")
	}
	req := ClaimRequest{
		Topic: w.Topic, Worker: cmp.Or(w.Name, record.Unnamed), Hand: FreeHand, Limit: 1,
		LeaseMS: cmp.Or(w.Lease, 30*time.Second).Milliseconds(),
	}
	if !w.Drain {
		req.WaitMS = claimWait.Milliseconds()
	}
	loop := &workLoop{Worker: w, req: req}
	for ctx.Err() == nil || loop.next != nil { // At a shutdown, work releases the next.
		entry, err := loop.claim(ctx)
		switch {
		case err == nil:
			if err := loop.work(ctx, entry); err != nil {
				return fmt.Errorf("directive %s: %w", entry.Row.ID, err)
			}
		case ctx.Err() != nil, fault.Is(err, NothingToClaim) && w.Drain:
			return nil //nolint:nilerr // The end of ctx is how a worker is told to stop.
		case Temporary(err) && !w.Drain, fault.Is(err, InvalidHandle): // The second is a claim whose answer came too late.
			w.warn(err)
			clock.Pause(ctx, 2*retryPause)
		case !fault.Is(err, NothingToClaim):
			return err
		}
	}
	return nil
}

// A workLoop is one call of [Worker.Run].
type workLoop struct {
	*Worker
	req      ClaimRequest
	next     *Entry // claimed together with the last ack
	ackAlone bool   // the server has refused to take an ack in a batch
}

func (w *workLoop) claim(ctx context.Context) (Entry, error) {
	if next := w.next; next != nil {
		w.next = nil
		return *next, nil
	}
	if err := sshagent.Check(w.key()); err != nil {
		return Entry{}, err
	}
	window, done := RetryWindow(ctx, RetryPatience)
	defer done()
	return ClaimOne(window, w.Conn, w.req)
}

// key returns what signs the accounts, or nil.
func (w *Worker) key() crypto.Signer {
	if w.ExternalKey == nil && w.Key != nil {
		return w.Key
	}
	return w.ExternalKey
}

// work takes one claim to its ack, nack or release.
func (w *workLoop) work(ctx context.Context, entry Entry) error {
	order, err := entry.Row.Verify(w.Signers, w.req)
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ReleaseAll(ctx, w.Conn, []Entry{entry}, "the worker was stopping, or did not trust the directive"))
	}
	job := &Job{Hand: Hand{Conn: w.Conn, Hold: entry.Row.Hold()}, Order: order, Entry: entry}
	// The lease is renewed through a shutdown, until the result is recorded.
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	run := NewLease(job.Hand, entry, clock.Millis(w.req.LeaseMS)).Keep(renewing)

	report, failure := w.handle(ctx, run, job)
	switch {
	case failure == nil:
		if failure = w.deliver(ctx, job, report); failure == nil || Temporary(failure) {
			return failure
		}
		if runIsOver(failure) || fault.Is(failure, GateRefused) {
			break
		}
		ownFault := fault.Is(failure, TooLarge) || fault.Is(failure, DisallowedVerb) || fault.Is(failure, OutOfRange)
		if failure = errors.Join(failure, nack(ctx, job, "its account was refused: "+failure.Error(), w.RetryDelay)); !ownFault {
			return failure
		}
	case run.Err() != nil:
		failure = fmt.Errorf("%w (its handler returned: %w)", context.Cause(run), failure)
	case ctx.Err() != nil:
		failure = errors.Join(failure, nack(ctx, job, "its worker was shut down: "+failure.Error(), 0))
	default:
		failure = errors.Join(failure, nack(ctx, job, "its handler failed: "+failure.Error(), w.RetryDelay))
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

func (w *workLoop) deliver(ctx context.Context, job *Job, report []byte) error {
	goOn := ctx.Err() == nil // It is asked once, since a repeat must be the same request.
	window, done := RetryWindow(ctx, RetryPatience)
	defer done()
	_, err := Retry(window, func(ctx context.Context) (_ Changed, err error) {
		req := AckRequest{Hold: job.Hold}
		if req.Account, err = job.Account(ctx, bytes.NewReader(report)); err != nil {
			return Changed{}, err
		}
		if key := w.key(); key != nil { // A signed account must itself name the artifacts that were attached.
			run, err := ShowRun.Do(ctx, w.Conn, RunRequest{Target: job.Target, Handle: job.Handle, Attempt: job.Entry.Row.Attempts})
			req.Account = req.Account.With(run.Artifacts)
			if err = cmp.Or(err, req.Sign(&job.Entry.Row, key)); err != nil {
				return Changed{}, err
			}
		}
		if goOn && !w.ackAlone && len(req.Account.Files()) == 0 {
			if err := w.ackAndClaim(ctx, req); err == nil || Temporary(err) {
				return Changed{}, err
			}
		}
		return Ack.DoMinimal(ctx, w.Conn, req)
	})
	return err
}

// ackAndClaim claims the next directive in the same request as an ack, and only if that is taken. So no lease is held
// while an account waits for the gate, or when the worker is about to stop at a refusal.
func (w *workLoop) ackAndClaim(ctx context.Context, req AckRequest) error {
	batch, next := Batch{Dependent: true, Minimal: true}, w.req
	next.WaitMS = 0
	ack, claim := Ack.Add(&batch, req), Claim.Add(&batch, next)
	refused := batch.Send(ctx, w.Conn)
	_, err := ack.Result()
	w.ackAlone = refused != nil && !Temporary(refused) || fault.Is(err, Usage)
	// Any other outcome of the claim is met again by the claim that then follows.
	if entry, failure := onlyRun(claim.Result()); err == nil && failure == nil {
		w.next = &entry
	}
	return err
}

// nack tries for as long as a lease lasts. After that the lapse gives the work back.
func nack(ctx context.Context, job *Job, reason string, delay time.Duration) error {
	window, done := RetryWindow(ctx, clock.Millis(job.Entry.Row.Run.LeaseUntilMS-job.Entry.NowMS))
	defer done()
	req := NackRequest{Hold: job.Hold, Reason: text.Clip(strings.ToValidUTF8(reason, "?"), record.MaxReason/4), DelayMS: delay.Milliseconds()}
	// The window itself ends a try. The server knows a second nack of a run without its key.
	_, err := Retry(window, func(context.Context) (Changed, error) { return Nack.Do(window, job.Conn, req) })
	return err
}

func (w *Worker) warn(err error) {
	if w.OnError == nil {
		log.Print("irin worker: ", text.Line(err.Error()))
		return
	}
	w.OnError(err)
}

// ClaimOne makes a claim whose limit is 1, and refuses any answer but one open run.
func ClaimOne(ctx context.Context, conn Conn, req ClaimRequest) (Entry, error) {
	return onlyRun(Claim.Do(ctx, conn, req))
}

func onlyRun(claimed Entries, err error) (Entry, error) {
	if err != nil {
		return Entry{}, err
	}
	if len(claimed.Entries) != 1 || claimed.Entries[0].Row.Run == nil {
		return Entry{}, errors.New("the answer to the claim does not hold exactly one open run")
	}
	return claimed.Entries[0], nil
}

// Verify returns what a claimed row orders, without trusting the server that sent it. One of the
// signers must have signed it, and it must be work of the tenant, topic or ID that the claim asked for.
func (r *Row) Verify(signers []ed25519.PublicKey, claim ClaimRequest) (directive.Envelope, error) {
	i := slices.IndexFunc(signers, func(key ed25519.PublicKey) bool { return directive.KeyID(key) == r.Signature.KeyID })
	if i < 0 {
		return directive.Envelope{}, fault.Errorf(UnknownKey, "it is signed by %+.40q, which is not a trusted signer", r.Signature.KeyID)
	}
	order, err := r.Signed().Verify(signers[i])
	if err == nil {
		err = errors.Join(r.Agrees(order), claim.Admits(order.Tenant), askedFor(claim, order))
	}
	return order, err
}

// askedFor refuses a well-signed directive that no honest server gives for this claim.
func askedFor(claim ClaimRequest, order directive.Envelope) error {
	asked := order.Terms.Topic == cmp.Or(claim.Topic, directive.DefaultTopic)
	if claim.ID != "" {
		asked = strings.HasPrefix(order.ID.String(), strings.ToLower(claim.ID))
	}
	if !asked || claim.Filter().Objection(record.CandidateOf(&order)) != "" || order.Verdict != fence.Act {
		return fault.Errorf(BadEnvelope, "directive %s is not work that was asked for", order.ID).
			WithHint("Nothing was started. The server is faulty, or not to be trusted.")
	}
	return nil
}

// Hold names the run that a claim's answer opened.
func (r *Row) Hold() Hold {
	return Hold{Target: Target{ID: r.ID.String()}, Handle: r.WorkerProvenance.OpaqueHandle}
}

// ReleaseAll takes back claims that could not be handed on, even if ctx has ended.
func ReleaseAll(ctx context.Context, conn Conn, claimed []Entry, reason string) (err error) {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), lastAnswerPatience, errNoAnswer)
	defer cancel()
	for _, entry := range claimed {
		_, failure := Release.Do(ctx, conn, ReleaseRequest{Hold: entry.Row.Hold(), Reason: reason})
		err = errors.Join(err, failure)
	}
	return err
}
