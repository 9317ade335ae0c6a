package backup

import (
	"bufio"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/cosigned"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	rule "github.com/irin/irin/internal/rules/lineage"
	"github.com/irin/irin/internal/rules/record"
)

// A Source has a store's current log and its closed ones. All that it gives is checked before it is kept.
type Source interface {
	// Chain opens a part of a log's chain. A log that the source lacks is [fault.NotFound].
	Chain(Want) (*Part, error)
	// Open opens a file that a log names. The size of a remembered text is not known.
	Open(log chain.Hash, kind blob.Kind, file record.File) (io.ReadCloser, error)
}

// Want says which part of a chain to open.
type Want struct {
	Log  chain.Hash // zero for the current one
	From int64      // in bytes
	// AtLeast is a size that the chain is known to have had. After a power cut its head may say less.
	AtLeast int64
	Keys    bool // the private keys too, if the source has any
}

// A Part is the bytes of a chain from an offset to the end of its last acknowledged commit.
type Part struct {
	io.ReadCloser
	Log      chain.Hash
	End      int64
	Archived bool // the log is not the current one
	// Files are the key files and the like that go with that commit, by their paths in a store.
	Files   map[string][]byte
	private []ed25519.PublicKey // of the private keys among them
}

// A Folder is a [Source] on this machine: a store, a mirror or a backup. It is only read, and writers wait
// only while its head and its keys are.
type Folder string

// Chain implements [Source].
func (f Folder) Chain(want Want) (*Part, error) {
	if err := store.FinishSuccession(string(f)); err != nil {
		return nil, err
	}
	part, err := openPart(string(f), want)
	if err != nil || want.Log == (chain.Hash{}) || part.Log == want.Log {
		return part, err
	}
	_ = part.Close()
	if dir := f.Archived(want.Log); dir != "" {
		want.Keys = false
		if part, err = openPart(dir, want); err != nil {
			return nil, err
		}
		if part.Archived = true; part.Log == want.Log {
			return part, nil
		}
		_ = part.Close()
	}
	return nil, fault.Errorf(fault.NotFound, "the store does not have the log %s", want.Log)
}

// Archived returns the folder of a closed log, or "".
func (f Folder) Archived(log chain.Hash) string {
	entries, _ := os.ReadDir(filepath.Join(string(f), store.ArchiveDir))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), fmt.Sprintf("-%.12s", log)) {
			return filepath.Join(string(f), store.ArchiveDir, entry.Name())
		}
	}
	return ""
}

func openPart(dir string, want Want) (*Part, error) {
	part := &Part{Files: map[string][]byte{}}
	// They are read first, so that none is longer than the chain. A damaged file does not replace the backup's.
	kept, _ := cosigned.ReadAll(dir)
	snapshot, err := store.OpenSnapshot(dir, func(current string) error {
		head, err := chain.ReadHead(current)
		part.End = head.Size
		for _, from := range slices.Compact([]string{dir, current}) {
			err = errors.Join(err, part.readFiles(from, want.Keys))
		}
		return err
	})
	if err != nil {
		return nil, store.Missing(dir, err)
	}
	id, err := store.ReadIdentity(snapshot)
	if err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	if kept = cosigned.Of(kept, id.Origin); len(kept) > 0 {
		part.Files[store.CosignedFile] = cosigned.Join(kept)
	}
	part.Log, part.End = id.LogID, max(part.End, min(want.AtLeast, snapshot.Size()))
	part.ReadCloser = struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(snapshot, want.From, max(0, part.End-want.From)), snapshot}
	return part, nil
}

// readFiles reads the keys, and the mark of a closed log.
func (p *Part) readFiles(dir string, private bool) error {
	if note, err := os.ReadFile(filepath.Join(dir, store.FinalCheckpoint)); err == nil {
		p.Files[store.FinalCheckpoint] = note
	}
	for _, folder := range []string{keyring.Dir(""), keyring.RetiredDir("")} {
		err := durable.EachName(filepath.Join(dir, folder), func(name string) (err error) {
			path := filepath.Join(folder, name)
			switch filepath.Ext(name) {
			case ".pub":
				if key, err := keyfile.ReadPublic(filepath.Join(dir, path)); err == nil { // The chain has them all too.
					p.Files[path] = keyfile.EncodePublic(key)
				}
			case ".pem":
				if private {
					err = p.readPrivate(dir, path)
				}
			}
			return err
		})
		if err != nil && private {
			return err
		}
	}
	return nil
}

// readPrivate refuses a damaged key, which must not replace the backup's.
func (p *Part) readPrivate(dir, path string) error {
	key, err := keyfile.ReadSigner(filepath.Join(dir, path))
	if errors.Is(err, keyfile.ErrBadKey) && !slices.Contains([]string{"log.pem", "signer.pem", "worker.pem"}, filepath.Base(path)) {
		return nil // It is something else, such as a certificate.
	}
	if err != nil {
		failure := fault.Classify(err)
		if failure.Code != fault.UnsafeKey {
			failure.Hint = "Mend that, or make a backup without private keys in another folder, with --public."
		}
		return failure
	}
	p.Files[path], p.private = keyfile.EncodeSigner(key), append(p.private, sig.Public(key))
	return nil
}

// hasLogKey reports whether the files have keys/log.pem.
func (p *Part) hasLogKey() bool { return p.Files[filepath.Join(keyring.Dir(""), "log.pem")] != nil }

// Open implements [Source].
func (f Folder) Open(log chain.Hash, kind blob.Kind, file record.File) (io.ReadCloser, error) {
	// A backup that is moving on to the next log has the closed one in both places.
	content, err := os.Open(kind.In(cmp.Or(f.Archived(log), string(f))).Path(file))
	if errors.Is(err, fs.ErrNotExist) {
		content, err = os.Open(kind.In(string(f)).Path(file))
	}
	return content, err
}

// A lineage is the logs of a store.
type lineage struct {
	current chain.Hash
	closed  []closedLog // oldest first, back to the first that the source no longer has
}

type closedLog struct {
	rule.Predecessor
	checkpoint string
	present    bool // in the source
}

func readLineage(source Source) (logs lineage, err error) {
	for want := (Want{}); ; {
		part, err := source.Chain(want)
		if n := len(logs.closed); n > 0 {
			// Any other failure is met again, and reported, when that log is copied.
			if logs.closed[0].present = !fault.Is(err, fault.NotFound); err != nil {
				return logs, nil //nolint:nilerr // See above.
			}
		} else if err != nil {
			return logs, err
		} else {
			logs.current = part.Log
		}
		follow := readFollow(part)
		_ = part.Close()
		if follow == nil || len(logs.closed) > 0 && follow.Number != logs.closed[0].Number {
			return logs, nil
		}
		logs.closed = slices.Insert(logs.closed, 0, closedLog{Predecessor: rule.Of(follow), checkpoint: follow.Checkpoint})
		want.Log = follow.Log
	}
}

// ReadPredecessor returns the log that a chain says it follows, if it names one.
func ReadPredecessor(r io.Reader) (_ rule.Predecessor, ok bool) {
	if follow := readFollow(r); follow != nil {
		return rule.Of(follow), true
	}
	return rule.Predecessor{}, false
}

// readFollow returns the record that names a chain's predecessor, if there is a sound one.
func readFollow(r io.Reader) *record.Follow {
	lines := bufio.NewScanner(r)
	for range rule.FollowSeq + 1 {
		lines.Scan()
	}
	parsed, _ := chain.ParseFrame(lines.Bytes())
	body, err := rules.Check(&parsed)
	if follow, ok := body.(*record.Follow); ok && err == nil {
		return follow
	}
	return nil
}
