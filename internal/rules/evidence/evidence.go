// Package evidence knows which files the chain names, and holds the rules for dropping one.
package evidence

import (
	"cmp"
	"encoding/hex"
	"iter"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/kind"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

func init() {
	kind.Define(checkDrop, applyDrop)
	kind.Define(nil, applyRestore)
}

const (
	files  table.Name = "ef" // hash → File
	namers table.Name = "en" // hash, the seq of a directive whose records name it; a view
)

// A File is what the chain says of one evidence file.
type File struct {
	record.File
	NamedAt int64 // by the last record that names it
	// Standalone says that it is a document or a council's reply, which outlasts any directive.
	Standalone bool

	drop record.Dropped // its Seq is 0 while the file is kept
}

// Code implements [table.Value].
func (f *File) Code(c *table.Codec) {
	c.Fixed(f.SHA256[:])
	c.Ints(&f.Size, &f.NamedAt, &f.drop.Seq, &f.drop.AtMS)
	c.Bools(&f.Standalone, &f.drop.Lost)
	table.Texts(c, &f.drop.Reason)
}

// Dropped returns the file's drop, or nil if it is kept.
func (f *File) Dropped() *record.Dropped {
	if f.drop.Seq == 0 {
		return nil
	}
	drop := f.drop
	drop.File = f.File
	return &drop
}

func (f *File) save(t table.Tables) { table.Save(t, files.Key().Bytes(f.SHA256[:]), f) }

// Find returns the file with a hash, if any record names it.
func Find(t table.Tables, hash chain.Hash) (f File, ok bool) {
	ok = table.Load(t, files.Key().Bytes(hash[:]), &f)
	return f, ok
}

// DropOf returns the drop of a file, or nil if it is kept or unknown.
func DropOf(t table.Tables, hash chain.Hash) *record.Dropped {
	f, _ := Find(t, hash)
	return f.Dropped()
}

// Drops returns the drops of those files that are dropped, each once.
func Drops(t table.Tables, named []record.File) (drops []record.Dropped) {
	seen := map[chain.Hash]bool{}
	for _, file := range named {
		if drop := DropOf(t, file.SHA256); drop != nil && !seen[file.SHA256] {
			drops, seen[file.SHA256] = append(drops, *drop), true
		}
	}
	return drops
}

// Explain says what became of a dropped file, in words that follow its name.
func Explain(d *record.Dropped) string {
	what := "dropped"
	if d.Lost {
		what = "declared lost"
	}
	return "was " + what + " at " + text.Time(d.AtMS) + ": " + d.Reason
}

// CheckKept tells whoever asks for a dropped file when it went, and why.
func CheckKept(t table.Tables, hash chain.Hash) error {
	if d := DropOf(t, hash); d != nil {
		return fault.Errorf(fault.Dropped, "the evidence file %s %s", hash, Explain(d))
	}
	return nil
}

// From yields the files in the order of their hashes, from the first that is not below some hex digits.
func From(t table.Tables, digits string) iter.Seq[File] {
	return func(yield func(File) bool) {
		start, _ := hex.DecodeString(digits + strings.Repeat("0", len(digits)%2))
		for _, data := range t.Scan(files.Key(), files.Key().Bytes(start)) {
			var f File
			if table.Decode(data, &f); !yield(f) {
				return
			}
		}
	}
}

// Directives yields the seqs of the directives whose records name a file, newest first.
func Directives(t table.Tables, hash chain.Hash) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for key := range t.Scan(namers.Key().Bytes(hash[:]), nil) {
			if !yield(key.DescAt(0)) {
				return
			}
		}
	}
}

// NamedBefore reports whether a record is about a directive whose earlier records name a file.
func NamedBefore(t table.Tables, body record.Body, hash chain.Hash) bool {
	id, ok := record.About(body)
	if ok {
		_, ok = t.Get(namerKey(hash, outbox.Find(t, id)))
	}
	return ok
}

func namerKey(hash chain.Hash, directive int64) table.Key {
	return namers.Key().Bytes(hash[:]).Desc(directive)
}

// Note remembers the files that a record names. One that is dropped stays so.
func Note(t table.Tables, step record.Step, body record.Body) {
	named, ok := body.(record.Evidenced)
	if _, restores := body.(*record.Restore); !ok || restores {
		return
	}
	for _, file := range named.Files() {
		id, aboutDirective := record.About(body)
		_, isDocument := body.(*record.Progress)
		f, _ := Find(t, file.SHA256)
		f.File, f.NamedAt, f.Standalone = file, max(f.NamedAt, step.At), f.Standalone || isDocument || !aboutDirective
		f.save(t)
		if aboutDirective && t.HasViews() {
			t.Put(namerKey(file.SHA256, outbox.Find(t, id)), nil)
		}
	}
}

// CheckReason refuses what cannot be the reason for a drop.
func CheckReason(reason string) error {
	return fault.CheckWords("the reason", reason, record.MaxDropReason)
}

func checkDrop(d *record.Drop) error {
	return cmp.Or(outbox.CheckFiles(d.File), CheckReason(d.Reason))
}

func applyDrop(t table.Tables, step record.Step, d *record.Drop) error {
	f, ok := Find(t, d.SHA256)
	switch {
	case !ok || f.File != d.File:
		return fault.Errorf(fault.NotFound, "no record names the file %s with that size", d.SHA256)
	case f.Dropped() != nil:
		return fault.Errorf(fault.NotActionable, "the file %s is dropped already", d.SHA256)
	}
	f.drop = d.At(step.Seq, step.At)
	f.save(t)
	Doomed{Hash: d.SHA256}.mark(t, true)
	return nil
}

func applyRestore(t table.Tables, _ record.Step, r *record.Restore) error {
	f, _ := Find(t, r.SHA256)
	if f.Dropped() == nil || f.File != r.File {
		return fault.Errorf(fault.NotActionable, "the file %s is not dropped, or had another size", r.SHA256)
	}
	f.drop = record.Dropped{}
	f.save(t)
	Doomed{Hash: r.SHA256}.mark(t, false)
	return nil
}
