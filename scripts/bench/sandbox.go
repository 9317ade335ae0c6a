package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/irin/irin/client"
)

const runLine = "run --topic $TOPIC -- true"

// inProject returns a small store whose commands start in a folder of their own, as a project is.
func (b *bench) inProject() (s *site, project string, err error) {
	if s, err = b.create(b.scratchName(), ""); err != nil {
		return nil, "", err
	}
	if level, _, err := output(s.irin("doctor", "--json")); err != nil || !strings.HasPrefix(string(level), `{"level":"namespaces"`) {
		return nil, "", errors.Join(errors.New("these rows need the sandbox's namespaces level; see `irin doctor`"), err)
	}
	project = b.scratchName()
	return s, project, os.Mkdir(project, 0o700)
}

// hand returns the side that stages a directive, which is not timed, and runs a command on it. It also gives the report.
func (s *site) hand(dir string, args []string, report func(string)) side {
	return func() (time.Duration, error) {
		ids, err := s.stage(1, func(int) order { return order{} })
		if err != nil {
			return 0, err
		}
		cmd := s.irin(append([]string{"run"}, args...)...)
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "TMPDIR="+s.scratch)
		took, err := execute(cmd)
		if err == nil && report != nil {
			var entry client.Entry
			if entry, err = client.Show.Do(s.ctx, s.ops, client.ShowRequest{Target: client.Target{ID: ids[0]}}); err == nil {
				report(entry.Row.Account.Report)
			}
		}
		return took, err
	}
}

func runRow(b *bench) error {
	s, project, err := b.inProject()
	if err = errors.Join(err, need("bwrap")); err != nil {
		return err
	}
	bubblewrap := func() (time.Duration, error) {
		return execute(b.command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "true"))
	}
	took, err := interleave(processRounds/2, s.hand(project, []string{"--", "true"}, nil), bubblewrap)
	if err != nil {
		return err
	}
	b.versus("irin run -- true", elapsed(took[0].mean()), "bwrap --unshare-all", elapsed(took[1].mean()), atMost(4))
	return nil
}

func filesRow(b *bench) error {
	const rounds, files, perFolder = 21, 10_000, 100
	s, project, err := b.inProject()
	if err != nil {
		return err
	}
	for i := range files {
		path := filepath.Join(project, "tree", strconv.Itoa(i/perFolder), strconv.Itoa(i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, make([]byte, 2000), 0o600)); err != nil {
			return err
		}
	}
	if _, err := execute(b.command("tar", "-C", project, "-cf", filepath.Join(project, "tree.tar"), "tree")); err != nil {
		return err
	}
	for _, work := range [][2]string{{"tar x", `tar -C "$TMPDIR" -xf tree.tar`}, {"cp -a", `cp -a tree "$TMPDIR"`}} {
		// Each side times the command itself, and is timed as a whole with the removal of the files.
		var own [2]samples
		note := func(side int) func(string) {
			return func(nanoseconds string) {
				n, _ := strconv.ParseInt(strings.TrimSpace(nanoseconds), 10, 64) // a 0 would show
				own[side] = append(own[side], time.Duration(n))
			}
		}
		script := `began=$(date +%s%N); ` + work[1] + `; echo $(($(date +%s%N) - began))`
		whole, err := interleave(rounds, s.hand(project, []string{"--", "sh", "-ec", script}, note(0)), func() (time.Duration, error) {
			cmd := b.command("sh", "-ec", `mkdir "$TMPDIR"; `+script+`; rm -r "$TMPDIR"`)
			cmd.Dir, cmd.Env = project, append(cmd.Env, "TMPDIR="+b.scratchName())
			out, took, err := output(cmd)
			note(1)(string(out))
			return took, err
		})
		if err != nil {
			return err
		}
		b.versus(fmt.Sprintf("%s of %s files in a hand", work[0], count(files)), elapsed(own[0].median()), "outside", elapsed(own[1].median()), atMost(1.1))
		b.notef("%s: the whole run took %s, and the same outside with rm -r %s", work[0], elapsed(whole[0].median()).text, elapsed(whole[1].median()).text)
	}
	return nil
}
