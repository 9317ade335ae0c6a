package hands

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestWorkCanBeWatchedWhileItRuns(t *testing.T) {
	s := newSite(t)
	s.OK("config", "set", "gate.command", "echo sound")
	finished, id := s.submit("finished"), s.submit("job")
	s.deliver(finished, attachDisks+"echo one disk", "--worker", "early")
	cursor := strconv.FormatInt(s.records("ack")[0].Seq, 10)
	follower := s.irin("chain", "events", "--after", cursor, "--follow", "--limit", "3")
	irin := s.run(attachDisks+held, "--worker", "late", "--lease", "5m")

	assert.Regexp(t, `^\d+ .* claim .*"late"\n\d+ .* grant .*\n\d+ .* attach .*\n$`, follower.Exits(0))
	runs := s.runs()
	require.Len(t, runs, 2)
	open, closed := runs[0], runs[1]
	assert.Equal(t, []any{"late", (*record.Cause)(nil)}, []any{open.Worker, open.EndCause})
	assert.Equal(t, "sda\n", s.OK("runs", "artifact", id, "disks"))
	assert.Equal(t, []any{"early", record.Delivered, *closed.ClosedAtMS - closed.OpenedAtMS, "one disk\n", "disks", "sound\n"},
		[]any{closed.Worker, *closed.EndCause, closed.DurationMS, closed.Account.Report, closed.Account.Artifacts[0].Name, closed.Gate.Output})
	s.OK("chain", "verify")
	s.release(id, 0)
	irin.Exits(0)
}

func TestFollowingALogWaitsForItsRun(t *testing.T) {
	s := newSite(t)
	id := s.submit("job")
	follower := s.Command("runs", "log", id, "--follow")
	stdout, err := follower.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follower.Start())
	t.Cleanup(func() { _ = follower.Process.Kill() })
	s.irin("runs", "log", id).Exits(5)

	irin := s.run(`trap "echo last" EXIT; ` + held)
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())
	assert.Equal(t, "started", lines.Text())
	s.release(id, 0)
	irin.Exits(0)
	require.True(t, lines.Scan())
	assert.Equal(t, "last", lines.Text())
	assert.False(t, lines.Scan())
	assert.NoError(t, follower.Wait())
}

func TestOutputPastTheCapIsCutInBoundedMemory(t *testing.T) {
	const printed = 200 << 20 // as one line
	s := newSite(t)
	id := s.submit("job")
	// The gate runs when all the output has been handled, and holds irin up to be measured.
	s.OK("config", "set", "gate.command", "cd "+s.Work+"; touch judging; "+untilReleased)
	irin := s.run(fmt.Sprintf("head -c %d /dev/zero", printed))
	s.await("the gate runs", func() bool { _, err := os.Stat(s.Work + "/judging"); return err == nil })
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", irin.Cmd.Process.Pid))
	require.NoError(t, err)
	peakKiB := s.numbers(regexp.MustCompile(`VmHWM.*`).FindString(string(status)))[0]
	t.Logf("irin's peak memory was %d MiB", peakKiB>>10)
	assert.Less(t, peakKiB<<10, 6*record.MaxOutput)
	s.release(id, 0)
	irin.Exits(0)

	output := s.row(id).Run.Output
	assert.InDelta(t, record.MaxOutput, output.Log.Size, 256)
	assert.InDelta(t, printed, output.Log.Size+output.Cut, 256)
}

func TestTheEndOfLongOutputIsKeptAndTheCutIsSaid(t *testing.T) {
	if testing.Short() {
		t.Skip("it prints 36 MB")
	}
	const long = `echo first; yes 123456789 | head -c 18000000; `
	s := keyedSite(t)
	id := s.submit("job")
	follower := s.Start(s.Program("sh", "-c", "exec irin runs log --follow "+id+" 2>/dev/null"))
	irin := s.run(long+untilReleased+`; echo "the answer $KEY"`, withKey...)
	s.await("the live log tells of the cut", func() bool { return strings.HasSuffix(s.Run("runs", "log", id).Stdout, "is cut here]\n") })
	s.release(id, 0)
	assert.Contains(t, irin.Exits(0), "is cut: 1223061 bytes in its middle were not kept")

	report := s.OK("outbox", "result", id)
	start, end, found := strings.Cut(report, "\n[irin: the output is too long, and is cut here]\n[irin: it goes on after 1223061 bytes, which were not kept]\n")
	require.True(t, found)
	assert.Equal(t, []string{"first\n123", "789\nthe answer ***\n"}, []string{start[:9], end[len(end)-19:]})
	assert.Equal(t, 18000021, len(start)+1223061+len(end))
	follower.Exits(0)
	assert.True(t, report == follower.Printed(), "the followed log differs") //nolint:testifylint // Equal would print it all.

	s.submit("failing")
	assert.Contains(t, s.run(long+"echo the cause; exit 1").Exits(7), "the cause\n")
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
	shown := s.Start(terminal).Exits(7)
	assert.Regexp(t, `^no such .*disk\r\n`, shown)
	assert.NotContains(t, shown, "\x1b")
}

func TestACutReportIsStillText(t *testing.T) {
	if testing.Short() {
		t.Skip("it prints 18 MB")
	}
	s := newSite(t)
	id := s.submit("job")
	s.run(`printf x; yes 😀😀😀😀 | tr -d '\n' | head -c 18000000; echo ANSWER`).Exits(0)
	report := s.OK("outbox", "result", id)
	assert.True(t, strings.HasSuffix(report, "😀ANSWER\n"))
	assert.True(t, utf8.ValidString(report))
}
