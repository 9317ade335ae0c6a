package hands

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/testkit"
)

func TestWorkCanBeWatchedWhileItRuns(t *testing.T) {
	s := newSite(t)
	s.OK("config", "set", "gate.command", "echo sound")
	finished, id := s.submit("finished"), s.submit("job")
	s.deliver(finished, attachDisks+"echo one disk", "--worker", "early")
	cursor := strconv.FormatInt(s.records("ack")[0].Seq, 10)
	follower := s.irin("chain", "events", "--after", cursor, "--follow", "--limit", "2")
	irin := s.run(attachDisks+held, "--worker", "late", "--lease", "5m")

	assert.Regexp(t, `^\d+ .* claim .*late\n\d+ .* attach .*\n$`, follower.exits(0))
	runs := s.runs()
	require.Len(t, runs, 2)
	open, closed := runs[0], runs[1]
	assert.Equal(t, []any{"late", (*record.Cause)(nil)}, []any{open.Worker, open.EndCause})
	assert.Equal(t, "sda\n", s.OK("runs", "artifact", id, "disks"))
	assert.Equal(t, []any{"early", record.Delivered, *closed.ClosedAtMS - closed.OpenedAtMS, "one disk\n", "disks", "sound\n"},
		[]any{closed.Worker, *closed.EndCause, closed.DurationMS, closed.Account.Report, closed.Account.Artifacts[0].Name, closed.Gate.Output})
	s.OK("chain", "verify")
	s.release(id, 0)
	irin.exits(0)
}

func TestFollowingALogWaitsForItsRun(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	follower := s.Command("runs", "log", id, "--follow")
	stdout, err := follower.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follower.Start())
	t.Cleanup(func() { _ = follower.Process.Kill() })
	s.irin("runs", "log", id).exits(5)

	irin := s.run(`trap "echo last" EXIT; ` + held)
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())
	assert.Equal(t, "started", lines.Text())
	s.release(id, 0)
	irin.exits(0)
	require.True(t, lines.Scan())
	assert.Equal(t, "last", lines.Text())
	assert.False(t, lines.Scan())
	assert.NoError(t, follower.Wait())
}

func TestOutputPastTheCapIsCutInBoundedMemory(t *testing.T) {
	const printed = 400 << 20 // as one line
	s := newSite(t)
	id := s.submit("job")
	// The gate runs when all the output has been handled, and holds irin up to be measured.
	s.OK("config", "set", "gate.command", "cd "+s.Work+"; touch judging; read -r line <job")
	irin := s.run(fmt.Sprintf("head -c %d /dev/zero", printed))
	s.await("the gate runs", func() bool { _, err := os.Stat(s.Work + "/judging"); return err == nil })
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", irin.cmd.Process.Pid))
	require.NoError(t, err)
	peakKiB := s.numbers(regexp.MustCompile(`VmHWM.*`).FindString(string(status)))[0]
	t.Logf("irin's peak memory was %d MiB", peakKiB>>10)
	assert.Less(t, peakKiB<<10, 6*record.MaxOutput)
	s.release(id, 0)
	irin.exits(0)

	output := s.row(id).Run.Output
	assert.Equal(t, []int64{record.MaxOutput, printed - record.MaxOutput}, []int64{output.Log.Size, output.Cut})
	assert.Contains(t, s.start(s.Program("sh", "-c", "irin outbox result "+id+" | tail -n 1")).exits(0), "which were not kept")
}

func TestALongLineAndRawBytesAreKeptWhole(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	want := strings.Repeat("x", 2<<20) + "\xff\nend\n"
	s.write("long", want)
	assert.True(t, want == s.deliver(id, "cat long"), "the report differs") //nolint:testifylint // Equal would print it all.
	assert.True(t, want == s.OK("runs", "log", id), "the log differs")      //nolint:testifylint // As above.
}

func TestATerminalShowsAllOfAQuickHandsOutput(t *testing.T) {
	s := newSite(t)
	s.submit("job")
	terminal := s.Program(testkit.Need(t, "script"), "-qec", `irin run -- sh -c 'printf "no such \033[2Jdisk\n"; exit 1'`, "/dev/null")
	shown := s.start(terminal).exits(7)
	assert.Regexp(t, `^no such .*disk\r\n`, shown)
	assert.NotContains(t, shown, "\x1b")
}
