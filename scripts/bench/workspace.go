package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// These are what a hand does. The first changes two files, and the second all, of which it makes half binary.
const (
	smallEdit = `echo more >>src/0/0/file-0.go; echo new >src/new.go; git status --short; git diff`
	largeEdit = `find src -name '*[0-4].go' -exec truncate -s -32 {} +; find src -name '*[5-9].go' -exec truncate -s +1 {} +`
)

// writeTree writes files of 0.5 to 4 KB, 20 to a folder.
func writeTree(dir string, files int) error {
	for i := range files {
		path := filepath.Join(dir, fmt.Sprintf("%d/%d/file-%d.go", i/1000, i/20, i))
		content := bytes.Repeat(fmt.Appendf(nil, "// This is a line of %10d\n", i), 16+i*7919%112)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// repository returns one with so many files that git tracks, and so many that it ignores. It has 150 ignore rules, as GitHub's templates do.
func (b *bench) repository(tracked, ignored int) (string, error) {
	if err := need("git"); err != nil {
		return "", err
	}
	return b.keep(fmt.Sprintf("repository-%d-%d", tracked, ignored), func(dir string) error {
		var rules strings.Builder
		for i := range 30 {
			fmt.Fprintf(&rules, "*.o%d\n.cache%[1]d/\n/build-%[1]d\n**/gen%[1]d/*.pb\nnpm-debug%[1]d.log*\n", i)
		}
		if err := errors.Join(writeTree(dir+"/src", tracked), writeTree(dir+"/node_modules", ignored/2), writeTree(dir+"/target", ignored/2),
			os.WriteFile(dir+"/.gitignore", []byte("node_modules\ntarget/\n"+rules.String()), 0o600)); err != nil {
			return err
		}
		time.Sleep(time.Second) // Git reads again each file that is as new as its index.
		// The threshold puts the objects in one pack, as in a clone.
		cmd := b.command("sh", "-ec", `git init -q; git -c core.bigFileThreshold=1 add .; git -c gc.auto=0 -c user.name=a -c user.email=a@example.com commit -qm first`)
		cmd.Dir = dir
		_, err := execute(cmd)
		return err
	})
}

func workspaceRow(b *bench) error {
	return b.workspaces("tracked files", smallEdit, func(n int) (tracked, ignored, changed int) { return n, 0, 2 })
}

func ignoredRow(b *bench) error {
	return b.workspaces("ignored files", smallEdit, func(n int) (tracked, ignored, changed int) { return 100, n, 2 })
}

func patchRow(b *bench) error {
	return b.workspaces("changed files", largeEdit, func(n int) (tracked, ignored, changed int) { return n, 0, n })
}

// workspaces times whole runs, from the snapshot to the removal of the copy.
func (b *bench) workspaces(title, edit string, files func(n int) (tracked, ignored, changed int)) error {
	s, _, err := b.inProject()
	if err = errors.Join(err, need("bwrap")); err != nil {
		return err
	}
	local, served, stop, err := s.doors()
	if err != nil {
		return err
	}
	defer stop()
	return b.tenfold(title, 100_000, func(n int, note func(string, cost)) error {
		tracked, ignored, changed := files(n)
		dir, err := b.repository(tracked, ignored)
		if err != nil {
			return err
		}
		// Otherwise the first to run would pay for reading a kept repository from the disk.
		if _, err := execute(local.start(dir, "find", "-type", "f", "-exec", "cat", "{}", "+")); err != nil {
			return err
		}
		for _, d := range []door{local, served, local.atLandlock()} {
			id, c, err := d.run(dir, "--workspace", "--", "sh", "-ec", edit)
			if err != nil {
				return err
			}
			if patch, _, err := output(s.irin("runs", "artifact", id, "changes.patch")); bytes.Count(patch, []byte("diff --git")) != changed {
				return errors.Join(fmt.Errorf("the patch is %.500q", patch), err)
			}
			note("run --workspace, "+d.name, c)
		}
		c, err := local.cost(dir, "sh", "-ec", `cp -a . "$0"; cd "$0"; git config core.checkStat minimal; git config core.trustCtime false; `+
			edit+`; git diff --binary; rm -rf "$0"`, b.scratchName())
		note("cp -a, the edits, git diff and rm -r", c)
		return err
	})
}

func landlockRow(b *bench) error {
	s, project, err := b.inProject()
	if err = errors.Join(err, need("bwrap")); err != nil {
		return err
	}
	local := door{site: s, name: "namespaces"}
	second := local.atLandlock()
	if level, _, err := output(second.start(project, "irin", "doctor", "--json")); !bytes.HasPrefix(level, []byte(`{"level":"landlock"`)) {
		return errors.Join(errors.New("this row needs Landlock, and bubblewrap 0.8; see `irin doctor`"), err)
	}
	starting := func(d door, words ...string) side {
		return func() (time.Duration, error) { return execute(d.start(project, words...)) }
	}
	if _, err := s.stage(2*wideRounds, func(int) order { return order{} }); err != nil {
		return err
	}
	took, err := interleave(wideRounds, starting(second, "irin", "run", "--", "true"), starting(second, "true"), starting(local, "irin", "run", "--", "true"))
	if err != nil {
		return err
	}
	b.versus("irin run -- true, at the landlock level", elapsed(took[0].median()-took[1].median()), "with namespaces", elapsed(took[2].median()), atMost(1.1))

	return b.tenfold("files", 10_000, func(n int, note func(string, cost)) error {
		dir := b.scratchName()
		if err := writeTree(dir+"/tree", n); err != nil {
			return err
		}
		if _, err := execute(local.start(dir, "tar", "-cf", "tree.tar", "tree")); err != nil {
			return err
		}
		for _, work := range [][2]string{{"tar x", `tar -C "$TMPDIR" -xf tree.tar`}, {"cp -a", `cp -a tree "$TMPDIR"`}} {
			for _, d := range []door{second, local} {
				_, c, err := d.run(dir, "--", "sh", "-ec", work[1])
				if err != nil {
					return err
				}
				note(work[0]+" in a hand, "+d.name, c)
			}
			c, err := local.cost(dir, "sh", "-ec", `TMPDIR=$(mktemp -d); `+work[1]+`; rm -r "$TMPDIR"`)
			if err != nil {
				return err
			}
			note(work[0]+" and rm -r, outside", c)
		}
		return nil
	})
}
