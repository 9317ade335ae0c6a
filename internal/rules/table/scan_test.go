package table_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/table"
)

func TestNewestMergesLists(t *testing.T) {
	tables, lists := index.Scratch(true), []table.Key{table.Key("even"), table.Key("odd")}
	for seq := range int64(10) {
		table.Mark(tables, lists[seq%2].Desc(seq), true)
	}
	table.Mark(tables, lists[0].Desc(6), false)
	assert.Equal(t, []int64{7, 5, 4}, table.Newest(tables, lists, 8, 3))
	assert.Equal(t, []int64{0}, table.Newest(tables, lists, 1, 3))
}

func TestValuesComeBackInTheOrderOfTheirKeys(t *testing.T) {
	const spans, numbers table.Name = "ts", "tn"
	tables := index.Scratch(true)
	table.Save(tables, spans.Key().Text("b"), &table.Span{From: 2})
	table.Save(tables, spans.Key().Text("a"), &table.Span{From: 1})
	table.SaveInt(tables, numbers.Key(), -7)
	assert.Equal(t, []table.Span{{From: 1}, {From: 2}}, table.All[table.Span](tables, spans.Key()))
	assert.EqualValues(t, -7, table.LoadInt(tables, numbers.Key()))
	assert.Zero(t, table.LoadInt(tables, numbers.Key().Int(1)))
}
