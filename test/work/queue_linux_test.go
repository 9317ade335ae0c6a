package work

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestTwoQueuesPassOnTheirOwnResultsAndChanges(t *testing.T) {
	localAndRemote(t, func(t *testing.T, s *site) {
		last := map[string]string{}
		for step := 1; step <= 3; step++ {
			for _, queue := range []string{"red", "blue"} {
				last[queue] = s.submit(fmt.Sprint(queue, step), "--queue", queue, "--subject", ".")
			}
		}
		s.start("pool", `echo "$IRIN_JOB" | tee -a notes.txt "$IRIN_JOB.txt" | irin hand attach --name made -
			echo "$IRIN_JOB" saw $(cat "$IRIN_INPUTS"/steps/*/artifacts/made) after "[$(cat "$IRIN_INPUTS/previous/report")]"`,
			"--drain", "--workspace", "--check", `grep -qx "$IRIN_JOB" notes.txt`).Exits(0)
		for q, id := range last {
			assert.Equal(t, fmt.Sprintf("%[1]s3 saw %[1]s1 %[1]s2 after [%[1]s2 saw %[1]s1 after [%[1]s1 saw after []]]\n", q), s.OK("outbox", "result", id))
			assert.Equal(t, map[string]string{
				"notes.txt": fmt.Sprintf("one\n%[1]s1\n%[1]s2\n%[1]s3\n", q), q + "1.txt": q + "1\n", q + "2.txt": q + "2\n", q + "3.txt": q + "3\n",
			}, s.patched(id, s.Work))
		}
	})
}

func TestInputsCanOnlyBeRead(t *testing.T) {
	s := newSite(t)
	s.deliver(s.submit("first", "--queue", "q"), "echo first")
	assert.Equal(t, "acked\nfirst\n", s.deliver(s.submit("second", "--queue", "q"),
		`cd "$IRIN_INPUTS/previous"; chmod -R u+w .; echo x >>report; rm -f report; touch new; cat *; true`))
	assert.Empty(t, s.deliver(s.submit("alone"), `ls -A "$IRIN_INPUTS"`))
}

func TestAStepStartsOnlyFromAPatchThatIrinMadeOfItsFolder(t *testing.T) {
	s := newSite(t)
	s.write("other/notes.txt", "one\n")
	step := func(flags ...string) string { return s.submit("job", append(flags, "--queue", "q")...) }
	s.deliver(step(), "echo two >>notes.txt", "--workspace")
	s.deliver(step("--subject", "./other"), "echo elsewhere >>notes.txt", "--workspace")
	s.deliver(step(), "echo its own | irin hand attach --name changes.patch -")
	cancelled := step()
	s.run("echo failed >>notes.txt; exit 1", "--workspace").Exits(7)
	s.OK("outbox", "cancel", cancelled)
	assert.Equal(t, "one\ntwo\n", s.deliver(step(), "cat notes.txt", "--workspace"))

	s.write("notes.txt", "one\ntwo\n") // as if the operator had applied the patch
	assert.Equal(t, "one\ntwo\n", s.deliver(step(), "cat notes.txt; echo three >>notes.txt", "--workspace"))

	s.write("notes.txt", "rewritten\n")
	conflicting := step()
	s.run("true", "--workspace").Exits(7)
	assert.Contains(t, s.ended(conflicting, record.Exited).Reason, "notes.txt")
	assert.Equal(t, client.Returned, s.row(conflicting).Status)
}

func TestStepsInFoldersWithinEachOtherBuildOnEachOther(t *testing.T) {
	s := newSite(t)
	s.write("s/f", "0\n")
	s.write("t/f", "0\n")
	s.Start(s.Program(testkit.Need(t, "git"), "init", "-q")).Exits(0)
	var id string
	step := func(subject, script string) string {
		id = s.submit("job", "--queue", "q", "--subject", subject)
		return s.deliver(id, script, "--workspace")
	}
	step("./t", "echo 1 >>f")
	assert.Equal(t, "0\n1\n", step(".", "cat t/f; echo 2 | tee -a s/f s/new t/f >>notes.txt"))
	assert.Equal(t, "0\n2\nf\nnew\n", step("./s", "cat f; ls; echo 3 >>f; rm new"))
	step("no path", "echo 4 >>s/f")
	patched := s.patched(id, s.Work)
	maps.DeleteFunc(patched, func(path, _ string) bool { return strings.HasPrefix(path, ".git/") })
	assert.Equal(t, map[string]string{"notes.txt": "one\n2\n", "s/f": "0\n2\n3\n4\n", "t/f": "0\n1\n2\n"}, patched)
}
