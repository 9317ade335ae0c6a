// Package chain is an append-only, sealed hash chain in a JSON Lines file. It knows nothing of
// what the records mean.
//
// # Format
//
// Each line is the RFC 8785 form of one record, then LF:
//
//	{"at":1798873200000,"body":{...},"by":"<author>","kind":"note","prev":"<hex>","seq":7,"sig":"<base64>"}
//
// seq counts from 0. prev is the SHA-256 of the line before, without its LF, and 64 zeros in
// record 0. at is the writer's clock in Unix milliseconds, and may step back.
//
// A commit is one or more records that are written together. Only its last has sig, the seal: the
// log key's Ed25519 signature of that line without its sig member. Through prev, a seal covers
// every line before it.
//
// Three kinds are the chain's own. [Genesis] is record 0 and names the first log key; the hash of
// its line is the log's ID. [Rotate] names the next log key, and is sealed by the one before.
// [Torn] notes bytes that a crash left and that were set aside.
//
// # Files
//
// A log is a folder. chain.jsonl holds the lines. head notes the last commit that was flushed, and
// is itself written after that flush, so it may lag but never leads. Whatever is wrong up to head
// is damage, and stops the log. Past head, sound commits are kept, and anything else was never
// acknowledged and moves to torn/.
//
// Whoever opens a log holds flock(2) on the file named lock, and then on chain.jsonl. The second
// lock keeps writers apart even if the first file is deleted, and lets [OpenSnapshot] see whole
// commits with nothing but read access. Both need a local file system.
//
// # Use
//
// [Verify] checks a chain, and a [Fold] also hands each record to the caller. To write, [Create] a
// log once; then [Open] it, [Fold.CatchUp], fill the [Commit] from [Log.Begin], and [Log.Append].
package chain
