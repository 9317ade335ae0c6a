// Package workspace gives a hand a private copy of a folder, and turns what the hand changed into a
// patch that `git apply` takes. It runs no program, and never writes to the original.
//
// [Take] records the folder in a [Snapshot]. [Snapshot.Copy] fills a sandbox from that, as often as
// needed. [Workspace.Apply] adds an earlier patch to a copy, and [Workspace.Patch] compares a copy
// with its snapshot. So what the user does to the original meanwhile changes nothing.
//
// The original is trusted as far as git trusts it. A used copy and a patch are hostile: they are
// reached only through an [os.Root], no link in them is followed, only plain files are opened, and
// the work on them is bounded.
package workspace

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// PatchName is the name of the artifact that holds a workspace's changes.
const PatchName = "changes.patch"

// The limits of a patch. What [Workspace.Patch] makes within them, [Workspace.Apply] takes.
const (
	maxPatch    = 256 << 20 // its size, and that of each file in it
	maxContent  = 1 << 30   // all its files together, before compression
	maxText     = 4 << 20   // a larger file gets no hunks, which take many times its size in memory
	maxInMemory = 32 << 20  // a larger file is neither converted nor given as a delta
	maxNew      = 250_000   // new files and folders
	maxPath     = 3072      // with the folder above it, a path must stay within the system's 4096 bytes
	maxDepth    = 128
)

// A Box is the sandbox that holds a workspace. Its methods are those of sandbox.Sandbox.
type Box interface {
	Withholds(path string, entry fs.DirEntry) bool
	Workspace(original string) (host, inside string, err error)
	Lend(from, rel string) bool
	Allow(paths ...string) error
}

// A Workspace is one copy of a snapshot.
type Workspace struct {
	// Dir is the copy of the folder, by the path that it has for the hand.
	Dir string

	snapshot *Snapshot
	host     string           // the top of the copy, by the path that it has for irin
	applied  map[string]bool  // what Apply wrote and the folders above it, which no ignore rule takes out of the next patch
	earlier  map[string]*node // what Continue made of each path; nil if it deleted the file
}

// A node is a file, link or folder in a snapshot.
type node struct {
	name     string
	role     role
	mode     fs.FileMode
	modified time.Time

	// The content is in data, or is the file at source, or else is in the snapshot's archive.
	data         []byte
	source       string
	offset, size int64

	children []*node     // by name
	repo     *repository // of which this folder is the top
}

// A role says how a node gets into a copy. Only a watched one can be in a patch.
type role int

const (
	watched  role = iota
	ignored       // It is taken from its source at the time of copying.
	withheld      // It is not in the copy.
	borrowed      // It is a folder of git's objects, which the copy reads in place if it can.
)

// child returns the node of that name in a folder, or nil. The folder may be nil too.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(n.children, name, func(child *node, name string) int { return strings.Compare(child.name, name) })
	if !found {
		return nil
	}
	return n.children[i]
}

// put adds nodes to a folder, in place of any that have their names.
func (n *node) put(children ...*node) *node {
	for _, child := range children {
		n.children = append(slices.DeleteFunc(n.children, func(old *node) bool { return old.name == child.name }), child)
	}
	slices.SortFunc(n.children, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	return n
}

// at returns the node at a path, or nil.
func (n *node) at(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		n = n.child(name)
	}
	return n
}

// lastOn follows a path as far as there are nodes.
func (n *node) lastOn(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		child := n.child(name)
		if child == nil {
			break
		}
		n = child
	}
	return n
}

func newFolder(name string, children ...*node) *node {
	return (&node{name: name, mode: os.ModeDir | 0o755, modified: time.Now()}).put(children...)
}

func newFile(name string, data []byte) *node {
	return &node{name: name, mode: 0o644, modified: time.Now(), data: append([]byte{}, data...), size: int64(len(data))}
}

// within reports whether path is dir or lies beneath it. Both are clean and absolute.
func within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
