package work

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// onSmallDisk runs a line of shell with the store, and perhaps TMPDIR, on a file system of 24 MiB, at one level
// of the sandbox. All that happens in namespaces of its own, after which the store is copied back.
func (s *site) onSmallDisk(level string, withTemp bool, script string) *testkit.Process {
	s.t.Helper()
	const inside = `mount -t tmpfs -o size=24m small "$0"; store=$IRIN_DIR; export IRIN_DIR=$0/store; cp -a "$store" "$IRIN_DIR"
		if [ "$2" = true ]; then mkdir "$0/tmp"; export TMPDIR=$0/tmp; fi
		if [ "$1" = landlock ]; then echo 0 >/proc/sys/user/max_user_namespaces; drop='setpriv --bounding-set=-all --inh-caps=-all'; fi
		status=0; $drop sh -ec "$3" || status=$?
		rm -r "$store"; cp -a "$IRIN_DIR" "$store"; ls -A "$TMPDIR" | sed 's/^/left behind: /'; exit $status`
	return s.Start(s.worker.Program(testkit.Need(s.t, "unshare"), "-Urm", "sh", "-ec", inside, s.t.TempDir(), level, fmt.Sprint(withTemp), script))
}

// atBothLevels is for tests that mount a file system. They go down a level by themselves, once they have done so.
func atBothLevels(t *testing.T, test func(t *testing.T, s *site, level string)) {
	t.Helper()
	if testkit.Level(t) != "namespaces" {
		t.Skip("nothing can be mounted here, and the run that can covers this level")
	}
	t.Parallel()
	for _, level := range []string{"namespaces", "landlock"} {
		t.Run(level, func(t *testing.T) { test(t, newSite(t), level) })
	}
}

func TestEachHogEndsAtItsLimitAndEveryOtherJobIsDelivered(t *testing.T) {
	t.Parallel()
	for name, withTemp := range map[string]bool{"with the store alone on the disk": false, "with TMPDIR on it too": true} {
		// Limits are sampled, so at full speed a hog may fill a small disk for a moment, and fail the others.
		// There it goes just past its limit, and then on at a pace that leaves the monitor many seconds.
		grow := func(from string) string { return "head -c 64M " + from }
		if withTemp {
			grow = func(from string) string {
				return "{ head -c 4608K " + from + "; for i in $(seq 200); do sleep 1; head -c 256K " + from + "; done; }"
			}
		}
		// Each is bounded, in case that nothing stops it.
		hogs := []struct{ resource, job string }{
			{"memory", `{ head -c 300M /dev/zero; sleep 200; } | tail`},
			{"disk", grow("/dev/urandom") + ` >big; sleep 200`},
			{"processes", `for i in $(seq 100); do sleep 200 & done; wait`},
			{"disk", `cd; ` + grow("/dev/zero") + ` | split -b 256K; sleep 200`},
		}
		t.Run(name, func(t *testing.T) {
			atBothLevels(t, func(t *testing.T, s *site, level string) {
				var ids []string
				for i := range 20 {
					job := fmt.Sprint("echo report ", i)
					if i%5 == 2 {
						job = hogs[i/5].job
					}
					ids = append(ids, s.submit("echo two >>notes.txt; "+job, "--max-attempts", "1"))
				}
				printed := s.onSmallDisk(level, withTemp,
					`irin pool --drain --workspace --memory 100M --processes 40 --disk 4M -- sh -c 'eval "$IRIN_JOB"'`).Exits(7)
				assert.Contains(t, printed, "4 directives went undelivered")
				assert.NotContains(t, printed, "left behind")
				for i, id := range ids {
					if i%5 != 2 {
						assert.Equal(t, fmt.Sprintln("report", i), s.OK("outbox", "result", id))
						continue
					}
					run, resource := s.ended(id, record.Limit), hogs[i/5].resource
					assert.Contains(t, run.Reason, resource)
					assert.EqualValues(t, level, run.Grant.Level)
					peaks, limits := run.Peaks, run.Grant.Limits
					assert.True(t, map[string]bool{
						"memory": peaks.Memory > limits.Memory, "disk": peaks.Disk > limits.Disk, "processes": peaks.Processes > limits.Processes,
					}[resource], "%s: %+v", resource, peaks)
					assert.Equal(t, "one\ntwo\n", s.patched(id, s.Work)["notes.txt"])
				}
			})
		})
	}
}

func TestAFullDiskLosesNoFinishedReport(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s *site, level string) {
		other, hog, usual := s.submit("other"), s.submit("hog"), s.submit("usual")
		// The hog's limit is more than the disk has. It takes any room that comes free, and ends only after
		// the other hand, whose report is too long to fit in the chain's spare room.
		s.write("run.sh", `set -e
			irin run --id `+other+` -- sh -c 'echo started; until [ -e full ]; do sleep 0.1; done; seq 100000' & run=$!
			until irin runs log `+other+` 2>/dev/null | grep -q started; do sleep 0.1; done
			irin run --id `+hog+` --disk 1G -- sh -c 'until [ -e go ]; do head -c 64M /dev/zero >>~/big 2>/dev/null; sleep 0.1; done; seq 200000' & hog=$!
			until [ "$(stat -fc %a "$TMPDIR")" = 0 ]; do sleep 0.1; done; touch full
			until [ "$(ls "$TMPDIR" | wc -l)" = 1 ]; do sleep 0.1; done; touch go
			wait $run; wait $hog
			irin run -- sh -c 'head -c 64M /dev/zero >~/big; echo finished' || true`)
		s.onSmallDisk(level, true, "sh run.sh").Exits(0)
		assert.True(t, strings.HasSuffix(s.OK("outbox", "result", other), "\n100000\n"))
		assert.True(t, strings.HasSuffix(s.OK("outbox", "result", hog), "\n200000\n"))
		assert.Contains(t, s.ended(usual, record.Limit).Reason, "disk", "the default limit keeps a hand from filling the disk")
	})
}

func TestNoRoomForAWorkspaceUsesNoAttemptAndStopsAPool(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s *site, level string) {
		large := make([]byte, 30<<20)
		_, err := rand.Read(large)
		require.NoError(t, err)
		s.write("large", string(large))
		ids := []string{s.submit("job"), s.submit("job")}
		assert.Contains(t, s.onSmallDisk(level, true, "irin pool --workspace -- true").Exits(1), "no space left")
		for _, id := range ids {
			s.untouched(id)
		}
	})
}

func TestADiskThatWasFullAMomentAgoStopsNoRun(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s *site, level string) {
		s.write("large", strings.Repeat("x", 2<<20))
		id := s.submit("job")
		// What is free has room for the claim, but not for the copy. The rest comes free once irin has claimed.
		s.onSmallDisk(level, true, `head -c 22M /dev/zero >"$TMPDIR/filler"
			irin run --workspace -- wc -c large & run=$!
			until irin outbox show `+id+` --json | grep -q '"status":"claimed"'; do sleep 0.1; done
			sleep 0.2; rm "$TMPDIR/filler"; wait $run`).Exits(0)
		assert.Equal(t, "2097152 large\n", s.OK("outbox", "result", id))
	})
}

func TestACredentialThatCannotBeWithheldUsesNoAttempt(t *testing.T) {
	s := newSite(t)
	s.write(".git/HEAD", "ref: refs/heads/main\n")
	s.write(".git/config", "[remote \"origin\"]\n\turl = https://me:made-up-token@example.com/x.git\n")
	id := s.submit("job")
	if testkit.Level(t) == "namespaces" {
		assert.NotContains(t, s.deliver(id, "cat .git/config"), "made-up-token")
		return
	}
	assert.Regexp(t, `cannot_confine: .*\.git/config`, s.start("pool", "true").Exits(3))
	s.untouched(id)
}

func TestAFailureIsExplainedForItsLevel(t *testing.T) {
	s := newSite(t)
	s.write(".env", "A=b\n")
	id := s.submit("job")
	printed := s.run("cat .env; exit 1").Exits(7)
	assert.Contains(t, printed, "it ran confined, at the "+testkit.Level(t)+" level")
	assert.Contains(t, printed, "--read of that very file")
	assert.Equal(t, client.Staged, s.row(id).Status)
}

func TestLargeInputsDoNotStopAPool(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s *site, level string) {
		s.deliver(s.submit("job", "--queue", "q"), "head -c 14M /dev/zero | irin hand attach --name large -; echo small")
		id := s.submit("job", "--queue", "q")
		printed := s.onSmallDisk(level, true, `irin pool --drain -- sh -c 'cat "$IRIN_INPUTS/previous/report"'`).Exits(0)
		assert.Contains(t, printed, `no room for 1 file, such as "steps/001/artifacts/large"`)
		assert.Equal(t, "small\n", s.OK("outbox", "result", id))
	})
}
