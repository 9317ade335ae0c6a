package realpath_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/realpath"
)

func TestWithin(t *testing.T) {
	top := t.TempDir()
	t.Chdir(top)
	for _, dir := range []string{"store/deep", "store2", "other/deep"} {
		require.NoError(t, os.MkdirAll(dir, 0o700))
	}
	require.NoError(t, os.WriteFile("store/file", nil, 0o600))
	for link, target := range map[string]string{
		"alias": "store", "in": top + "/store/deep", "to-file": "store/file", "dangling": "store/new/file",
		"store/out": "../other/deep", "loop": "loop", "store/loop": "loop",
	} {
		require.NoError(t, os.Symlink(target, link))
	}
	for path, want := range map[string]bool{
		"store": true, "store/": true, "store/file": true, top + "/store/deep": true, "other/../store/deep": true,
		"store/missing/too": true, "alias/missing": true, "in": true, "in/../missing": true, "to-file": true, "dangling": true,
		"store/file/under-a-file": true, "store/loop": true,
		".": false, "/": false, "store2": false, "store/..": false, "missing/too": false, "loop": false,
		"store/out": false, "store/out/missing": false, "store/out/../missing": false,
	} {
		for _, dir := range []string{"store", "alias", top + "/store/"} {
			assert.Equal(t, want, realpath.Within(path, dir), "%s in %s", path, dir)
		}
	}
	assert.True(t, realpath.Within("missing", "/"))
	assert.False(t, realpath.Within("missing/file", "missing"))
	assert.False(t, realpath.Within("store", ""))

	t.Chdir(top + "/in") // $PWD now has a link in it
	assert.True(t, realpath.Within("../missing", top+"/store"))
}
