package durability

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/store"
)

// indexedSite has an index of several pages that has been written twice, and changes pending on it.
func indexedSite(t testing.TB, env ...string) site {
	s := usedSite(t, env...)
	s.submit("third", 24)
	s.OK("claim", "--limit", "4")
	s.submit("fourth", 24)
	s.flushIndex()
	s.claim()
	require.FileExists(t, s.Path(index.File))
	return s
}

// flushIndex has the changes that are pending written to the index file.
func (s site) flushIndex() {
	require.NoError(s.T, s.open().View(func(tx *store.Tx) error { tx.KeepDerived(); return nil }))
}

// answers runs commands that read and write, and returns what they say and the chain they leave.
func (s site) answers() []string {
	return []string{
		s.OK("claim", "--limit", "200", "--json"),
		s.OK("submit", s.file(proposals("third", 25))),
		s.list(),
		s.OK("status", "--json"),
		string(s.chain()),
	}
}

func TestAnIndexOfAnotherTimeOrLogChangesNoAnswer(t *testing.T) {
	t.Parallel()
	older := indexedSite(t)
	base, fork := older.clone(t), older.clone(t)
	base.submit("fifth", 24)
	fork.submit("other", 24)
	newer := base.clone(t)
	newer.submit("sixth", 24)
	flushed := newer.clone(t)
	flushed.flushIndex()
	want := base.clone(t).answers()

	for name, from := range map[string]site{
		"stale": older, "newer": newer, "flushed": flushed, "forked": fork, "foreign": indexedSite(t, "IRIN_SEED=another"),
	} {
		for _, files := range [][]string{{index.File}, {index.StampFile}, {index.File, index.StampFile}} {
			t.Run(fmt.Sprint(name, files), func(t *testing.T) {
				s := base.clone(t)
				s.copyFrom(from, files...)
				require.Equal(t, want, s.answers())
			})
		}
	}
	for _, name := range []string{index.File, index.StampFile} {
		t.Run("deleted "+name, func(t *testing.T) {
			s := base.clone(t)
			s.remove(name)
			require.Equal(t, want, s.answers())
		})
	}
}

func TestDamagedPendingChangesChangeNoAnswer(t *testing.T) {
	t.Parallel()
	base := indexedSite(t)
	sound, want := base.read(index.StampFile), base.clone(t).answers()
	require.Greater(t, len(sound), 500, "a claim's changes are pending")
	for at := 8; at < 500; at += 1 + at/8 {
		flipped := bytes.Clone(sound)
		flipped[at] ^= 1
		for name, data := range map[string][]byte{"cut": sound[:at], "flipped": flipped} {
			t.Run(fmt.Sprint(name, " at ", at), func(t *testing.T) {
				s := base.clone(t)
				s.write(index.StampFile, data)
				require.Equal(t, want, s.answers())
			})
		}
	}
}

func TestADamagedIndexChangesNoAnswer(t *testing.T) {
	t.Parallel()
	base := indexedSite(t)
	sound, want := base.read(index.File), base.clone(t).answers()
	page := os.Getpagesize()
	flip := func(at int, bits byte) []byte {
		data := bytes.Clone(sound)
		data[at] ^= bits
		return data
	}
	damaged := map[string][]byte{"emptied": nil, "halved": sound[:len(sound)/2], "zeroed": make([]byte, len(sound))}
	chance := rand.New(rand.NewPCG(1, 2))
	for at := 0; at < len(sound); at += page {
		damaged[fmt.Sprint("page zeroed at ", at)] = slices.Concat(sound[:at], make([]byte, page), sound[at+page:])
		// No entry's checksum covers the numbers by which bbolt finds it: a page's count of entries,
		// and the page that a branch's first entry leads to.
		count := int(binary.LittleEndian.Uint16(sound[at+10:]))
		damaged[fmt.Sprint("count at ", at)] = flip(at+10, byte(count^max(count-1, 0)))
		if sound[at+8] == 1 {
			for target := range len(sound) / page {
				damaged[fmt.Sprint("branch at ", at, " to ", target)] = flip(at+24, sound[at+24]^byte(target))
			}
		}
		somewhere := at + chance.IntN(page/2)
		damaged[fmt.Sprint("bit at ", somewhere)] = flip(somewhere, 1<<chance.IntN(8))
	}
	for name, data := range damaged {
		t.Run(name, func(t *testing.T) {
			s := base.clone(t)
			s.writeAsOf(base, index.File, data) // as a failing disk would: the stamp does not show it
			require.Equal(t, want, s.answers())
		})
	}
}
