package outbox

import (
	"crypto/sha256"
	"path"
	"slices"
	"strings"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// The directives that can be claimed are in several lists, so that a claim never reads those that its filter
// passes over, however many they are. One whose subject is an absolute path is listed under each of the first
// folders of that path, and any other under noFolder.
const (
	noFolder  = ""
	anyFolder = "/"
	// maxDepth bounds what a directive costs to list. A claim within a deeper folder reads its neighbours too.
	maxDepth = 10
)

// A readyList is the directives of a tenant, topic and lane that are alike to a filter.
type readyList struct {
	tenant, topic    string
	lane             directive.Lane
	queued, editable bool
	folder           string
}

func (l readyList) timetable() table.Timetable {
	var class byte
	for i, set := range []bool{l.queued, l.editable, l.folder != noFolder} {
		if set {
			class |= 1 << i
		}
	}
	prefix := append(ready.Key().Text(l.tenant).Text(l.topic).Text(string(l.lane)), class)
	if l.folder != noFolder {
		sum := sha256.Sum256([]byte(l.folder)) // a path may be long, and hold a NUL
		prefix = prefix.Bytes(sum[:16])
	}
	return table.Timetable{Prefix: prefix, UsualRank: noPriority}
}

var noPriority = table.Key{}.Desc(0)

// foldersOf returns the folders under which a clean path is listed, outermost first.
func foldersOf(clean string) []string {
	if clean == noFolder || clean == anyFolder {
		return []string{clean}
	}
	folders, names := []string{anyFolder}, strings.SplitN(clean, "/", maxDepth+2)
	for n := 2; n <= min(len(names), maxDepth+1); n++ {
		folders = append(folders, strings.Join(names[:n], "/"))
	}
	return folders
}

// readyLists returns the lists that have the item while it can be claimed.
func (it *Item) readyLists() (lists []table.Timetable) {
	for _, folder := range foldersOf(it.Path) {
		lists = append(lists, readyList{it.Tenant, it.Topic, it.Lane, it.Queue != "", it.Candidate().Editable, folder}.timetable())
	}
	return lists
}

// Candidate returns what a filter needs to know of the item.
func (it *Item) Candidate() record.Candidate {
	needed := verbBit(fence.Read) | verbBit(fence.Report)
	return record.Candidate{ID: it.ID, Path: it.Path, Editable: it.Verbs&needed == needed}
}

// A Search is the work that a claim asks for.
type Search struct {
	Tenant, Topic string
	record.Filter
}

// admits reports whether an item of the search's tenant is such work.
func (s Search) admits(it *Item) bool {
	return it.Topic == s.Topic && s.Objection(it.Candidate()) == ""
}

// lists returns the lists that together have all that the search admits.
func (s Search) lists(lane directive.Lane, queued bool) (lists []table.Timetable) {
	folders := []string{noFolder}
	for _, dir := range s.Within {
		listed := foldersOf(path.Clean(dir))
		folders = append(folders, listed[len(listed)-1])
	}
	if len(s.Within) == 0 {
		folders = append(folders, anyFolder)
	}
	for _, folder := range folders {
		lists = append(lists, readyList{s.Tenant, s.Topic, lane, queued, true, folder}.timetable())
		if !s.Workspace {
			lists = append(lists, readyList{s.Tenant, s.Topic, lane, queued, false, folder}.timetable())
		}
	}
	return lists
}

// ready returns the first directives of each list, up to limit of them, that can be claimed by soon.
func (s Search) ready(t table.Tables, lane directive.Lane, queued bool, limit int, now, soon int64) (found []candidate) {
	for _, list := range s.lists(lane, queued) {
		for _, key := range s.first(t, list, limit, now, soon) {
			found = append(found, candidate{priority: key.DescAt(1), seq: key.IntAt(0)})
		}
	}
	return found
}

// first reads more and more of a list, while what it finds is skipped or in a neighbour of a deep folder.
func (s Search) first(t table.Tables, list table.Timetable, limit int, now, soon int64) []table.Key {
	for n := limit; ; n *= 4 {
		keys := list.Holding(t, nil, n, now, soon)
		more := len(keys) == n
		if len(s.Within)+len(s.Skip) > 0 {
			keys = slices.DeleteFunc(keys, func(key table.Key) bool { return !s.admits(stored(t, key.IntAt(0))) })
		}
		if len(keys) >= limit || !more {
			return keys
		}
	}
}
