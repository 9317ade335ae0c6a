package backup

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"sort"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/docs"
	"github.com/irin/irin/internal/rules/record"
)

type blobName struct {
	kind blob.Kind
	hash chain.Hash
}

// wanted yields the files that the new lines name and do not give up, with the most bytes that each may have.
func (u *refresh) wanted() iter.Seq2[blobName, int64] {
	return func(yield func(blobName, int64) bool) {
		more := true
		for _, file := range u.refs.Kept() {
			more = more && yield(blobName{blob.Evidence, file.SHA256}, file.Size)
		}
		if u.to.Public {
			return
		}
		for _, file := range u.setAside {
			more = more && (u.refs.Dropped[file.SHA256] || yield(blobName{blob.Torn, file.SHA256}, file.Size))
		}
		// A closed log's texts are those of the current one, or were rejected.
		for hash, kept := range u.refs.Memories {
			more = more && (!kept || u.to != u.top || yield(blobName{blob.Memory, hash}, 2*docs.MaxMemory))
		}
	}
}

// copyFiles copies the wanted files that the folder lacks, and reports whether any has newly turned out missing.
func (u *refresh) copyFiles() (newlyMissing bool, _ error) {
	known, total, done := u.missing, int64(len(u.refs.Evidence)+len(u.refs.Memories)+len(u.setAside)), int64(0)
	u.missing = map[blobName]error{}
	defer u.progress(1, 1)
	for name, size := range u.wanted() {
		u.progress(done, total)
		if done++; name.kind.In(u.to.dir).Has(name.hash) {
			continue
		}
		switch err := u.copyFile(name, size); {
		case errors.Is(err, fs.ErrNotExist), fault.Is(err, fault.NotFound), fault.Is(err, fault.Dropped):
			u.missing[name] = record.File{SHA256: name.hash}.Bad("is missing")
		case fault.Is(err, fault.BadEvidence):
			u.missing[name] = err
		case err != nil:
			return false, err
		}
		newlyMissing = newlyMissing || u.missing[name] != nil && known[name] == nil
	}
	return newlyMissing, nil
}

// copyFile gives a file its name only once it is flushed and has its hash. So one that is there needs no second look.
func (u *refresh) copyFile(name blobName, most int64) error {
	file := record.File{SHA256: name.hash, Size: most}
	dir := name.kind.In(u.to.dir)
	if _, err := os.Stat(string(dir)); err != nil {
		if err := durable.Mkdir(string(dir)); err != nil {
			return err
		}
	}
	if own, ok := u.source.(linked); ok && own.link(name.kind, name.hash, dir.Path(file)) {
		return nil
	}
	from, err := u.source.Open(u.next.Log, name.kind, file)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(u.to.path(stagingDir, "file"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() { _, _ = to.Close(), os.Remove(to.Name()) }()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(from, most+1))
	if err == nil && chain.Hash(hash.Sum(nil)) != name.hash {
		return file.Bad("was changed")
	}
	if err == nil {
		err = to.Sync()
	}
	if err == nil {
		err = os.Rename(to.Name(), dir.Path(file))
	}
	u.NewFiles, u.NewBytes = u.NewFiles+1, u.NewBytes+size
	return err
}

// checkMissing refuses to go on without evidence, since the backup would then fail its audit. But a closed log
// cannot admit a loss, so all the rest of one is kept.
func (u *refresh) checkMissing(from tip, closed *closedLog) error {
	var failure error
	var dropped map[chain.Hash]bool
	texts, lost := 0, 0
	for name, cause := range u.missing {
		if name.kind == blob.Memory {
			texts++
		}
		if name.kind != blob.Evidence {
			continue
		}
		// A run's account may name what was dropped before the last refresh. That is rare enough to search for.
		if dropped == nil {
			dropped = map[chain.Hash]bool{}
			if err := u.to.readChain(from.Size, func(r *io.SectionReader) error {
				return blob.EachDrop(r, func(hash chain.Hash, is bool) { dropped[hash] = is })
			}); err != nil {
				return err
			}
		}
		if !dropped[name.hash] || u.restored[name.hash] {
			failure, lost = cmp.Or(failure, cause), lost+1
		}
	}
	switch {
	case failure == nil:
	case closed != nil:
		u.incomplete = fault.Errorf(fault.BadEvidence, "the closed log %s was copied without %s: %v", closed.Name(), text.Count(lost, "file"), failure).
			WithHint("All else was copied, and this is said only once. If you put the file back, delete %s and run this again.", text.ShellWord(u.to.dir))
	case u.salvage:
		u.warn("%s lacking: %v; audits fail until each is back, or dropped as lost", text.Count(lost, "file"), failure)
	default:
		return fault.Errorf(fault.BadEvidence, "%v, so a copy would not verify, and none of the new records was kept", failure).
			WithHint("Put the file back, or admit the loss with `irin evidence drop HASH --reason TEXT`. Then run this again.")
	}
	if texts > 0 {
		u.warn("%s missing or changed, and not copied; `irin librarian reject` gives one up", text.Count(texts, "remembered text"))
	}
	return nil
}

// readChain shows read the first bytes of the folder's chain.
func (f *folder) readChain(size int64, read func(*io.SectionReader) error) error {
	if size == 0 {
		return nil
	}
	file, err := os.Open(f.path(chain.ChainFile))
	if err != nil {
		return err
	}
	defer file.Close()
	return read(io.NewSectionReader(file, 0, size))
}

// textOf returns the hash of the text that an earlier record asked to have remembered. A backup has no index,
// so it finds the line by bisection.
func (f *folder) textOf(request int64) (text chain.Hash, _ error) {
	err := f.readChain(f.Tip.Size, func(r *io.SectionReader) (failure error) {
		// after returns the first record whose line begins past an offset.
		after := func(offset int) chain.Record {
			lines := bufio.NewReader(io.NewSectionReader(r, int64(offset), r.Size()))
			_, _ = lines.ReadBytes('\n')
			line, err := lines.ReadBytes('\n')
			if errors.Is(err, io.EOF) {
				return chain.Record{Seq: f.Tip.Records}
			}
			var found chain.Record
			if err == nil {
				found, err = chain.ParseFrame(line[:len(line)-1])
			}
			failure = cmp.Or(failure, err)
			return found
		}
		found := after(sort.Search(int(r.Size()), func(offset int) bool { return after(offset).Seq >= request }))
		switch body, _ := rules.Decode(&found); body := body.(type) {
		case *record.Remember:
			text = body.SHA256
		case *record.CarriedMemory:
			text = body.SHA256
		}
		return failure
	})
	if err != nil {
		return text, fault.Errorf(fault.BadChain, "the chain in %s cannot be read: %v", f.dir, err).WithHint("Make a new backup in another folder.")
	}
	return text, nil
}
