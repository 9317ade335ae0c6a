package keeping_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/backup"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/testkit"
)

// atEachStep runs a command many times, each in a new folder and with a fault at another call: at every one that
// changes what the folder shows, and at a sample of those that only prepare something out of sight.
func (s site) atEachStep(fault func(at int) testkit.Fault, folder func() string, args func(dir string) []string, check func(dir string, failed bool)) {
	first := folder()
	_, calls := s.Intercept(s.Command(args(first)...), testkit.NoFault)
	for at, call := range calls {
		name := strings.TrimPrefix(call.Path, first)
		shows := call.Op != testkit.Flush && call.Op != testkit.Mkdir && call.Op != testkit.Create && !outOfSight.MatchString(name)
		if shows && (call.Op != testkit.Remove || strings.Count(name, "/") > 1) || at%(len(calls)/4) == 1 {
			dir := folder()
			result, _ := s.Intercept(s.Command(args(dir)...), fault(at))
			if check(dir, result.Status != 0); s.T.Failed() {
				s.T.Fatalf("after a fault at call %d, %v: %s", at, call, result.Stderr)
			}
		}
	}
}

var outOfSight = regexp.MustCompile(`/\.(tmp-|git|staging|restoring)|/archive/|/(signer|worker)\.`)

func killAt(at int) testkit.Fault { return testkit.FailAt(at, testkit.ErrKill) }

func (s site) records(dir string) int64 {
	report, err := new(audit.Audit).Store(dir)
	if !assert.NoError(s.T, err) {
		return 0
	}
	return report.Records
}

func TestAFaultAtAnyStepLeavesAGoodBackup(t *testing.T) {
	t.Parallel()
	changes := map[string]func(site){
		"refresh":    func(site) {},
		"succession": func(s site) { s.OK("chain", "succeed") },
	}
	for name, fault := range map[string]func(int) testkit.Fault{"refresh/kill": killAt, "refresh/full": testkit.FullFrom, "succession/kill": killAt} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.deliver(secret)
			old := s.newPath()
			before := s.backUp(old).Records
			s.deliver("new")
			s.drop(secret)
			s.OK("key", "rotate")
			changes[filepath.Dir(name)](s)
			after := s.audit().Records
			s.atEachStep(fault, func() string { return s.copyOf(old) }, func(dir string) []string { return []string{"backup", dir} },
				func(dir string, failed bool) {
					if held := s.records(dir); !failed || held != before {
						assert.Equal(t, after, held)
					}
					if _, err := os.Stat(dir + "/.refresh"); err == nil && name != "refresh/full" {
						s.restored(dir).OK("config", "set", "lane.external", "2")
					}
					_, err := backup.Run(backup.Folder(s.Dir), dir, backup.Options{})
					require.NoError(t, err)
					assert.Equal(t, after, s.records(dir))
					assert.Empty(t, holding(t, dir, secret))
					assert.Equal(t, contents(t, keyring.Dir(s.Dir)), contents(t, keyring.Dir(dir)))
				})
		})
	}
}

func TestAFirstBackupThatIsKilledIsRunAgain(t *testing.T) {
	s := newSite(t)
	s.deliver("kept")
	s.atEachStep(killAt, s.newPath, func(dir string) []string { return []string{"backup", dir} }, func(dir string, _ bool) {
		result, err := backup.Run(backup.Folder(s.Dir), dir, backup.Options{})
		require.NoError(t, err)
		assert.Equal(t, result.Records, s.records(dir))
	})
}

func TestARestoreThatIsKilledIsRunAgain(t *testing.T) {
	s := newSite(t)
	s.deliver("kept")
	from := s.newPath()
	s.backUp(from)
	s.atEachStep(killAt, s.newPath, func(dir string) []string { return []string{"restore", from, "--dir", dir} }, func(dir string, _ bool) {
		if _, err := os.Stat(dir + "/chain.jsonl"); err != nil {
			s.OK("restore", from, "--dir", dir)
		}
		assert.Len(t, s.at(dir).audit().Losses, 1)
	})
}

func TestABackupFlushesAllBeforeItCounts(t *testing.T) {
	s := newSite(t)
	dir := s.newPath()
	s.backUp(dir)
	s.deliver("new")
	result, calls := s.Intercept(s.Command("backup", dir), testkit.NoFault)
	require.Zero(t, result.Status, result.Stderr)
	counts := slices.IndexFunc(calls, func(c testkit.Call) bool { return c.Op == testkit.Rename && c.Path == dir+"/.refresh" })
	printed := slices.IndexFunc(calls, func(c testkit.Call) bool { return c.Op == testkit.Print })
	for _, end := range []int{counts, printed} {
		unflushed := map[string]bool{}
		for _, call := range calls[:end] {
			switch call.Op {
			case testkit.Write, testkit.Truncate:
				unflushed[call.Path] = true
			case testkit.Rename:
				assert.False(t, unflushed[call.From], call.From)
				unflushed[filepath.Dir(call.Path)] = true
			default:
				unflushed[call.Path] = unflushed[call.Path] && call.Op != testkit.Flush
			}
		}
		for path, is := range unflushed {
			assert.False(t, is, path)
		}
	}
}

// Each of these happens while a backup is between reading the chain and copying its files.
func TestABackupOutlivesWhatHappensDuringIt(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(s site, dir string){
		"a drop":          func(s site, _ string) { s.drop(secret) },
		"a succession":    func(s site, _ string) { s.drop(secret); s.OK("chain", "succeed") },
		"a second backup": func(s site, dir string) { s.fails(5, "another backup", "backup", dir); s.drop(secret) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			dir := s.newPath()
			s.backUp(dir)
			s.deliver("first")
			s.deliver(secret)
			var once sync.Once
			result, _ := s.Intercept(s.Command("backup", dir), func(_ int, call testkit.Call) error {
				if call.Op == testkit.Rename && strings.Contains(call.Path, "/evidence/") {
					once.Do(func() { meanwhile(s, dir) })
				}
				return nil
			})
			require.Zero(t, result.Status, result.Stderr)
			assert.Equal(t, s.audit().Head, s.at(dir).audit().Head)
			assert.Empty(t, holding(t, dir, secret))
		})
	}
}

func TestABackupChangesNothingInTheStore(t *testing.T) {
	s := newSite(t)
	s.deliver("kept")
	result, calls := s.Intercept(s.Command("backup", s.newPath()), testkit.NoFault)
	require.Zero(t, result.Status, result.Stderr)
	for _, call := range calls {
		assert.NotContains(t, call.Path, s.Dir, "so it works on a store that can only be read")
	}
}
