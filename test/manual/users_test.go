package manual_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/internal/testkit/provider"
)

func example(name string) string { return filepath.Join(testkit.Root(), "examples", name) }

// try runs shell code, in which $1 and so on are the arguments.
func try(sh *testkit.Shell, code string, args ...string) testkit.Result {
	return sh.Finish(sh.Program("sh", append([]string{"-ec", code, "sh"}, args...)...))
}

func must(sh *testkit.Shell, code string, args ...string) string {
	sh.T.Helper()
	result := try(sh, code, args...)
	require.Zero(sh.T, result.Status, result.Stderr)
	return result.Stdout
}

func rows(sh *testkit.Shell, status string) []client.Row {
	return testkit.Lines[client.Row](sh.T, sh.OK("outbox", "list", "--json", "--status", status))
}

func TestAnOperatorDrainsFromCron(t *testing.T) {
	t.Parallel()
	jq := testkit.Need(t, "jq")
	sh := testkit.NewShell(t).With("IRIN_DIR=")
	must(sh, `mkdir -p ~/go/bin; ln -s "$@" ~/go/bin`, filepath.Join(sh.Bin, "irin"), jq)
	cron := func() testkit.Result {
		return try(sh, `cd; env -i HOME="$HOME" LOGNAME=ops PATH=/usr/bin:/bin SHELL=/bin/sh "$1"`, example("drain.sh"))
	}

	storeless := cron()
	assert.Equal(t, 1, storeless.Status)
	assert.Contains(t, storeless.Stderr, "irin: no_store: ")

	sh.OK("init")
	assert.Zero(t, cron(), "an empty outbox sends no mail")

	submit := func(subject string) { sh.OK("submit", "--topic", "disk", "--job", "How full?", "--subject", subject) }
	submit("/")
	submit(sh.Work)
	assert.Zero(t, cron(), "nor does work that goes well")
	acked := rows(sh, "acked")
	require.Len(t, acked, 2)
	assert.Contains(t, acked[0].Account.Report, "%")
	assert.Equal(t, "ops", acked[0].Run.Worker)

	submit("--no such $(folder)")
	assert.Contains(t, cron().Stderr, " is staged")
	failed := rows(sh, "staged")
	require.Len(t, failed, 1)
	assert.EqualValues(t, 1, failed[0].Attempts, "it waits for a later round")
	assert.Contains(t, failed[0].Run.Reason, "--no such $(folder)")
}

// agent behaves like a coding agent's CLI: it wants a key, keeps state in its home, uses git, and
// would mend what it finds.
const agent = `
[ "${ANTHROPIC_API_KEY#made}" = "$ANTHROPIC_API_KEY" ] && [ -z "${OTHER_SECRET-}" ] || exit 9
mkdir -p ~/.config/agent && cat >~/.config/agent/task
sed -n 's/^Job: *//p' ~/.config/agent/task
git status --short
git log -1 --format=%s
git grep -n --full-name TODO :/
echo mended >src/main.c
`

func TestAnAgentReviewsARepository(t *testing.T) {
	t.Parallel()
	testkit.NeedSandbox(t)
	testkit.Need(t, "git")
	testkit.Need(t, "jq")
	model := httptest.NewServer(new(provider.Server))
	defer model.Close()
	sh := testkit.NewStore(t).With(provider.Env(model.URL, "made-up-key")...).With("OTHER_SECRET=x")
	must(sh, `mkdir -p ~/.config/irin/agents; echo '{"program": "sh", "api": "anthropic", "args": ["-ec"]}' >~/.config/irin/agents/script.json`)
	must(sh, `git config --global user.name test; git config --global user.email test@example.com
		git init -q repo; cd repo; mkdir src; echo '// TODO' >src/main.c; git add .; git commit -qm Start; git worktree add -q ../linked`)
	sh.OK("submit", "--topic", "review", "--job", "Older work, which is not this agent's.", "--subject", "x")

	for _, folder := range []string{"repo", "repo/src", "linked/src"} {
		report := must(sh, `cd "$1"; shift; "$@"`, folder, example("review.sh"), "script", agent)
		assert.Equal(t, "Review the last commit.\nStart\nsrc/main.c:1:// TODO\n", report, folder)
		assert.Empty(t, must(sh, `git -C "$1" status --short`, folder))
	}
	assert.Len(t, rows(sh, "staged"), 1)

	failed := try(sh, `cd repo; "$@"`, example("review.sh"), "script", "false")
	assert.Equal(t, 7, failed.Status)
	assert.Contains(t, failed.Stderr, "it ran confined")
	assert.NotRegexp(t, "--net|started in", failed.Stderr)

	fromHome := try(sh, `cd; irin run --topic review -- false`)
	assert.Regexp(t, "no network without .*--net; it started in its HOME", fromHome.Stderr)
}

func TestAnAuditorHasABundleAndNoStore(t *testing.T) {
	t.Parallel()
	owner, auditor := testkit.NewStore(t), testkit.NewShell(t).With("IRIN_DIR=")
	must(owner, `irin submit --job "Check the disk" --subject /; eval "$(irin claim --export)"; irin outbox ack --report 61%
		cd "$1"; irin chain events --json >chain.jsonl; irin key show log --pem >log.pub; irin chain checkpoint >checkpoint.txt
		irin submit --job "Check the fan" --subject /; irin chain bundle for-audit`, auditor.Work)
	audit := example("audit.sh")

	for code, edit := range map[string]string{"bad_chain": "s/61%/16%/", "chain_shorter": "$d"} {
		result := try(auditor, `sed "$2" chain.jsonl >edited; "$1" edited log.pub checkpoint.txt`, audit, edit)
		assert.Equal(t, 6, result.Status)
		assert.Contains(t, result.Stderr, "irin: "+code+": ")
	}
	assert.NoFileExists(t, filepath.Join(auditor.Work, "report.html"))

	said := must(auditor, `"$1" for-audit log.pub checkpoint.txt`, audit)
	assert.Contains(t, try(auditor, `"$1" chain.jsonl log.pub checkpoint.txt`, audit).Stderr, "chain_shorter", "it kept the bundle's checkpoint")
	assert.Regexp(t, `(?s)not checked .* any work was really done.* acked .* Check the disk`, said)
	assert.FileExists(t, filepath.Join(auditor.Work, "report.html"))

	for stumble, way := range map[string]string{
		"verify checkpoint.txt --key log.pub": "`irin chain verify --checkpoint`",
		"verify chain.jsonl --key log.pub":    "`irin chain verify FILE --key KEY`",
		"outbox list --key log.pub":           "a chain file with --chain",
	} {
		assert.Contains(t, auditor.Run(strings.Fields(stumble)...).Stderr, way)
	}
	home, err := os.ReadDir(filepath.Dir(auditor.Work))
	require.NoError(t, err)
	assert.Len(t, home, 1, "nothing was made beside the working folder")
}
