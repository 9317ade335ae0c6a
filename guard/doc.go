// Package guard holds irin's fail-closed decisions as pure functions. Each is given the facts and
// the time, does no I/O, and answers the least that the facts prove; a zero value never opens anything.
//
// [Proof.Provenance] says what is known of a worker, a [Lease] says who may still act and for how
// long, and [TenantAllowed] holds a store to its canary tenant. For the producer, [Gates] say whether
// it may run, [VerifyTouch] whether a [Challenge] was answered by hand, a [Writer] who it is, and
// [Purse.Reserve] whether it may spend.
package guard
