package keeping_test

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

func TestAKillLeavesNoSecretForGood(t *testing.T) {
	s := newSite(t)
	_, hand := s.open()
	hand.attach("file " + secret)
	hand.OK("hand", "remember", "recall", "text "+secret)
	request := strconv.FormatInt(testkit.One[client.Memory](t, s.OK("librarian", "list", "--json")).Request, 10)
	for what, args := range map[string][]string{
		"file": {"evidence", "drop", hashOf("file " + secret), "--reason", "it leaked"},
		"text": {"librarian", "reject", request},
	} {
		between := false
		_, calls := s.Intercept(s.copy().Command(args...), testkit.NoFault)
		for at, call := range calls {
			if strings.Contains(call.Path, "/index.") && at%4 != 0 {
				continue
			}
			c := s.copy()
			c.Intercept(c.Command(args...), testkit.FailAt(at, testkit.ErrKill))
			left := len(holding(t, c.Dir, what+" "+secret)) > 0
			events := c.OK("chain", "events") // Any command finishes the work.
			recorded := strings.Contains(events, "evidence.drop") || strings.Contains(events, "ruling")
			assert.Equal(t, recorded, len(holding(t, c.Dir, what+" "+secret)) == 0, "%s, killed at call %d", what, at)
			between = between || left && recorded
		}
		assert.True(t, between, "no kill fell between the record and the deletion")
	}
}

func TestADeletionThatFailsIsReportedAndTriedAgain(t *testing.T) {
	s := newSite(t)
	s.deliver(secret)
	result, _ := s.Intercept(s.Command("evidence", "drop", hashOf(secret), "--reason", "x"), func(_ int, call testkit.Call) error {
		if call.Op == testkit.Remove && call.Path == s.evidence(secret) {
			return syscall.EIO
		}
		return nil
	})
	assert.Equal(t, 1, result.Status)
	assert.Contains(t, result.Stderr, "could not be deleted")
	s.OK("status")
	assert.NoFileExists(t, s.evidence(secret))
}

func TestCollectionTakesOnlyWhatNobodyCanName(t *testing.T) {
	s := newSite(t)
	s.deliver("named")
	_, hand := s.open()
	hand.OK("hand", "remember", "recall", "pending")
	hand.OK("outbox", "ack", "--report", "done")
	setAside := `{"artifact":{"sha256":"` + hashOf("of a lost record") + `","size":16}}`
	s.write(s.Path("torn", hashOf(setAside)), setAside)
	s.write(s.evidence("of a lost record"), "of a lost record")
	s.write(s.Path("evidence", "README"), "the operator's own")
	garbage := []string{
		s.write(s.evidence("stray"), "stray"), s.write(s.Path("memory", hashOf("stray")), "stray"), s.write(s.Path("uploads", hashOf("note")), "note"),
		s.write(s.Path("live", strings.Repeat("0", 32)+".1"), "output"),
	}
	for path := range contents(t, s.Dir) {
		s.age(s.Path(path))
	}
	garbage = append(garbage, s.write(s.Path("evidence", ".tmp-1"), "half"), s.write(s.Path("keys", ".tmp-2"), "half"))
	s.write(s.evidence("just sent"), "just sent")
	want := contents(t, s.Dir)
	assert.Contains(t, s.OK("evidence", "collect", "--dry-run"), "would delete 6 files")
	assert.FileExists(t, garbage[0])

	assert.Equal(t, client.Collected{Files: 6, Bytes: 28, Waiting: 1}, testkit.One[client.Collected](t, s.OK("evidence", "collect", "--json")))
	for path := range want {
		_, err := os.Stat(s.Path(path))
		assert.Equal(t, strings.Contains(strings.Join(garbage, "\n")+"\n", s.Path(path)+"\n"), err != nil, path)
	}
	s.audit()
}

func TestCollectionWaitsForAnOpenRun(t *testing.T) {
	t.Parallel()
	s := site{testkit.NewShell(t)}.with("IRIN_NOW=2027-01-01T00:00:00Z")
	s.OK("init", "--tenant", "acme", "--test")
	id, hand := s.open("--ceiling", "30m", "--silence", "30m")
	s.age(s.write(s.evidence("sent at its start"), "sent at its start"))
	// The run is kept open for 70 minutes, which with the hour of grace is longer than the file's age.
	for minute := 0; minute <= 70; minute += 4 {
		hand = hand.with("IRIN_NOW=2027-01-01T0" + strconv.Itoa(minute/60) + ":" + strconv.Itoa(100 + minute%60)[1:] + ":00Z")
		if minute > 0 {
			hand.OK("outbox", "extend", id, "--ceiling", "+4m")
		}
		hand.OK("outbox", "heartbeat", "--lease", "5m")
	}
	assert.Contains(t, hand.OK("evidence", "collect"), "deleted 0 files")
	hand.OK("outbox", "ack", "--report", "done")
	assert.Contains(t, hand.OK("evidence", "collect"), "deleted 1 file")
}

// Before each of a writer's system calls, a whole collection runs. The writer sends bytes of which an old
// copy is lying about, which is when a collection is most tempted.
func TestCollectionNeverTakesWhatAWriterIsAboutToName(t *testing.T) {
	s := newSite(t)
	_, hand := s.open()
	source := s.write(s.Work+"/out", "wanted")
	steps := 0
	result, _ := hand.Intercept(hand.Command("hand", "attach", source), func(_ int, call testkit.Call) error {
		if !strings.Contains(call.Path, "/evidence") { // Elsewhere it may hold the store's lock.
			return nil
		}
		if steps++; call.Op != testkit.Flush || strings.Contains(call.Path, ".tmp-") {
			s.age(s.write(s.evidence("wanted"), "wanted"))
		}
		assert.Zero(t, s.Run("evidence", "collect").Status)
		return nil
	})
	require.Zero(t, result.Status, result.Stderr)
	assert.GreaterOrEqual(t, steps, 5)
	s.audit()
}

// The other way about: the writer sends its file just as the collection is deleting the old copy.
func TestAWriterWaitsOutTheDeletionOfAnOldCopy(t *testing.T) {
	s := newSite(t)
	_, hand := s.open()
	s.age(s.write(s.evidence("wanted"), "wanted"))
	arrived, resume := make(chan struct{}), make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		result, _ := hand.Intercept(hand.Command("hand", "attach", s.write(s.Work+"/out", "wanted")), func(_ int, call testkit.Call) error {
			if call.Op == testkit.Flush && strings.Contains(call.Path, "evidence/.tmp-") {
				close(arrived)
				<-resume
			}
			return nil
		})
		assert.Zero(t, result.Status, result.Stderr)
	})
	<-arrived
	result, _ := s.Intercept(s.Command("evidence", "collect"), func(_ int, call testkit.Call) error {
		if call.Op == testkit.Remove && call.Path == s.evidence("wanted") {
			close(resume)
			testkit.Await(t, "the writer to wait for the folder, or to replace the file", func() bool { return waitsOn(t, s.Path("evidence")) || !hasTemporary(t, s) })
		}
		return nil
	})
	require.Contains(t, result.Stdout, "deleted 1 file", result.Stderr)
	writer.Wait()
	s.audit()
}

// waitsOn reports whether a process waits for the lock on a file.
func waitsOn(t testing.TB, path string) bool {
	var stat syscall.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	return assert.NoError(t, errors.Join(err, syscall.Stat(path, &stat))) &&
		slices.ContainsFunc(strings.Split(string(locks), "\n"), func(line string) bool {
			return strings.Contains(line, "->") && strings.Contains(line, ":"+strconv.FormatUint(stat.Ino, 10)+" ")
		})
}

func hasTemporary(t testing.TB, s site) bool {
	names, err := os.ReadDir(s.Path("evidence"))
	return assert.NoError(t, err) && len(names) > 0 && strings.HasPrefix(names[0].Name(), ".tmp-")
}
