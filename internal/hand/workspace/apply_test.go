package workspace_test

import (
	"bytes"
	"crypto"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/hand/git/gitpatch"
	"github.com/irin/irin/internal/hand/workspace"
)

func state(mode gitpatch.Mode, content string) gitpatch.State {
	id, _ := gitpatch.ID(crypto.SHA1, io.NewSectionReader(strings.NewReader(content), 0, int64(len(content))))
	return gitpatch.State{Mode: mode, ID: id}
}

func creates(path string, mode gitpatch.Mode, content string) string {
	return string(gitpatch.Header{Path: path, New: state(mode, content)}.Text(nil, []byte(content)))
}

func edits(path, before, after string) string {
	header := gitpatch.Header{Path: path, Old: state(gitpatch.Regular, before), New: state(gitpatch.Regular, after)}
	return string(header.Text([]byte(before), []byte(after)))
}

func TestAHostilePatchIsRefused(t *testing.T) {
	outside := project(t, `echo old >f`)
	top := project(t, `mkdir -p sub/out sub/d; cd sub; echo out >.gitignore; echo old | tee f d/f >.env; ln -s `+outside+` away; ln -s d near; cd ..; commit`)
	snapshot := take(t, top+"/sub", workspace.Options{})
	file := func(path string) string { return creates(path, gitpatch.Regular, "x\n") }
	binary, err := gitpatch.Header{Path: "sub/b", New: state(gitpatch.Regular, "\x00a")}.Binary(strings.NewReader("\x00b"), 2, 1000)
	require.NoError(t, err)
	for name, patch := range map[string]string{
		"not a patch":             "hello\n",
		"up":                      file("sub/../../x"),
		"absolute":                file(outside + "/x"),
		"outside the folder":      file("x"),
		"a hook":                  file("sub/.git/hooks/pre-commit"),
		"a hook in capitals":      file("sub/.GIT/hooks/pre-commit"),
		"through a link":          file("sub/away/x"),
		"through an inner link":   file("sub/near/x"),
		"through its own link":    creates("sub/l", gitpatch.Link, "../.git") + file("sub/l/hooks/pre-commit"),
		"an edit through a link":  edits("sub/away/f", "old\n", "new\n"),
		"an edit of a link":       edits("sub/near", "d", "new\n"),
		"a withheld file":         file("sub/.env"),
		"an ignored folder":       file("sub/out/x"),
		"over a file":             file("sub/f"),
		"over a folder":           file("sub/d"),
		"under a file":            file("sub/f/x"),
		"twice":                   edits("sub/f", "old\n", "1\n") + edits("sub/f", "1\n", "2\n"),
		"too deep":                file("sub/" + strings.Repeat("d/", 200) + "x"),
		"another text":            edits("sub/f", "other\n", "new\n"),
		"deleting another text":   string(gitpatch.Header{Path: "sub/f", Old: state(gitpatch.Regular, "other\n")}.Text([]byte("other\n"), nil)),
		"set-user-ID":             strings.Replace(file("sub/x"), "100644", "104755", 1),
		"a submodule":             strings.Replace(file("sub/x"), "100644", "160000", 1),
		"two names":               strings.Replace(file("sub/x"), "a/sub/x", "a/sub/y", 1),
		"a rename":                "diff --git a/sub/f b/sub/g\nsimilarity index 100%\nrename from sub/f\nrename to sub/g\n",
		"cut short":               strings.TrimSuffix(file("sub/x"), "+x\n"),
		"a huge hunk":             strings.Replace(file("sub/x"), "+1,1", "+1,9999999999999", 1),
		"damaged content":         string(binary),
		"a huge binary":           strings.Replace(string(binary), "literal 2", "literal 999999999999", 1),
		"a binary of a size less": strings.Replace(string(binary), "literal 2", "literal -1", 1),
	} {
		w := fresh(t, snapshot)
		require.ErrorIs(t, w.Apply(t.Context(), strings.NewReader(patch)), workspace.ErrDoesNotApply, name)
		assert.Equal(t, "f\nold\nf\n", sh(t, w.Dir, `ls ../.git/hooks; ls "$1"; cat "$1/f"; ls d`, outside), name)
	}
}

func FuzzApply(f *testing.F) {
	dir := tempDir(f)
	sh(f, dir, `mkdir d; seq 20 | tee d/f >f; ln -s d l; printf '\0' >b`)
	snapshot := take(f, dir, workspace.Options{})
	w := fresh(f, snapshot)
	sh(f, w.Dir, `sed -i 's/^1.$/x/' f; rm -r d l; ln -s f d; echo x >>b; printf x >l; chmod +x f`)
	f.Add(patchOf(f, w).Data)
	f.Fuzz(func(t *testing.T, patch []byte) {
		w := fresh(t, snapshot)
		if err := w.Apply(t.Context(), bytes.NewReader(patch)); err != nil {
			require.ErrorIs(t, err, workspace.ErrDoesNotApply)
			return
		}
		again := fresh(t, snapshot)
		require.NoError(t, again.Apply(t.Context(), bytes.NewReader(patchOf(t, w).Data)))
		require.Equal(t, tree(t, w.Dir), tree(t, again.Dir))
	})
}
