package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/fault"
)

// These say why the context of a run ended. [context.Cause] returns an error that matches one of them
// in [errors.Is], or one with the code [Unauthorized] if the worker's token was revoked.
var (
	ErrCancelled    = errors.New("the operator cancelled the directive")
	ErrCeiling      = errors.New("the directive has used all the time that its ceiling allows")
	ErrLeaseLost    = errors.New("the server has ended the run")
	ErrLeaseExpired = errors.New("the lease ran out before the server could renew it")
)

const (
	// watchAfter spares a shorter run the cost of a request that waits for changes.
	watchAfter = 100 * time.Millisecond
	watchWait  = 30 * time.Second
)

// A Lease keeps one run alive, and finds out when it ends. Its methods are safe for concurrent use.
type Lease struct {
	// OnChange, if set before Keep, is called with each new state. It must not block or use the Lease.
	OnChange func(LeaseState)

	hand    Hand
	length  time.Duration
	claimed Entry

	mu     sync.Mutex
	state  LeaseState
	expiry *time.Timer
	endRun context.CancelCauseFunc
}

// A LeaseState is what the server has last said of a run.
type LeaseState struct {
	Entry Entry
	// Deadline is when the lease runs out, by this process's monotonic clock. No step of a wall clock moves it.
	Deadline time.Time
	// Ended is nil until the server has ended the run or refused the token, and then says why.
	Ended error
}

// NewLease takes the answer to a claim or a heartbeat that was just made, and how long each renewal lasts.
func NewLease(hand Hand, claimed Entry, length time.Duration) *Lease {
	return &Lease{hand: hand, length: length, claimed: claimed, state: LeaseState{Entry: claimed, Deadline: deadline(time.Now(), claimed)}}
}

func deadline(asked time.Time, entry Entry) time.Time {
	return asked.Add(clock.Millis(entry.Row.Run.LeaseUntilMS - entry.NowMS))
}

// State returns the latest state.
func (l *Lease) State() LeaseState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// Keep renews the lease in the background, until ctx ends or the server ends the run. Call it once.
// The context that it returns ends at either of those, or when the deadline passes.
func (l *Lease) Keep(ctx context.Context) (run context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	run, l.endRun = context.WithCancelCause(ctx)
	l.expiry = time.AfterFunc(time.Until(l.state.Deadline), l.expire)
	context.AfterFunc(run, func() { l.expiry.Stop() })
	go l.renew(ctx)
	go l.watch(ctx)
	return run
}

// expire ends the run's context at the deadline. No lease reaches past the ceiling, which may be why it is over.
func (l *Lease) expire() {
	if e := l.State().Entry; e.Limits.UsedMS+e.Row.Run.LeaseUntilMS-e.NowMS >= e.Limits.CeilingMS {
		l.endRun(ErrCeiling)
	}
	l.endRun(ErrLeaseExpired)
}

func (l *Lease) renew(ctx context.Context) {
	every := l.length / 3
	for wait := every; clock.Pause(ctx, wait) && l.State().Ended == nil; {
		wait = every
		if err := l.heartbeat(ctx); err != nil {
			wait = min(every, retryPause)
		}
	}
}

func (l *Lease) heartbeat(ctx context.Context) error {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, l.length/3+time.Second)
	defer cancel()
	renewed, err := Heartbeat.Do(ctx, l.hand.Conn, HeartbeatRequest{Hold: l.hand.Hold, LeaseMS: l.length.Milliseconds()})
	if runIsOver(err) { // The refusal does not say why, and the row does.
		entry, err := Show.Do(ctx, l.hand.Conn, ShowRequest{Target: l.hand.Target, Handle: l.hand.Handle})
		l.observe(entry, err, time.Time{})
	}
	l.observe(renewed.Entry, err, asked)
	return err
}

// watch learns at once of what others do to the directive: a cancel, or an extension.
func (l *Lease) watch(ctx context.Context) {
	req := ShowRequest{Target: l.hand.Target, Handle: l.hand.Handle, AfterSeq: l.claimed.LastSeq, WaitMS: watchWait.Milliseconds()}
	ceiling := l.claimed.Limits.CeilingMS
	for wait := watchAfter; clock.Pause(ctx, wait) && l.State().Ended == nil; {
		entry, err := Show.Do(ctx, l.hand.Conn, req)
		l.observe(entry, err, time.Time{})
		if err != nil {
			wait = retryPause
			continue
		}
		wait, req.AfterSeq = 0, entry.LastSeq
		// The lease may have been cut short by the old ceiling.
		if entry.Limits.CeilingMS > ceiling && l.heartbeat(ctx) == nil {
			ceiling = entry.Limits.CeilingMS
		}
	}
}

// Observe takes in the answer to another request about the run, such as [Hand.Speak], so that the
// state is current at once. Answers may come in any order, but only after [Lease.Keep].
func (l *Lease) Observe(entry Entry) { l.observe(entry, nil, time.Time{}) }

// observe takes in a result. It moves the deadline, if the entry answers a heartbeat that was sent at renewedAt.
func (l *Lease) observe(entry Entry, err error, renewedAt time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &l.state
	if s.Ended == nil {
		s.Ended = l.endOf(&entry.Row, err)
	}
	if s.Ended != nil {
		l.endRun(s.Ended)
	} else if err == nil {
		if entry.LastSeq >= s.Entry.LastSeq {
			s.Entry = entry
		}
		if end := deadline(renewedAt, entry); end.After(s.Deadline) {
			s.Deadline = end
			l.expiry.Reset(time.Until(end))
		}
	}
	if l.OnChange != nil {
		l.OnChange(*s)
	}
}

// endOf returns why the run has ended, if a request's result shows that it has.
func (l *Lease) endOf(row *Row, err error) error {
	own := row.Run != nil && row.Attempts == l.claimed.Row.Attempts
	switch {
	case runIsOver(err):
		return ErrLeaseLost
	case fault.Is(err, Unauthorized):
		return err
	case err != nil, own && row.Status == Claimed:
		return nil //nolint:nilerr // Any other failure says nothing of the run.
	case row.Status == Cancelled:
		return ErrCancelled
	case own && row.Run.EndCause != nil && *row.Run.EndCause == CauseCeiling:
		return ErrCeiling
	case own && row.Run.EndCause != nil:
		return fmt.Errorf("%w (%s)", ErrLeaseLost, *row.Run.EndCause)
	}
	return ErrLeaseLost
}

func runIsOver(err error) bool {
	return fault.Is(err, InvalidHandle) || fault.Is(err, NotActionable) || fault.Is(err, NotFound)
}
