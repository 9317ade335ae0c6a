package guard

import "time"

// Limits on a lease.
const (
	MinLease = time.Second
	MaxLease = 300 * time.Second
	// MaxClockStep is how far the clock may step back before a lease counts as lapsed. Without a
	// limit, a lease taken while the clock ran a year ahead would hold for a year.
	MaxClockStep = time.Minute
)

// A Lease is one worker's hold on a directive, with the time that all the directive's runs have
// used. Times are Unix milliseconds from a wall clock, which may step either way.
type Lease struct {
	From  int64 // when it was granted or last renewed
	Until int64
	Used  int64 // by all runs, up to From
}

// Span returns the first moment at which the lease is live, and the first at which it no longer is.
func (l Lease) Span() (from, until int64) {
	return l.From - MaxClockStep.Milliseconds(), l.Until
}

// Live reports whether the holder may still act.
func (l Lease) Live(now int64) bool {
	from, until := l.Span()
	return from <= now && now < until
}

// UsedAt returns the time used by now. A clock that stepped back refunds nothing, and a lease that
// lapsed is charged in full.
func (l Lease) UsedAt(now int64) int64 {
	if !l.Live(now) {
		now = l.Until
	}
	return l.Used + max(0, now-l.From)
}

// Grant returns a lease from now for the length asked, cut to [MaxLease] and to what is left of the
// ceiling. With nothing left, the lease is not live.
func Grant(now, length, used, ceiling int64) Lease {
	return Lease{From: now, Until: now + max(0, min(length, MaxLease.Milliseconds(), ceiling-used)), Used: used}
}
