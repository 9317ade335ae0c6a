package table_test

import (
	"iter"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/table"
)

var timetable = table.Timetable{Prefix: table.Key("tt")}

func numbers(keys []table.Key) (all []int64) {
	for _, key := range keys {
		all = append(all, key.IntAt(0))
	}
	return all
}

func TestATimetableAnswersAsAPlainListWould(t *testing.T) {
	// Few numbers, on both sides of the edges of blocks, and few moments, in any order.
	number := rapid.Custom(func(t *rapid.T) int64 {
		return rapid.Int64Range(0, 2).Draw(t, "large")<<16 + rapid.Int64Range(0, 2).Draw(t, "small")<<8 + rapid.Int64Range(-2, 1).Draw(t, "entry")
	})
	moment := rapid.Int64Range(1, 8)
	rapid.Check(t, func(t *rapid.T) {
		tables, spans := index.Scratch(true), map[int64]table.Span{}
		defer tables.Close()
		remove := func(n int64) {
			if span, ok := spans[n]; ok {
				timetable.Remove(tables, table.Key{}.Int(n), span)
				delete(spans, n)
			}
		}
		ask := func(answer func(from table.Key, limit int, now int64) []table.Key, wanted func(table.Span, int64) bool) func(*rapid.T) {
			return func(t *rapid.T) {
				from, limit, now := number.Draw(t, "from"), rapid.IntRange(1, 9).Draw(t, "limit"), moment.Draw(t, "now")
				var want []int64
				for _, n := range slices.Sorted(maps.Keys(spans)) {
					if n >= from && wanted(spans[n], now) && len(want) < limit {
						want = append(want, n)
					}
				}
				require.Equal(t, want, numbers(answer(table.Key{}.Int(from), limit, now)))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, n := range rapid.SliceOfN(number, 1, 6).Draw(t, "numbers") {
					remove(n)
					spans[n] = table.Span{From: moment.Draw(t, "from") - 1, Until: moment.Draw(t, "until")}
					timetable.Add(tables, table.Key{}.Int(n), spans[n])
				}
			},
			"remove": func(t *rapid.T) { remove(number.Draw(t, "number")) },
			"holding": ask(
				func(from table.Key, limit int, now int64) []table.Key {
					return timetable.Holding(tables, from, limit, now, now+1)
				},
				func(s table.Span, now int64) bool { return s.From <= now+1 && now < s.Until }),
			"ended": ask(
				func(from table.Key, limit int, now int64) []table.Key {
					return timetable.Ended(tables, from, limit, now)
				},
				func(s table.Span, now int64) bool { return s.Until <= now }),
			"count": func(t *rapid.T) {
				now, want := moment.Draw(t, "now"), int64(0)
				for _, span := range spans {
					if span.Until <= now {
						want++
					}
				}
				require.Equal(t, want, timetable.CountEnded(tables, now))
			},
		})
		for n := range spans {
			remove(n)
		}
		require.Empty(t, table.First(tables, timetable.Prefix, nil, 1), "summaries go with their entries")
	})
}

var ranked = table.Timetable{Prefix: table.Key("tr"), UsualRank: table.Key{}.Desc(0)}

func TestRanksKeepTheirOrder(t *testing.T) {
	rank := rapid.OneOf(rapid.Int64Range(-1, 1), rapid.Int64Range(254, 257), rapid.Int64())
	rapid.Check(t, func(t *rapid.T) {
		tables, spans := index.Scratch(true), map[string]table.Span{}
		defer tables.Close()
		for range rapid.IntRange(0, 30).Draw(t, "changes") {
			key := table.Key{}.Desc(rank.Draw(t, "rank")).Int(rapid.Int64Range(-1, 1).Draw(t, "number"))
			if span, ok := spans[string(key)]; ok {
				ranked.Remove(tables, key, span)
				delete(spans, string(key))
			} else {
				spans[string(key)] = table.Span{Until: rapid.Int64Range(1, 3).Draw(t, "until")}
				ranked.Add(tables, key, spans[string(key)])
			}
			var want []table.Key
			now := rapid.Int64Range(0, 2).Draw(t, "now")
			for _, key := range slices.Sorted(maps.Keys(spans)) {
				if now < spans[key].Until {
					want = append(want, table.Key(key))
				}
			}
			require.Equal(t, want, ranked.Holding(tables, nil, math.MaxInt, now, now))
		}
	})
}

func TestManyRanksAreFewBlocks(t *testing.T) {
	tables := &counting{Tables: index.Scratch(true)}
	for n := range int64(20_000) {
		ranked.Add(tables, table.Key{}.Desc(n*7919).Int(n), table.Span{Until: 1 + 1/(n+1)})
	}
	assert.Equal(t, []int64{0}, numbers(ranked.Holding(tables, nil, 2, 1, 1)), "only the last in line holds")
	assert.Less(t, tables.steps, 1000)
}

// counting counts the entries that scans yield.
type counting struct {
	table.Tables
	steps int
}

func (c *counting) Scan(prefix, from table.Key) iter.Seq2[table.Key, []byte] {
	return func(yield func(table.Key, []byte) bool) {
		for key, value := range c.Tables.Scan(prefix, from) {
			if c.steps++; !yield(key, value) {
				return
			}
		}
	}
}

func TestATimetablePassesOverWhatItNeedNotRead(t *testing.T) {
	const size, now, fewSteps = 70_000, 1000, 1200
	ended, delayed := table.Span{Until: now}, table.Span{From: now + 1, Until: math.MaxInt64}
	for name, c := range map[string]struct {
		even, odd table.Span
		ended     int64
		atOnce    bool
	}{
		"ended":   {ended, ended, size, true},
		"delayed": {delayed, delayed, 0, true},
		"mixed":   {ended, delayed, size / 2, false},
	} {
		t.Run(name, func(t *testing.T) {
			tables := &counting{Tables: index.Scratch(true)}
			// Each entry is first there without its delay, as a directive is before it is given back.
			for n := range int64(size) {
				timetable.Add(tables, table.Key{}.Int(n), table.Span{Until: []table.Span{c.even, c.odd}[n%2].Until})
			}
			for n := range int64(size) {
				span := []table.Span{c.even, c.odd}[n%2]
				timetable.Remove(tables, table.Key{}.Int(n), table.Span{Until: span.Until})
				timetable.Add(tables, table.Key{}.Int(n), span)
			}
			timetable.Add(tables, table.Key{}.Int(size), table.Span{Until: now + 1})
			for _, bounded := range []bool{c.atOnce, true} {
				tables.steps = 0
				assert.Equal(t, []int64{size}, numbers(timetable.Holding(tables, nil, 2, now, now)))
				assert.Equal(t, c.ended, timetable.CountEnded(tables, now))
				assert.Equal(t, bounded, tables.steps < fewSteps, tables.steps)
			}
		})
	}
}
