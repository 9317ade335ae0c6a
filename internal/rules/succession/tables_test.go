package succession_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fates says what a succession does about each table.
var fates = map[string]string{
	"carried":                            "ai an ap at cv da dn dr ds dt dv kk kn ks kt mp pk pp ps",
	"carried for the latest days or IDs": "ar ga md od pd pi",
	"carried for the documents":          "ef",
	"must be settled first":              "ex oi op pe pl pq",
	"must be read first":                 "ia ic id if ii il ir it",
	"left with the directives":           "en mc ol oq os vc vd ve vf vj vk vl vn vo vq vr vs vt vu vw vx vy",
	"noted again by the producer":        "pf",
	"of no use to the next log":          "cc ci ln lp ne pu sa tc tg tn tp ts",
}

func TestEveryTableHasItsFate(t *testing.T) {
	var decided, declared []string
	for _, names := range fates {
		decided = append(decided, strings.Fields(names)...)
	}
	internal, declaration := os.DirFS("../.."), regexp.MustCompile(`table\.Name(?: = |\()"(..)"`)
	require.NoError(t, fs.WalkDir(internal, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(internal, path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			declared = append(declared, string(match[1]))
			assert.Contains(t, decided, string(match[1]),
				"%s has a new table. Have Carried carry it, or have it block a log's close, or leave it behind; then list it in fates.", path)
		}
		return err
	}))
	assert.Subset(t, declared, decided, "fates lists a table that is gone")
}
