package hands

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/guard"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

const secret = "the-secret-word"

// refuses requires each command to fail in a hand, and to fail for want of permission or, with namespaces, of the file.
func (s *site) refuses(id string, commands []string, flags ...string) {
	s.t.Helper()
	var script strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&script, "(%s) 2>&1 && echo it worked; echo ====\n", command)
	}
	answers := strings.Split(s.deliver(id, script.String(), flags...), "====\n")
	require.Len(s.t, answers, len(commands)+1)
	for i, command := range commands {
		assert.Regexp(s.t, `(?i)permission denied|not permitted|cross-device|read-only|no such file|nonexistent|no_store|connection refused`, answers[i], command)
		assert.NotContains(s.t, answers[i], "it worked", command)
		assert.NotContains(s.t, answers[i], secret, command)
	}
}

func TestAHandChangesNothingOutsideItsScratchFolder(t *testing.T) {
	s := newSite(t)
	file, spool := s.write("file", "as it was"), filepath.Dir(s.write("../spool/crontabs/other", ""))
	before, err := os.Stat(file)
	require.NoError(t, err)
	s.refuses(s.submit("job"), []string{
		"echo x >new", "echo x >>file", "truncate -s 0 file", "rm -f file", "mv file moved", "mkdir new", "ln -s file new",
		"chmod 777 file", "touch -d 2001-01-01 file", "ln file ~/hard", `ln -s "$PWD/file" ~/soft && chmod 777 ~/soft`,
		"echo x >~/../new", "echo '* * * * * true' >" + spool + "/mine",
	})
	after, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, []any{before.Mode(), before.ModTime(), before.Size()}, []any{after.Mode(), after.ModTime(), after.Size()})
	assert.NoFileExists(t, spool+"/mine")

	assert.Equal(t, "700 2001\n", s.deliver(s.submit("inside"),
		`cd; [ "$HOME" = "$TMPDIR" ] && echo x >f && chmod 700 f && touch -d 2001-06-01 f && echo $(stat -c %a f) $(date -r f +%Y)`))
}

func TestAHandStartedFromTheHomeFolderCannotReadIt(t *testing.T) {
	s := newSite(t)
	key := s.write(".ssh/id_ed25519", secret)
	s.Env = append(s.Env, "HOME="+s.Work)
	s.refuses(s.submit("home"), []string{"cat " + key, "ls " + filepath.Dir(key)})
	id := s.submit("root")
	s.Work = "/"
	s.refuses(id, []string{"cat " + key})
}

func TestAHandNeverReachesTheStore(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]string{"beside the working folder": "../moved", "under it": "deep/store"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.write("deep/file", "readable")
			moved := filepath.Join(s.Work, store)
			require.NoError(t, os.Rename(s.Dir, moved))
			s.Dir = moved
			require.NoError(t, os.Symlink(s.Path("keys"), filepath.Join(s.Work, "link")))

			s.refuses(s.submit("job"), []string{
				"cat " + s.Path("keys", "log.pem"), "cat " + s.Path("keys", "worker.pem"), "cat link/signer.pem",
				"cat " + s.Path("chain.jsonl"), "cat " + s.Path("head"), "echo >>" + s.Path("chain.jsonl"),
				"irin submit --dir " + s.Dir + " --job again --subject me",
			}, "--read", s.Dir, "--read", "link")
			assert.Len(t, s.records("directive"), 1)
			assert.Equal(t, "readable", s.deliver(s.submit("next"), "cat deep/file"))
		})
	}
}

func TestReadingNeedsTheVerb(t *testing.T) {
	s := newSite(t)
	near, far := s.write("near", secret), s.write("../far/file", secret)
	s.refuses(s.submit("blind", "--action", "report"), []string{"cat " + near, "ls " + s.Work, "cat " + far}, "--read", far)
	s.refuses(s.submit("unnamed"), []string{"cat " + far})
	assert.Equal(t, secret+secret, s.deliver(s.submit("named"), "cat near "+far, "--read", far))
}

func TestAHandGetsOnlyTheVariablesNamed(t *testing.T) {
	s := newSite(t)
	s.Env = append(s.Env, "GIVEN=yes", "WITHHELD="+secret)
	id := s.submit("job")
	s.irin("run", "--env", "GIVEN", "--", "env").Exits(0)
	var names []string
	report := s.OK("outbox", "result", id)
	for line := range strings.Lines(report) {
		name, _, _ := strings.Cut(line, "=")
		names = append(names, name)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "JAVA_TOOL_OPTIONS" || name == "IRIN_INPUTS" })
	assert.ElementsMatch(t, strings.Fields("PATH LC_ALL HOME TMPDIR GIVEN IRIN_ID IRIN_JOB IRIN_SUBJECT IRIN_REPORT_FILE IRIN_HAND"), names)
	assert.Contains(t, report, "IRIN_ID="+id+"\nIRIN_JOB=job\nIRIN_SUBJECT=host-3\n")
}

func TestASymlinkGainsAHandNothing(t *testing.T) {
	s := newSite(t)
	outside := s.write("../outside", secret)
	s.refuses(s.submit("attach"), []string{
		"ln -s " + outside + " ~/a && irin hand attach ~/a",
		"ln -s " + s.Path("keys", "log.pem") + " ~/b && irin hand attach ~/b",
		"irin hand doc put progress ~/a",
	})
	assert.Empty(t, s.records("attach", "progress"))

	for name, script := range map[string]string{
		"report": `ln -s ` + outside + ` "$IRIN_REPORT_FILE"`,
		"folder": `rm -r "$IRIN_HAND"; ln -s ` + filepath.Dir(s.write("../other/report", secret)) + ` "$IRIN_HAND"`,
	} {
		id := s.submit(name)
		s.run(script, "--id", id).Exits(7)
		assert.Contains(t, s.ended(id, client.Staged, record.Exited).Reason, "its report could not be taken")
	}
	s.Start(s.Program("grep", "-r", secret, s.Dir)).Exits(1)
}

func TestAHandReachesNoUnixSocket(t *testing.T) {
	s := newSite(t)
	testkit.Need(t, "python3")
	s.write("connect.py", `import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace("@", "\0"))`)
	dir, err := os.MkdirTemp("", "at") // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var commands []string
	for _, address := range []string{dir + "/atd", "@" + dir} {
		listener, err := net.Listen("unix", address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		commands = append(commands, "python3 -S connect.py "+address)
	}
	s.refuses(s.submit("job"), commands, "--net", "--read", dir)
	s.deliver(s.submit("control"), strings.Join(commands, " && "), "--unconfined")
}

func TestTheNetworkNeedsItsFlag(t *testing.T) {
	s := newSite(t)
	testkit.Need(t, "curl")
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, requests.Add(1)) }))
	defer server.Close()
	without, with := s.submit("without"), s.submit("with")
	s.deliver(without, "! curl -s "+server.URL)
	assert.Equal(t, "1", s.deliver(with, "curl -sS "+server.URL, "--net"))
	assert.Equal(t, record.Confined, s.row(without).Run.Hand)
	assert.Equal(t, record.Networked, s.row(with).Run.Hand)
}

func TestOnlyAConfinedHandsAccountIsSigned(t *testing.T) {
	s := newSite(t)
	confined, unconfined := s.submit("confined"), s.submit("unconfined")
	s.deliver(confined, "true")
	s.deliver(unconfined, "true", "--unconfined")
	assert.Equal(t, guard.VerifiedExact, s.row(confined).WorkerProvenance.Status)
	row := s.row(unconfined)
	assert.Equal(t, guard.OpaqueHandleOnly, row.WorkerProvenance.Status)
	assert.Equal(t, record.Unconfined, row.Run.Hand)
}

func TestWhereIrinCannotConfineItClaimsNothing(t *testing.T) {
	s := newSite(t)
	// One such place is inside a confined hand.
	report := s.deliver(s.submit("job"), `cd; export IRIN_DIR=store; irin init && irin submit --job j --subject s
		irin run -- true 2>&1; echo "status $?"; echo "$(irin runs list --json | wc -l) runs"`)
	assert.Regexp(t, `(?s)cannot_confine.*status 3\n0 runs`, report)
}

// Node and Python close inherited descriptors, so `irin hand` cannot depend on one.
func TestEverydayProgramsWorkAndTheirChildrenSpeak(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{
		"sh":      `sh -c 'sh -c "irin hand say hello"'`,
		"git":     `cd; git init -q r; cd r; echo x >f; git add f; git -c user.name=t -c user.email=t@example.com commit -qm hello; irin hand say $(git log --format=%s)`,
		"python3": `python3 -c 'import subprocess; subprocess.run("irin hand say hello; true", shell=True, close_fds=True)'`,
		"node":    `node -e 'require("child_process").execSync("irin hand say hello; true")'`,
	} {
		t.Run(program, func(t *testing.T) {
			s := newSite(t)
			testkit.Need(t, program)
			s.deliver(s.submit("job"), "set -e; "+script)
			says := s.records("say")
			require.Len(t, says, 1)
			assert.Contains(t, string(says[0].Body), `"text":"hello"`)
		})
	}
}

func TestAnUnconfinedHandHasInputsAndNoLimitsUnlessNamed(t *testing.T) {
	s := newSite(t)
	first, second := s.submit("first", "--queue", "q"), s.submit("second", "--queue", "q")
	s.deliver(first, "echo passed on | irin hand attach --name note -", "--unconfined")
	assert.Equal(t, "passed on\n", s.deliver(second, `cat "$IRIN_INPUTS/previous/artifacts/note"`, "--unconfined", "--processes", "50"))
	assert.Equal(t, client.Resources{Processes: 50}, s.row(second).Run.Grant.Limits)
}
