package service

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
)

// A quota is a number of files, and of bytes in all.
type quota struct{ files, bytes int64 }

// What one run may send to a server. No record need ever name an upload, so the rules do not bound them.
var (
	workQuota   = quota{250, 1 << 30}                              // artifacts and documents
	outputQuota = quota{10, record.MaxOutput + record.MaxEvidence} // its arguments, log, report, check and calls, each sent twice at most
	// lateQuota is for after its end: the output, its patch, and what its hand attached while it was being stopped.
	lateQuota = quota{outputQuota.files + record.MaxArtifacts, outputQuota.bytes}
	runQuota  = quota{workQuota.files + outputQuota.files, workQuota.bytes + outputQuota.bytes}
)

func (q quota) exceeded() error {
	return fault.Errorf(fault.TooLarge, "the run has used its quota of uploads, %d files or %d MiB", q.files, q.bytes>>20).
		WithHint("Hand in fewer or smaller files.")
}

// An uploader is a run, before or after its end.
type uploader struct {
	seq, attempt int64
	ended        bool
}

func uploaderOf(it *outbox.Item, run *outbox.Run) uploader {
	return uploader{it.Seq, run.Attempt, run.Cause != ""}
}

// awaitsOutput reports whether a run has ended before its supervisor could record its output. What
// recordOrphanedOutput recorded since does not count, as the supervisor cannot know of it.
func awaitsOutput(run *outbox.Run) bool {
	return run.Cause != "" && run.Cause != record.Delivered && run.Hand != record.Free &&
		(run.OutputSeq == 0 || run.Recovered)
}

// An uploadCounter counts what each run has sent to this process, and is sending.
type uploadCounter struct {
	mu      sync.Mutex
	sent    map[uploader]quota
	pruneAt int
}

// charge adds to a run's count, unless that would pass the limit. A refund always succeeds.
func (g *uploadCounter) charge(u uploader, more, limit quota) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	sum := quota{g.sent[u].files + more.files, g.sent[u].bytes + more.bytes}
	if more.files >= 0 && (sum.files > limit.files || sum.bytes > limit.bytes) {
		return limit.exceeded()
	}
	g.sent[u] = sum
	return nil
}

// prune forgets the runs that can send no more, each time that their number has doubled.
func (g *uploadCounter) prune(tx *store.Tx) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.sent) < g.pruneAt {
		return
	}
	for u := range g.sent {
		it := outbox.Load(tx, u.seq, tx.Now)
		if run, _ := it.Attempt(tx, u.attempt); run.Cause != "" && (!u.ended || !awaitsOutput(&run)) {
			delete(g.sent, u)
		}
	}
	g.pruneAt = 2*len(g.sent) + 1024
}

// putWithinQuota keeps a file for a run, within its quota. A caller with no token has the disk anyway.
func (l *Local) putWithinQuota(u uploader, limit quota, shelf blob.Store, r io.Reader) (record.File, error) {
	if l.store.token == nil || u.attempt == 0 {
		return shelf.Put(r)
	}
	if err := l.uploads.charge(u, quota{files: 1}, limit); err != nil {
		return record.File{}, err
	}
	metered := &chargingReader{r: r, charge: func(n int64) error { return l.uploads.charge(u, quota{bytes: n}, limit) }}
	file, err := l.putComplete(shelf, metered)
	if err != nil {
		_ = l.uploads.charge(u, quota{-1, -metered.charged}, limit)
	}
	return file, err
}

// putComplete gathers an upload in a file with no name, of which a crash leaves nothing, and then keeps it.
func (l *Local) putComplete(shelf blob.Store, r io.Reader) (record.File, error) {
	whole, err := os.CreateTemp(l.store.Dir, ".tmp-")
	if err != nil {
		return record.File{}, err
	}
	defer whole.Close()
	if err := os.Remove(whole.Name()); err != nil {
		return record.File{}, err
	}
	size, err := io.Copy(whole, io.LimitReader(r, record.MaxEvidence+1))
	if size > record.MaxEvidence {
		err = record.ErrFileTooLarge
	}
	if err != nil {
		return record.File{}, err
	}
	return shelf.Put(io.NewSectionReader(whole, 0, size))
}

// A chargingReader charges for bytes before it hands them on.
type chargingReader struct {
	r       io.Reader
	charge  func(n int64) error
	charged int64
}

func (m *chargingReader) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	if refused := m.charge(int64(n)); refused != nil {
		return 0, refused
	}
	m.charged += int64(n)
	return n, err
}

// matchKnownFile keeps nothing, and returns the one of an ended run's files that r holds, so that its
// delivery can be repeated. Any other content meets the refusal.
func matchKnownFile(files []record.File, r io.Reader, refusal error) (record.File, error) {
	if len(files) == 0 {
		return record.File{}, refusal
	}
	var largest int64
	for _, file := range files {
		largest = max(largest, file.Size)
	}
	hash := sha256.New()
	size, err := io.CopyN(hash, r, largest+1)
	if err != nil && !errors.Is(err, io.EOF) {
		return record.File{}, err
	}
	if file := (record.File{SHA256: chain.Hash(hash.Sum(nil)), Size: size}); slices.Contains(files, file) {
		return file, nil
	}
	return record.File{}, refusal
}
