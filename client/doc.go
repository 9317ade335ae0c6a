// Package client is the Go API of irind, irin's server. The irin command uses it too.
//
// [New] connects to a server with a token. From there:
//
//   - A [Worker] calls a function for each directive on a topic. It checks the signature, renews the
//     lease, and acks or nacks the result. Start here to write a worker.
//   - [ClaimOne], [Row.Verify], [Lease] and [Hand] are the parts that it is made of, for a loop of your own.
//   - A [Batch] sends several calls in one request.
//   - Every operation of the server is a variable of this package. The index shows one of each group:
//     [Append] (with [Show], [Claim], [Ack] and [Cancel]), [Speak], [ShowDoc] and so on. [Specs] lists them all.
//
// An operation takes a connection and its request, and returns its answer:
//
//	entry, err := client.Show.Do(ctx, conn, client.ShowRequest{Target: client.Target{ID: id}})
//	if client.CodeOf(err) == client.NotFound { ... }
//
// Errors have a stable [Code], the same one that the command prints. A write whose answer is lost is
// sent again with the same idempotency key, so it takes effect at most once. If it still fails with
// [Unavailable], it may have been made: use [Retry] to keep trying under that key.
//
// A directive is one signed job, and a [Row] shows where it stands. Claiming it opens a run, which is
// one attempt by one worker, also called a hand. The claim returns a secret handle, which proves
// that later requests come from that worker. Fields whose names end in MS are milliseconds.
//
// Package directive signs directives, and package verify checks what a server has recorded.
package client
