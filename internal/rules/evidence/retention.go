package evidence

import (
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/table"
)

// Outlived reports whether a file is kept, though no record has named it since a moment and no work can
// still need it. A final step's files are needed until its queue is drained.
func (f *File) Outlived(t table.Tables, moment, now int64) bool {
	return f.Dropped() == nil && !f.Standalone && f.NamedAt < moment && !f.anyNamer(t, now, func(it *outbox.Item) bool {
		if it.Queue != "" {
			if _, unfinished := new(outbox.LoadQueue(t, it.Tenant, it.Queue)).Head(t, it.Tenant, now); unfinished {
				return true
			}
		}
		return !it.Status.Final()
	})
}

// NamedBy reports whether a directive of a tenant names the file.
func (f *File) NamedBy(t table.Tables, tenant string) bool {
	return f.anyNamer(t, 0, func(it *outbox.Item) bool { return it.Tenant == tenant })
}

// OnlyOf reports whether no directive of another tenant names the file.
func (f *File) OnlyOf(t table.Tables, tenant string) bool {
	return !f.anyNamer(t, 0, func(it *outbox.Item) bool { return it.Tenant != tenant })
}

func (f *File) anyNamer(t table.Tables, now int64, test func(*outbox.Item) bool) bool {
	for seq := range Directives(t, f.SHA256) {
		if test(new(outbox.Load(t, seq, now))) {
			return true
		}
	}
	return false
}
