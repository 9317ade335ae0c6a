package main

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
)

// tenfoldRows each do one kind of work at two sizes, of which the larger is ten times the smaller.
var tenfoldRows = []row{
	{"workspace", "a workspace on a large repository, against cp -a and git", workspaceRow},
	{"ignored", "a workspace beside large ignored folders", ignoredRow},
	{"patch", "a workspace in which every file changes", patchRow},
	{"landlock", "the sandbox's second level: its start, tar x and cp -a", landlockRow},
	{"masking", "16 MiB of output with 50 secrets, against the same with none", maskingRow},
	{"calls", "a run of 5,000 model calls, and the commands that tell of it", callsRow},
	{"find", "the inbox and a search, with a message from every directive", findRow},
	{"backup", "a first backup and a refresh, against cp -a", backupRow},
}

// A cost is what a command took, with its descendants. The peak is that of the largest process.
type cost struct {
	took, cpu time.Duration
	peak      int
}

// A door is a way to run commands on a store.
type door struct {
	*site
	name    string
	env     []string
	wrapper []string // the program that starts each command
	server  int      // a process whose CPU time counts too
}

// doors returns the store's own door, and one through a server that runs until it is stopped.
func (s *site) doors() (local, served door, stop func(), err error) {
	token, err := client.CreateToken.Do(s.ctx, s.ops, client.TokenRequest{Role: record.AsOperator})
	if err != nil {
		return local, served, nil, err
	}
	server := s.program("irind", "serve", "--listen", "127.0.0.1:0")
	url, stop, err := listening(server)
	if err != nil {
		return local, served, nil, err
	}
	env := []string{"IRIN_SERVER=" + url, "IRIN_TOKEN=" + token.Secret, "IRIN_KEY=" + s.store.KeyPath("signer.pub")}
	return door{site: s, name: "local"}, door{site: s, name: "--server", env: env, server: server.Process.Pid}, stop, nil
}

// atLandlock returns the door as it is where no user namespace can be made.
func (d door) atLandlock() door {
	d.name, d.wrapper = "landlock", []string{"bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"}
	return d
}

func (d door) start(dir string, words ...string) *exec.Cmd {
	words = slices.Concat(d.wrapper, words)
	cmd := d.program(words[0], words[1:]...)
	cmd.Dir, cmd.Env = dir, slices.Concat(cmd.Env, d.env, []string{"TMPDIR=" + d.scratch})
	return cmd
}

// cost runs a command in a folder. See [site.peakMemory] for why GNU time starts it.
func (d door) cost(dir string, words ...string) (c cost, err error) {
	if err := need("time"); err != nil {
		return c, err
	}
	file := d.scratchName()
	cmd := d.start(dir, append([]string{"time", "-f", "Peak: %M kB", "-o", file}, words...)...)
	serverTime := func() (used time.Duration) {
		if d.server != 0 {
			used, _ = cpuTime(d.server) // If it has gone, the command fails.
		}
		return used
	}
	settle()
	before := serverTime()
	if c.took, err = execute(cmd); err != nil {
		return c, err
	}
	c.cpu, c.peak = cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()+serverTime()-before, fieldBytes(file, "Peak")
	return c, nil
}

// run is cost for `irin run` on a new directive, whose ID it returns too.
func (d door) run(dir string, args ...string) (id string, c cost, err error) {
	ids, err := d.stage(1, inTopic(unique(), 0))
	if err != nil {
		return "", c, err
	}
	c, err = d.cost(dir, append([]string{"irin", "run", "--id", ids[0]}, args...)...)
	return ids[0], c, err
}

// tenfold measures work at a tenth of a size and at the whole. The work names each thing that it has measured.
func (b *bench) tenfold(title string, whole int, work func(n int, note func(string, cost)) error) error {
	var names []string
	costs := map[string][]cost{}
	whole = b.scaled(whole)
	for _, n := range []int{whole / 10, whole} {
		err := work(n, func(name string, c cost) {
			if costs[name] = append(costs[name], c); len(costs[name]) == 1 {
				names = append(names, name)
			}
		})
		if err != nil {
			return errors.Join(fmt.Errorf("at %s", count(n)), err)
		}
	}
	for _, name := range names {
		small, large := costs[name][0], costs[name][1]
		b.growth(fmt.Sprintf("%s %s: %s", count(whole), title, name), elapsed(small.took), elapsed(large.took))
		b.growth("  CPU time", elapsed(small.cpu), elapsed(large.cpu))
		b.growth("  peak memory", size(small.peak), size(large.peak))
	}
	return nil
}
