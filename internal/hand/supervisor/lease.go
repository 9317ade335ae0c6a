package supervisor

import (
	"context"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
)

const (
	// retryAfter is the pause after a request that failed for no fault of the run's.
	retryAfter = 500 * time.Millisecond
	// settleIn is how long a run lasts before it is worth following; a shorter one saves the cost.
	settleIn = 100 * time.Millisecond
	longPoll = 30 * time.Second
)

// renew keeps the lease alive. Each renewal moves the deadline at which the reaper kills the hand,
// so a supervisor that is frozen, asleep or cut off from the store leaves no hand without a lease.
func (u *run) renew(ctx context.Context) {
	every := clock.Millis(u.Claim.LeaseMS) / 3
	for wait := every; clock.Pause(ctx, wait) && !u.snapshot().ended; {
		wait = every
		if err := u.heartbeat(ctx); err != nil {
			wait = min(every, retryAfter)
		}
	}
}

func (u *run) heartbeat(ctx context.Context) error {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, clock.Millis(u.Claim.LeaseMS)/3+time.Second)
	defer cancel()
	renewed, err := client.Heartbeat.Do(ctx, u.Service, client.HeartbeatRequest{Hold: u.hand.Hold, LeaseMS: u.Claim.LeaseMS})
	if err == nil && renewed.Row.Run != nil {
		u.update(func(s *state) {
			if end := leaseEnd(asked, renewed.Entry); end.After(s.leaseEnd) {
				s.leaseEnd = end
				u.box.KillAt(time.Until(end))
			}
		})
	}
	u.learn(renewed.Entry, err)
	return err
}

// follow hears at once of what others do to the directive: a cancel, or an extension.
func (u *run) follow(ctx context.Context) {
	req := client.ShowRequest{
		Target: u.hand.Target, Handle: u.hand.Handle, AfterSeq: u.claimed.LastSeq, WaitMS: longPoll.Milliseconds(),
	}
	ceiling := u.claimed.Limits.CeilingMS
	for wait := settleIn; clock.Pause(ctx, wait) && !u.snapshot().ended; {
		entry, err := client.Show.Do(ctx, u.Service, req)
		u.learn(entry, err)
		if err != nil {
			wait = retryAfter
			continue
		}
		wait, req.AfterSeq = 0, entry.LastSeq
		// The lease may have been cut short by the old ceiling.
		if entry.Limits.CeilingMS > ceiling && u.heartbeat(ctx) == nil {
			ceiling = entry.Limits.CeilingMS
		}
	}
}
