package work

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// projects makes the folders a, b and a-private beside the working folder, each with a file of its own.
func (s *site) projects() string {
	for _, name := range []string{"a", "b", "a-private"} {
		s.write("../projects/"+name+"/name", name+"\n")
	}
	return filepath.Join(s.Work, "../projects")
}

func TestAHandStartsInItsSubjectAndGetsNoMoreOfTheFolderAbove(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		within := s.projects()
		id := s.submit("job", "--subject", "../projects/a")
		assert.Equal(t, "a\n", s.deliver(id, `cat name ../b/name `+s.Work+`/notes.txt; true`, "--within", within))

		s.write("sub/name", "sub\n")
		assert.Equal(t, "sub\n", s.deliver(s.submit("job", "--subject", "./sub"), `cat name ../notes.txt; true`))
		assert.Equal(t, "one\n", s.deliver(s.submit("job", "--subject", "../projects/a"), `cat notes.txt "$IRIN_SUBJECT/name"; true`))

		id = s.submit("job", "--subject", "../projects/b")
		s.deliver(id, `echo more >>"$IRIN_SUBJECT/name"`, "--within", within, "--workspace")
		assert.Equal(t, map[string]string{"name": "b\nmore\n"}, s.patched(id, within+"/b"))
	})
}

func TestAFileAsASubjectIsThatOfTheWorkspace(t *testing.T) {
	s := newSite(t)
	id := s.submit("job", "--subject", "./notes.txt")
	s.deliver(id, `echo two >>"$IRIN_SUBJECT"`, "--workspace")
	assert.Equal(t, map[string]string{"notes.txt": "one\ntwo\n"}, s.patched(id, s.Work))
}

func TestAWorkspaceIsNeverOfAnotherFolderThanTheSubject(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		projects := s.projects()
		require.NoError(t, os.Symlink("../b", projects+"/a/link"))
		require.NoError(t, os.Symlink("a", projects+"/alias"))
		var passed []string
		for _, subject := range []string{"/b", "/a-private", "/a/link", "/a/../b", "/a/missing", ""} {
			passed = append(passed, s.submit("job", "--subject", projects+subject))
		}
		passed = append(passed, s.submit("job", "--action", "report"), s.submit("job", "--action", "read"),
			s.submit("job", "--subject", projects+"/b", "--queue", "q"))
		taken := []string{s.submit("job", "--subject", projects+"/a"), s.submit("job", "--subject", projects+"/alias")}

		flags := []string{"--workspace", "--within", projects + "/alias"}
		s.start("pool", "cat name", append(flags, "--drain")...).Exits(0)
		for _, id := range taken {
			assert.Equal(t, "a\n", s.OK("outbox", "result", id))
		}
		s.run("true", flags...).Exits(4)
		assert.Contains(t, s.run("true", append(flags, "--id", passed[0])...).Exits(5), "--within")
		for _, id := range passed {
			s.untouched(id)
		}
		assert.Equal(t, "b\n", s.deliver(passed[0], "cat name", "--workspace", "--within", projects))
	})
}

func TestTheStoreAsASubjectIsPassedOverAndStopsNoPool(t *testing.T) {
	s := newSite(t)
	store, home, job := s.submit("job", "--subject", s.Path("keys")), s.submit("job", "--subject", ".."), s.submit("job")
	s.start("pool", "true", "--drain", "--workspace", "--within", filepath.Dir(s.Dir)).Exits(0)
	s.untouched(store)
	s.untouched(home)
	assert.Equal(t, client.Acked, s.row(job).Status)
}

func TestAFaultOfOneSubjectStopsNoPool(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		projects := s.projects()
		s.Start(s.Program(testkit.Need(t, "git"), "init", "-q", projects+"/a")).Exits(0)
		s.write("../projects/a/.git/index", "damaged")
		flags := []string{"--workspace", "--within", projects}
		bad := s.submit("job", "--subject", projects+"/a")
		for _, how := range [][]string{{"run"}, {"pool", "--drain"}} {
			good := s.submit("job", "--subject", projects+"/b")
			printed := s.start(how[0], "cat name", slices.Concat(flags, how[1:])...).Exits(0)
			assert.Equal(t, 1, strings.Count(printed, bad+" is passed over"), printed)
			assert.Equal(t, "b\n", s.OK("outbox", "result", good))
		}
		assert.Contains(t, s.run("true", append(flags, "--id", bad)...).Exits(5), "index")

		s.worker.Work = projects + "/a"
		assert.Contains(t, s.start("pool", "true", "--workspace").Exits(1), "was given back", "its own working folder stops it")
		s.untouched(bad)
	})
}

func TestCredentialsInOneSubjectStopNoPool(t *testing.T) {
	s := newSite(t)
	if testkit.Level(t) != "landlock" {
		t.Skip("the other level can withhold them")
	}
	projects := s.projects()
	s.Start(s.Program(testkit.Need(t, "git"), "init", "-q", projects+"/a")).Exits(0)
	s.write("../projects/a/.git/config", "[remote \"origin\"]\nurl = https://me:hunter2@example.invalid/r\n")
	bad, good := s.submit("job", "--subject", projects+"/a"), s.submit("job", "--subject", projects+"/b")
	assert.Contains(t, s.start("pool", "cat name", "--drain", "--within", projects).Exits(0), bad+" is passed over")
	assert.Equal(t, "b\n", s.OK("outbox", "result", good))
	s.start("pool", "true", "--within", projects, "--read", projects+"/a").Exits(3)
	s.untouched(bad)
}

func TestADrainedPoolSaysThatAQueueIsHeldUp(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		s.submit("job")
		assert.NotContains(t, s.start("pool", "true", "--drain", "--workspace").Exits(0), "passed over")
		s.submit("job", "--queue", "q", "--subject", "/nonexistent")
		s.submit("job", "--queue", "q")
		assert.Contains(t, s.start("pool", "true", "--drain", "--workspace").Exits(0), "passed over")
	})
}
