package testkit

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// Nowhere requires that no eight bytes in a row of any secret are in the store, in its HTML report or
// in what was printed.
func (sh *Shell) Nowhere(printed string, secrets ...string) {
	sh.T.Helper()
	page := filepath.Join(sh.T.TempDir(), "report.html")
	sh.OK("report", "-o", page)
	places := map[string]string{"what was printed": printed}
	for _, root := range []string{sh.Dir, page} {
		require.NoError(sh.T, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path) //nolint:gosec // The test made the folder.
			places[path] = string(data)
			return err
		}))
	}
	for place, content := range places {
		for _, secret := range secrets {
			for i := range len(secret) - 7 {
				if at := strings.Index(content, secret[i:i+8]); at >= 0 {
					sh.T.Fatalf("%s has a secret: %q", place, content[max(0, at-60):at+8])
				}
			}
		}
	}
}
