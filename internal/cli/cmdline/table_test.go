package cmdline_test

import (
	"strings"
	"testing"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
)

func TestCellsStayText(t *testing.T) {
	var out strings.Builder
	require.NoError(t, cmdline.Table(&out, []string{"sha256", "job"}, [][]string{{" a", "x\n\x1by"}}))
	assert.Equal(t, "sha256  job\n a      x\\n\\x1by\n", out.String())
}

func TestColumnsGiveWayInOrder(t *testing.T) {
	header := []string{"NAME", "NOTE?", "PATH<", "JOB>", "WHY+"}
	for width, want := range map[string]string{
		"120": `
NAME            NOTE  PATH                        JOB                         WHY
nightly-backup  kept  /srv/www/shop/app/index.js  修复购物车里的价格计算错误  the disk is nearly full
`,
		"80": `
NAME            PATH                  JOB                  WHY
nightly-backup  ...shop/app/index.js  修复购物车里的价...  the disk is nearly
                                                           full
`,
		"40": `
NAME      PATH      JOB        WHY
nightly-  ...ex.js  修复购...  the disk
backup                         is nearly
                               full
`,
	} {
		t.Setenv("COLUMNS", width)
		var out strings.Builder
		require.NoError(t, cmdline.Table(&out, header, [][]string{{"nightly-backup", "kept", "/srv/www/shop/app/index.js", "修复购物车里的价格计算错误", "the disk is nearly full"}}))
		assert.Equal(t, want, "\n"+out.String())
	}
}

func TestColumnsThatSayNothingAreLeftOut(t *testing.T) {
	t.Setenv("COLUMNS", "30")
	for heading, rows := range map[string][][]string{
		"JOB":              {{"", "/srv/www/shop", "mend the shopping cart"}, {"", "/srv/www/shop", "b"}},
		"SUBJECT JOB":      {{"", "/srv/www/shop", "mend the shopping cart"}, {"", "/srv/www/blog", "b"}},
		"RARE SUBJECT JOB": {{"", "/srv", "a"}, {"x", "/srv", "b"}},
	} {
		var out strings.Builder
		require.NoError(t, cmdline.Table(&out, []string{"RARE~", "SUBJECT<=", "JOB>"}, rows))
		first, _, _ := strings.Cut(out.String(), "\n")
		assert.Equal(t, strings.Fields(heading), strings.Fields(first))
	}
}

func TestNoTextMakesATableTooWide(t *testing.T) {
	t.Setenv("COLUMNS", "80")
	for _, piece := range []string{"x", "a b ", "界", "😀", "❤️", "🇯🇵", "👩\u200d👧", "e\u0301", "\u0301", "\x1b[2J", "\t", "\u202e", "\xff", " "} {
		cell := strings.Repeat(piece, 300)
		var out strings.Builder
		require.NoError(t, cmdline.Table(&out, []string{"A", "B>", "C<", "D+", "E?"}, [][]string{{cell, cell, cell, cell, cell}, {"a", "b", "c", "d", "e"}}))
		for line := range strings.SplitSeq(out.String(), "\n") {
			assert.LessOrEqual(t, twwidth.Width(line), 80, "%q", piece)
			assert.Equal(t, text.Line(line), line)
		}
	}
}
