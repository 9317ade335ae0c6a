package guard

import (
	"fmt"
	"time"
)

// The times of arming and of the writer claim.
const (
	ChallengeLife = 120 * time.Second
	MaxArmWindow  = 24 * time.Hour
	WriterRenewal = 30 * time.Second
	WriterLife    = 90 * time.Second
)

// A Window is a span of time that began by a wall clock: an arm, a challenge or a writer claim.
// Like a [Lease], it is over once the clock has stepped back by more than [MaxClockStep].
type Window struct {
	From  int64 `json:"from_ms"`
	Until int64 `json:"until_ms"`
}

// Open reports whether now is within the window.
func (w Window) Open(now int64) bool { return Lease{From: w.From, Until: w.Until}.Live(now) }

// A Writer is a producer's claim to be a store's only one.
type Writer struct {
	Holder    string `json:"holder"`
	RenewedAt int64  `json:"renewed_at_ms"`
}

// Live reports whether the claim still keeps other producers out.
func (w Writer) Live(now int64) bool {
	return w.Holder != "" && Window{w.RenewedAt, w.RenewedAt + WriterLife.Milliseconds()}.Open(now)
}

// HeldBy reports whether holder has the claim, and it is live.
func (w Writer) HeldBy(holder string, now int64) bool { return w.Holder == holder && w.Live(now) }

// ArmNamespace is the namespace of `ssh-keygen -Y sign` in which a challenge is signed.
const ArmNamespace = "irin-arm"

// A Challenge is what a hardware key signs to arm a producer.
type Challenge struct {
	LogID    string
	Nonce    string
	Limits   Limits
	WindowMS int64 // how long the arm will last
	IssuedAt int64
}

// Open reports whether the challenge can still be answered.
func (c Challenge) Open(now int64) bool {
	return Window{c.IssuedAt, c.IssuedAt + ChallengeLife.Milliseconds()}.Open(now)
}

// Text returns the bytes to sign, which the person who touches the key can read. They are part of
// the chain's format.
func (c Challenge) Text() string {
	return fmt.Sprintf(`irin.arm.challenge.v1
log: %s
nonce: %s
issued_at_ms: %d
window_ms: %d
charge_unit: %v
daily_ceiling: %v
claims_per_tick: %d
`, c.LogID, c.Nonce, c.IssuedAt, c.WindowMS, c.Limits.ChargeUnit, c.Limits.DailyCeiling, c.Limits.ClaimsPerTick)
}
