package workspace_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/hand/git/gitpatch"
	"github.com/irin/irin/internal/hand/workspace"
)

const convertFunctions = `rot() { git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'; }
to() { iconv -f UTF-8 -t "$1"; }
large() { yes "$(printf '%0999d\r' 0)" | head -n 4300; }
`

// applyAsTold applies a patch with git, and then runs the command that its note gives.
func applyAsTold(t *testing.T, dir string, patch *workspace.Patch) {
	t.Helper()
	gitApply(t, dir, patch)
	if _, command, ok := strings.Cut(patch.Note(), " into: "); ok {
		sh(t, dir, `printf %s "$1" | `+command, string(patch.Data))
	}
}

func TestFilesThatGitConvertsApply(t *testing.T) {
	for name, c := range map[string]struct {
		before, hand string
		raw          []string
	}{
		"filter": {
			`rot; echo '*.x filter=rot' >.gitattributes; echo old | tee a.x gone.x d.x mode.x >link.x; printf '\0a' >bin.x`,
			`echo new | tee a.x >new.x; rm gone.x d.x link.x; mkdir d.x; echo in >d.x/f; ln -s a.x link.x; echo b >>bin.x; chmod +x mode.x`,
			[]string{"a.x", "bin.x", "d.x", "d.x/f", "gone.x", "link.x", "mode.x", "new.x"},
		},
		"macros, quotes and overrides": {
			`rot; printf '[attr]m filter=rot\n*.x m\n"a b" m\nno.x -filter\n#c m\n' >../.gitattributes; mkdir d; echo '*.x !filter' >d/.gitattributes
			echo 'sub/i m' >../.git/info/attributes; echo old | tee a.x no.x d/a.x 'a b' '#c' >i`,
			`echo new | tee a.x no.x d/a.x 'a b' '#c' >i`, []string{"a b", "a.x", "i"},
		},
		"a filter that the patch adds": {`rot; echo old >a.x`, `echo '*.x filter=rot' >.gitattributes; echo new | tee a.x >b.x`, []string{"a.x", "b.x"}},
		"ident": {
			`echo '*.c ident' >.gitattributes; printf '$Id$\nold\n' | tee a.c >gone.c; commit_here; rm a.c gone.c; git checkout -q .`,
			`printf '$Id: %s $\nnew\n' "$(printf '$Id$\nnew\n' | git hash-object --stdin)" >a.c; rm gone.c`, nil,
		},
		"UTF-16": {
			`printf 'a working-tree-encoding=UTF-16\nb working-tree-encoding=utf-16be\nc working-tree-encoding=UTF-16LE-BOM\n' >.gitattributes
			echo old | to UTF-16 >a; printf 'old\r\n' | to UTF-16BE >b`,
			`echo 'né 😀' | to UTF-16 | tee a >c; printf 'new\r\n' | to UTF-16BE >b`, nil,
		},
		"other encodings": {
			`printf 'a working-tree-encoding=ISO-8859-1\nb working-tree-encoding=UTF-16\n' >.gitattributes; echo é | to ISO-8859-1 >a; printf '\376\377\0a' >b`,
			`echo è | to ISO-8859-1 >a; printf '\0b' >>b`, []string{"a", "b"},
		},
		"text=auto": {
			`echo '* text=auto' >.gitattributes; large | tee a gone >lf; printf 'a\r\n' >small; printf '\0\r\n' >bin`,
			`printf 'b\r\n' | tee -a a small >>bin; rm gone; sed -i 's/\r//' lf`, []string{"lf"},
		},
		"text, with a NUL": {`echo 'a text' >.gitattributes; printf '\0\r\n' >a`, `printf 'b\r\n' >>a`, nil},
		"autocrlf":         {`git config core.autocrlf input; echo 'b binary' >.gitattributes; large | tee a >b`, `printf 'b\r\n' | tee -a a >>b`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := project(t, convertFunctions+`commit_here() { (cd ..; commit); }; git init -q --object-format=sha256; mkdir sub; cd sub; echo 1 >plain
				`+c.before+`; commit_here`) + "/sub"
			snapshot := take(t, dir, workspace.Options{})
			w, check := fresh(t, snapshot), fresh(t, snapshot)
			sh(t, w.Dir, convertFunctions+`echo 2 >plain; `+c.hand)
			patch := patchOf(t, w)
			assert.Equal(t, c.raw, patch.Raw)
			assert.Zero(t, patch.Omitted)

			require.NoError(t, check.Apply(t.Context(), bytes.NewReader(patch.Data)))
			applyAsTold(t, dir, patch)
			assert.Empty(t, sh(t, w.Dir, `diff -rq . "$1"; diff -rq . "$2"`, dir, check.Dir))
			next := copyOf(t, dir)
			require.NoError(t, next.Apply(t.Context(), bytes.NewReader(patch.Data)), "once it has been applied")
			assert.Empty(t, patchOf(t, next).Data)
		})
	}
}

func TestAFileThatHeldASecretCanBeEdited(t *testing.T) {
	const word = "production"
	var secrets secret.Set
	secrets.AddValue("NODE_ENV", word)
	secrets.AddValue("API_KEY", "made-up-key-0123456789")
	dir := project(t, `echo '* text=auto' >.gitattributes; (echo production; seq 20) | tee far near >other; echo 'a = production, 1' >line
		printf 'production\r\n1\r\n' >crlf; commit`)
	snapshot := take(t, dir, workspace.Options{})
	w, check := fresh(t, snapshot), fresh(t, snapshot)
	sh(t, w.Dir, `sed -i s/20/x/ far; sed -i s/1/x/ near line crlf; echo made-up-key-0123456789 >>other`)
	patch, err := w.Patch(t.Context(), workspace.PatchOptions{Secrets: secrets})
	require.NoError(t, err)
	assert.Equal(t, []string{"crlf", "far", "line", "near"}, changed(patch))
	assert.Contains(t, leftOut(patch)["other"], "it holds the secret")
	assert.Contains(t, string(patch.Data), "-20\n+x\n")
	assert.NotContains(t, string(patch.Data), word)
	for rest := patch.Data; len(rest) > 0; {
		var e gitpatch.Entry
		e, rest, err = gitpatch.Next(rest)
		require.NoError(t, err)
		if e.Binary {
			content, err := e.Content()
			require.NoError(t, err)
			inflated, err := io.ReadAll(content)
			require.NoError(t, err)
			assert.NotContains(t, string(inflated), word)
		}
	}
	require.NoError(t, check.Apply(t.Context(), bytes.NewReader(patch.Data)))
	gitApply(t, dir, patch)
	assert.Empty(t, sh(t, w.Dir, `diff -rq -x .git -x other . "$1"; diff -rq -x .git "$1" "$2"`, dir, check.Dir))
}

func TestAnEarlierStepsChangeOutlastsOneThatIsLeftOut(t *testing.T) {
	const key = "made-up-key-0123456789"
	var secrets secret.Set
	secrets.AddValue("API_KEY", key)
	dir := project(t, `echo 0 | tee edited gone mode large >untouched; commit`)
	first, second := copyOf(t, dir), copyOf(t, dir)
	sh(t, first.Dir, `echo 1 | tee edited large >new; rm gone; chmod +x mode; ln -s new link`)
	require.NoError(t, second.Continue(t.Context(), bytes.NewReader(patchOf(t, first).Data), workspace.Step{Dir: dir}))
	sh(t, second.Dir, `rm link; echo $1 | tee -a edited new gone mode link >>untouched; truncate -s 1G large`, key)
	patch, err := second.Patch(t.Context(), workspace.PatchOptions{Secrets: secrets})
	require.NoError(t, err)
	assert.Equal(t, "it holds the secret API_KEY; the earlier step's version is kept", leftOut(patch)["edited"])
	assert.Equal(t, "it holds the secret API_KEY", leftOut(patch)["untouched"])
	gitApply(t, dir, patch)
	assert.Equal(t, tree(t, first.Dir), tree(t, dir))
}
