package manual_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/internal/testkit"
)

func TestManualPagesRenderWithoutWarnings(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "groff")
	sh := testkit.NewShell(t)
	for program, pastes := range map[string]string{"irin": `irin run -- sh -c 'df -h "$IRIN_SUBJECT"'`, "irind": "irind man | man -l -"} {
		page := try(sh, `"$1" man | groff -man -ww -Tutf8 -P-cbou`, program)
		assert.Empty(t, page.Stderr)
		assert.Contains(t, page.Stdout, pastes)
		assert.NotContains(t, page.Stdout, "\u2010", "a word is hyphenated")
	}
}

// typist starts the interactive shell $1 on a terminal, gives it the line $2, and then types each
// further argument and a Tab. The programs are functions there, which note what they are called with.
const typist = `
zmodload zsh/zpty
zpty shell $1
zpty -w shell "$2"'; irin() { echo "irin $*" >>../typed; }; irind() { echo "irind $*" >>../typed; }'
for line in "${@:3}"; do
  zpty -w shell 'echo ready$((6*7))'
  zpty -r shell seen '*ready42*'
  zpty -w shell "$line"$'\t'
done
zpty -w shell 'echo ended$((6*7))'
zpty -r shell seen '*ended42*'
cat ../typed
`

func TestTabCompletes(t *testing.T) {
	t.Parallel()
	var typed, want []string
	for _, c := range [][2]string{
		{"irin outb", "ox"},
		{"irin outbox he", "artbeat"},
		{"irin hand doc p", "ut"},
		{"irin outbox ack --op", "erator"},
		{"irin --dir key chain ch", "eckpoint"},
		{"irin --dir=x chain ch", "eckpoint"},
		{"irin status --js", "on"},
		{"irin chain verify outl", "ine.txt"},
		{"irin --key ou", "tline.txt"},
		{"irin run -- cat ou", "tline.txt"},
		{"irind se", "rve"},
	} {
		typed, want = append(typed, c[0]), append(want, c[0]+c[1])
	}
	for name, args := range map[string][]string{
		"bash": {"zsh", "-fc", typist, "-", "bash --norc -i", "source ../irin; source ../irind"},
		"zsh":  {"zsh", "-fc", typist, "-", "zsh -fi", "cp ../irin ../_irin; fpath+=(${PWD:h}); autoload compinit; compinit -uD; source ../irind"},
		"fish": {"fish", "--no-config", "-c", `source ../irin; source ../irind
			for line in $argv; echo (string replace -r '\S*$' '' -- $line)(complete -C $line | cut -f1)[1]; end`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testkit.Need(t, name)
			testkit.Need(t, args[0])
			sh := testkit.NewShell(t).With("TERM=dumb", "HISTFILE=") // bash saves its history as it dies, which may be after the test
			must(sh, `touch outline.txt; irin completion "$1" >../irin; irind completion "$1" >../irind`, name)
			assert.Equal(t, strings.Join(want, "\n")+"\n", must(sh, `"$@"`, append(args, typed...)...))
		})
	}
}
