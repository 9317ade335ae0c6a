package verify

import (
	"encoding/binary"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/evidence"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// A Drop says that the operator gave up the evidence file with a SHA256 and a Size, at AtMS and for a Reason.
// Lost says that it was missing already, and Seq is the number of the record.
type Drop = record.Dropped

// MaxDrops is how many drops a [Report] spells out.
const MaxDrops = 100

// Drops sums up the evidence files that the operator has given up. An audit passes without them.
type Drops struct {
	Count    int64  `json:"count"`
	Bytes    int64  `json:"bytes"`
	Lost     int64  `json:"lost,omitzero"`     // of Count, those that were missing already
	Restored int64  `json:"restored,omitzero"` // of Count, those that were handed in again, and are kept
	Latest   []Drop `json:"latest"`            // up to [MaxDrops], oldest first
}

func (d *Drops) note(e *chain.Entry, body record.Body) {
	switch body := body.(type) {
	case *record.Drop:
		d.Count, d.Bytes = d.Count+1, d.Bytes+body.Size
		if body.Lost {
			d.Lost++
		}
		d.Latest = append(d.Latest[max(0, len(d.Latest)+1-MaxDrops):], body.At(e.Seq, e.At))
	case *record.Restore:
		d.Restored++
	}
}

// A badFile is an evidence file that is missing or changed. That is a fault only if the chain ends
// without having dropped it.
type badFile struct {
	File
	err error
}

// badFiles is the audit's own table, since a long chain may have dropped millions of files.
const badFiles table.Name = "eb" // hash → the first line that names it, its size, and what is wrong

// An unreadableFile stops the fold at a record that is not to blame.
type unreadableFile struct{ error }

// checkFiles returns the bad ones among the files that a record names.
func (a *audit) checkFiles(body record.Body) (bad []badFile, _ error) {
	named, ok := body.(record.Evidenced)
	if !ok || a.CheckFile == nil || a.Quick {
		return nil, nil
	}
	for _, file := range named.Files() {
		if err := a.CheckFile(file); fault.Is(err, BadEvidence) {
			bad = append(bad, badFile{file, err})
		} else if err != nil {
			return nil, unreadableFile{err}
		}
	}
	return bad, nil
}

func (a *audit) noteBadFiles(e *chain.Entry, d decoded) {
	if _, restores := d.body.(*record.Restore); restores || len(d.bad) > 0 {
		a.filesInDoubt = true
	}
	for _, file := range d.bad {
		key := badFiles.Key().Bytes(file.SHA256[:])
		if _, ok := a.tables.Get(key); !ok {
			a.tables.Put(key, append(binary.AppendVarint(binary.AppendVarint(nil, e.Seq+1), file.Size), file.err.Error()...))
		}
	}
}

// firstBadFile returns the fault of the first line that names a bad file which is not dropped.
func (a *audit) firstBadFile() error {
	if !a.filesInDoubt {
		return nil
	}
	var first *chain.Error
	for key, value := range a.tables.Scan(badFiles.Key(), nil) {
		line, n := binary.Varint(value)
		size, m := binary.Varint(value[n:])
		file := File{SHA256: chain.Hash(key[len(badFiles):]), Size: size}
		if first != nil && line >= first.Line || evidence.DropOf(a.tables, file.SHA256) != nil {
			continue
		}
		// A file that an earlier audit found bad may have been put back since.
		if line > a.from || a.CheckFile == nil || a.CheckFile(file) != nil {
			first = &chain.Error{Line: line, Err: fault.Errorf(BadEvidence, "%s", value[n+m:])}
		}
	}
	if a.filesInDoubt = first != nil; first == nil {
		return nil
	}
	return first
}
