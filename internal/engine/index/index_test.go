package index_test

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/table"
)

// A model is what an index should hold.
type model map[string]string

// Long keys make a deep tree of few entries.
func key(n int) table.Key { return fmt.Appendf(nil, "tt%04d%s", n, strings.Repeat("k", 300)) }

// churn changes or deletes runs of entries, so that pages split and merge.
func (m model) churn(x *index.Index, chance *rand.Rand, keys int) {
	for range 4 {
		from, remove := chance.IntN(keys), chance.IntN(3) == 0
		for n := from; n < min(keys, from+keys/4); n++ {
			if k := key(n); remove {
				x.Delete(k)
				delete(m, string(k))
			} else {
				m[string(k)] = fmt.Sprint(chance.Int())
				x.Put(k, []byte(m[string(k)]))
			}
		}
	}
}

// wrong returns the first answer that differs from the model's, or "".
func (m model) wrong(x *index.Index, keys int) string {
	for n := range keys {
		want, has := m[string(key(n))]
		if got, ok := x.Get(key(n)); ok != has || string(got) != want {
			return fmt.Sprint("entry ", n)
		}
	}
	var scanned []string
	for k := range x.Scan(nil, nil) {
		scanned = append(scanned, string(k))
	}
	if !slices.Equal(scanned, slices.Sorted(maps.Keys(m))) {
		return "the scan"
	}
	return ""
}

func TestAnIndexHoldsWhatWasPut(t *testing.T) {
	t.Parallel()
	for _, keys := range []int{4, 40, 2000} {
		x, m, chance := index.Scratch(false), model{}, rand.New(rand.NewPCG(1, 2))
		for range 40 {
			m.churn(x, chance, keys)
			require.Empty(t, m.wrong(x, keys))
			require.NoError(t, x.Flush())
			require.Empty(t, m.wrong(x, keys))
		}
		x.Close()
	}
}

// A lookup packs the changes once there are a few thousand, even in the middle of a scan.
func TestAScanOutlastsThePackingOfItsChanges(t *testing.T) {
	t.Parallel()
	const keys = 12_000
	x, m, chance := index.Scratch(false), model{}, rand.New(rand.NewPCG(11, 12))
	defer x.Close()
	for range 4 {
		m.churn(x, chance, keys)
		scanned := model{}
		for k, value := range x.Scan(nil, nil) {
			looked, _ := x.Get(k)
			require.Equal(t, value, looked)
			scanned[string(k)] = string(value)
		}
		require.Equal(t, m, scanned)
	}
}

func TestChangesThatAreBeingPackedAreNotLost(t *testing.T) {
	t.Parallel()
	const keys = 5000
	dir, m := t.TempDir(), model{}
	x, err := index.Open(dir, chain.Mark{}, nil, nil)
	require.NoError(t, err)
	require.NoError(t, x.Flush())
	putAll := func(m model, value string) {
		for n := range keys {
			m[string(key(n))] = value
			x.Put(key(n), []byte(value))
		}
		x.Get(key(0)) // It begins the packing.
	}

	putAll(m, "before a try")
	require.Error(t, x.Try(func() error {
		x.Delete(key(1))
		putAll(model{}, "in the try")
		return fs.ErrInvalid
	}))
	require.Empty(t, m.wrong(x, keys))

	putAll(m, "before the round ends")
	x.Delete(key(2))
	delete(m, string(key(2)))
	require.GreaterOrEqual(t, x.Pending(), 2*keys)
	x.Suspend()
	x, err = index.Open(dir, chain.Mark{}, nil, x)
	require.NoError(t, err)
	defer x.Close()
	require.Empty(t, m.wrong(x, keys))

	require.NoError(t, x.Flush())
	putAll(m, "before the process ends")
	require.False(t, x.SavePending(), "the overlay alone is not all")
}

func TestChangesAreLeftOnlyForTheFileThatTheyAreTo(t *testing.T) {
	t.Parallel()
	const keys = 40
	dir, m, chance := t.TempDir(), model{}, rand.New(rand.NewPCG(7, 8))
	var x *index.Index
	reopen := func() {
		if x != nil {
			x.Close()
		}
		var err error
		x, err = index.Open(dir, chain.Mark{}, nil, nil)
		require.NoError(t, err)
	}
	reopen()
	m.churn(x, chance, keys)
	require.False(t, x.SavePending(), "there is no file yet")
	for range 10 {
		m.churn(x, chance, keys)
		require.NoError(t, x.Flush())
		reopen()
		require.Zero(t, x.Pending())
		for range 2 {
			m.churn(x, chance, keys)
			require.True(t, x.SavePending())
			reopen()
			require.Empty(t, m.wrong(x, keys))
		}
	}
	x.Put(key(0), make([]byte, 1<<16))
	require.False(t, x.SavePending(), "they are too many")
	x.Close()
}

// On a file system with coarse times, another's write may leave the file's size and time as they were.
func TestAWriteThatLeavesTheSameMarkIsNoticed(t *testing.T) {
	t.Parallel()
	const keys = 40
	dir, m, chance := t.TempDir(), model{}, rand.New(rand.NewPCG(9, 10))
	path, stampPath := filepath.Join(dir, index.File), filepath.Join(dir, index.StampFile)
	open := func(earlier *index.Index) *index.Index {
		x, err := index.Open(dir, chain.Mark{}, nil, earlier)
		require.NoError(t, err)
		return x
	}
	write := func() {
		x := open(nil)
		m.churn(x, chance, keys)
		require.NoError(t, x.Flush())
		x.Close()
		// The stamp's third word is the file's time.
		stamp, second := read(t, stampPath), time.Unix(1e9, 0)
		binary.LittleEndian.PutUint64(stamp[16:], uint64(second.UnixNano()))
		require.NoError(t, os.WriteFile(stampPath, stamp, 0o600))
		require.NoError(t, os.Chtimes(path, second, second))
	}
	var server *index.Index
	for range 10 {
		write()
		server = open(server)
		require.Empty(t, m.wrong(server, keys))
		server.Suspend()
	}
	server.Close()
}

// So many changes are packed on the way, over a file and without one.
func TestManyChangesAreReadBeforeTheyAreWritten(t *testing.T) {
	t.Parallel()
	x, m, chance := index.Scratch(false), model{}, rand.New(rand.NewPCG(11, 12))
	defer x.Close()
	for round := range 3 {
		for range 12_000 {
			k := fmt.Appendf(nil, "t%c%d", 'a'+chance.IntN(3), chance.IntN(3000))
			got, ok := x.Get(k)
			if want, has := m[string(k)]; ok != has || string(got) != want {
				t.Fatalf("%s is %q, not %q", k, got, want)
			}
			if chance.IntN(3) < round {
				x.Delete(k)
				delete(m, string(k))
			} else {
				m[string(k)] = strings.Repeat("v", chance.IntN(1+chance.IntN(40)*chance.IntN(40)))
				x.Put(k, []byte(m[string(k)]))
			}
		}
		for range 2 {
			scanned := model{}
			for k, value := range x.Scan(nil, nil) {
				scanned[string(k)] = string(value)
			}
			require.True(t, maps.Equal(m, scanned))
			require.NoError(t, x.Flush())
		}
	}
}

func TestAFailedTryLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, keys := range []int{40, 9000} {
		x, m, chance := index.Scratch(false), model{}, rand.New(rand.NewPCG(5, 6))
		var try func(m model, outcomes uint, depth int) model
		try = func(before model, outcomes uint, depth int) model {
			m := maps.Clone(before)
			err := x.Try(func() error {
				m.churn(x, chance, keys)
				if x.Get(key(0)); depth > 0 { // a read has many changes packed
					m = try(m, outcomes>>1, depth-1)
					m.churn(x, chance, keys)
				}
				return []error{nil, fs.ErrInvalid}[outcomes&1]
			})
			if err != nil {
				m = before
			}
			require.Empty(t, m.wrong(x, keys))
			return m
		}
		for outcomes := range uint(4) {
			m = try(m, outcomes, 1)
		}
		x.Close()
	}
}

// Each page gets a bit flipped in every byte of its header and first two elements, with the file's
// time put back so that the stamp cannot tell.
func TestDamageIsReportedOrHarmless(t *testing.T) {
	if testing.Short() {
		t.Skip("it opens the index thousands of times")
	}
	t.Parallel()
	const keys = 160
	dir, m, chance := t.TempDir(), model{}, rand.New(rand.NewPCG(3, 4))
	path := filepath.Join(dir, index.File)
	x, err := index.Open(dir, chain.Mark{}, nil, nil)
	require.NoError(t, err)
	for range 4 {
		m.churn(x, chance, keys)
		require.NoError(t, x.Flush())
	}
	x.Close()
	sound, modified, stamp := read(t, path), stat(t, path).ModTime(), read(t, filepath.Join(dir, index.StampFile))

	noticed := 0
	// Damage to the first two pages leaves an earlier index whole, which a store catches up.
	for page := 2 * os.Getpagesize(); page < len(sound); page += os.Getpagesize() {
		for at := page; at < page+48; at++ {
			damaged := slices.Clone(sound)
			damaged[at] ^= 1 << chance.IntN(4)
			require.NoError(t, os.WriteFile(path, damaged, 0o600))
			require.NoError(t, os.Chtimes(path, modified, modified))
			require.NoError(t, os.WriteFile(filepath.Join(dir, index.StampFile), stamp, 0o600))

			x, err := index.Open(dir, chain.Mark{}, nil, nil)
			require.NoError(t, err)
			if _, deleted := os.Stat(path); deleted != nil || index.Catch(func() error {
				m := maps.Clone(m)
				if at%2 == 0 { // a write must not make the damage look sound
					m.churn(x, chance, keys/8)
					require.NoError(t, x.Flush())
				}
				require.Empty(t, m.wrong(x, keys), "damaged at byte %d", at)
				return nil
			}) != nil {
				noticed++
			}
			x.Close()
		}
	}
	require.Greater(t, noticed, 100)
}

func stat(t *testing.T, path string) fs.FileInfo {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}
