package durability

import (
	"bytes"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// watchIndex returns a check that the index file has not been deleted since, as a rebuild would.
func (s site) watchIndex() (requireKept func()) {
	file, err := os.Open(s.Path(index.File))
	require.NoError(s.T, err)
	s.T.Cleanup(func() { _ = file.Close() })
	return func() {
		s.T.Helper()
		var stat syscall.Stat_t
		require.NoError(s.T, syscall.Fstat(int(file.Fd()), &stat))
		require.NotZero(s.T, stat.Nlink, "the index was discarded")
	}
}

// open opens the store as a server does.
func (s site) open() *store.Store {
	st, err := store.Open(s.Dir, store.Options{Now: now, LongLived: true})
	require.NoError(s.T, err)
	return st
}

func addRecord(tx *store.Tx) error { return tx.Add(&record.Config{Key: "lane.internal", Value: "2"}) }

// Neither a claim nor a submission reads the line that is edited.
func TestAnyEditStopsWriters(t *testing.T) {
	t.Parallel()
	base := indexedSite(t)
	_, commit := unacknowledged(t)
	edited := edit(base.chain(), "first-0")
	for name, change := range map[string]func(site){
		"and a newline":   func(s site) { s.write(chain.ChainFile, slices.Concat(edited, []byte("\n"))) },
		"and a torn tail": func(s site) { s.write(chain.ChainFile, slices.Concat(edited, commit[:100])) },
		"with the time put back": func(s site) {
			time.Sleep(20 * time.Millisecond) // some kernels date files by the timer's tick
			s.writeAsOf(s, chain.ChainFile, edited)
		},
		"in a new file with the old time": func(s site) {
			info, err := os.Stat(s.Path(chain.ChainFile))
			require.NoError(s.T, err)
			s.write("new", edited)
			require.NoError(s.T, os.Chtimes(s.Path("new"), info.ModTime(), info.ModTime()))
			require.NoError(s.T, os.Rename(s.Path("new"), s.Path(chain.ChainFile)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := base.clone(t)
			server := s.open()
			for range 20 {
				require.NoError(t, server.View(func(*store.Tx) error { return nil }))
			}
			change(s)
			found := s.chain()
			s.refuses("claim")
			s.refuses("submit", s.file(proposals("new", 1)))
			require.ErrorAs(t, server.Update(addRecord), new(*chain.Error))
			require.Equal(t, found, s.chain())
		})
	}
}

func TestAnEditDuringARoundStopsTheNext(t *testing.T) {
	t.Parallel()
	base := indexedSite(t)
	for name, do := range map[string]func(*store.Store, func()) error{
		"view": func(st *store.Store, during func()) error {
			return st.View(func(*store.Tx) error { during(); return nil })
		},
		"update": func(st *store.Store, during func()) error {
			return st.Update(func(tx *store.Tx) error { during(); return addRecord(tx) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := base.clone(t)
			server := s.open()
			require.NoError(t, do(server, func() {
				time.Sleep(20 * time.Millisecond)
				s.write(chain.ChainFile, edit(s.chain(), "first-0"))
			}))
			require.ErrorAs(t, server.Update(addRecord), new(*chain.Error))
		})
	}
}

// A write through a page that is already dirty changes none of the file's times.
func TestAServerFindsAnEditThatLeftNoTrace(t *testing.T) {
	t.Parallel()
	s := indexedSite(t)
	file, err := os.OpenFile(s.Path(chain.ChainFile), os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	sound := s.chain()
	mapped, err := syscall.Mmap(int(file.Fd()), 0, len(sound), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	require.NoError(t, err)
	defer func() { require.NoError(t, syscall.Munmap(mapped)) }()
	at, server := bytes.Index(sound, []byte("first-0")), s.open()
	view := func() error { return server.View(func(*store.Tx) error { return nil }) }
	mapped[at] = 'f'
	require.NoError(t, view())
	mapped[at] = 'F'
	for n := records(sound); n > 0 && err == nil; n-- {
		err = view()
	}
	require.ErrorAs(t, err, new(*chain.Error))
	s.refuses("claim")
}

func TestALongChainIsCheckedInSteps(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes a chain that takes two rounds to check")
	}
	t.Parallel()
	const each = 8000
	s := newSite(t)
	s.OK("submit", s.file(bytes.ReplaceAll(proposals("long", store.MaxRoundBytes/each), []byte("磁盘"), bytes.Repeat([]byte("x"), each))))
	s.submit("late", 1)
	s.submit("last", 1)
	requireKept, sound := s.watchIndex(), s.chain()
	s.write(chain.ChainFile, sound)
	s.claim()
	requireKept()
	s.write(chain.ChainFile, edit(s.chain(), "late-0"))
	s.refuses("claim")
}

func TestASoundIndexIsKept(t *testing.T) {
	t.Parallel()
	base := indexedSite(t)
	// failing has a submission meet a fault at its first call of a kind on a file, once the chain is written.
	failing := func(op testkit.Op, name string, fault error) func(site) {
		return func(s site) {
			written := false
			result, _ := s.Intercept(s.Command("submit", s.file(proposals("new", 1))), func(_ int, call testkit.Call) error {
				if written = written || call.Path == s.Path(chain.ChainFile); written && call == (testkit.Call{Op: op, Path: s.Path(name)}) {
					return fault
				}
				return nil
			})
			require.NotZero(s.T, result.Status)
		}
	}
	for name, befall := range map[string]func(site){
		"a write without space":    failing(testkit.Write, chain.ChainFile, syscall.ENOSPC),
		"a flush without space":    failing(testkit.Flush, chain.ChainFile, syscall.ENOSPC),
		"a crash before the head":  failing(testkit.Write, chain.HeadFile, testkit.ErrKill),
		"a crash before the stamp": failing(testkit.Write, index.StampFile, testkit.ErrKill),
		"a chain written again":    func(s site) { s.write(chain.ChainFile, s.chain()) },
		"a torn tail":              func(s site) { s.write(chain.ChainFile, append(s.chain(), "{"...)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := base.clone(t)
			s.list()
			requireKept := s.watchIndex()
			befall(s)
			s.claim()
			requireKept()
			s.verify()
		})
	}
}

func TestAnIndexThatCannotBeWrittenIsSaidOnce(t *testing.T) {
	t.Parallel()
	base := indexedSite(t)
	for _, name := range []string{index.File, index.StampFile} {
		t.Run(name, func(t *testing.T) {
			s := base.clone(t)
			requireKept := s.watchIndex()
			result, _ := s.Intercept(s.Command("submit", "--json", s.file(proposals("new", 300))), func(_ int, call testkit.Call) error {
				if call.Path == s.Path(name) {
					return syscall.ENOSPC
				}
				return nil
			})
			require.Zero(t, result.Status, result.Stderr)
			require.Regexp(t, "^irin: warning: the index could not be written.*no space left on device\n$", result.Stderr)
			require.Empty(t, s.Run("status").Stderr)
			requireKept()
		})
	}
}
