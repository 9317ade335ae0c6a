// Bench measures irin beside its peers, on Linux, and prints one table. Run it with `make bench`.
//
// The sides of a comparison take turns, so that whatever else the machine does falls on both. That
// is why the harness times processes itself: hyperfine runs all of one command before the next.
// Every side flushes each write that it acknowledges, to the same disk.
//
// It needs the Debian packages sqlite3, beanstalkd, bubblewrap and time, and for -wide openssh-client.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A row is a measurement that can be asked for by name. It adds one or more lines to the table.
type row struct {
	name, about string
	run         func(*bench) error
}

var targetRows = []row{
	{"claim", "one claim as a whole process, against sqlite3", claimRow},
	{"loops", "the same from 8 loops at once", loopsRow},
	{"append", "chain append, against its signatures alone and Tessera", appendRow},
	{"verify", "chain verify, against a plain loop; its memory", verifyRow},
	{"standing", "chain verify --state, against a full audit", standingRow},
	{"replays", "a rebuild of the index and a report, against a full audit", replaysRow},
	{"quick", "chain verify --quick, against Tessera's fsck", quickRow},
	{"server", "irind, against beanstalkd", serverRow},
	{"batches", "the same in batches, against as many commands pipelined", batchesRow},
	{"flat", "claim, heartbeat, ack and show, on a large store and a small", flatRow},
	{"run", "irin run -- true, against bubblewrap", runRow},
	{"files", "tar x and cp -a in a hand, against the same outside", filesRow},
	{"gateway", "a model's stream through irin run --api, against a bare reverse proxy", gatewayRow},
	{"pool", "an idle pool's CPU, and its time to start a directive", poolRow},
	{"lock", "how long the largest batch holds the lock, and its memory", lockRow},
	{"receipt", "a receipt's size and time", receiptRow},
}

var wideRows = slices.Concat([]row{
	{"commands", "every command, after a million finished directives", commandsRow},
	{"routes", "the main routes, and the commands through --server, on the same stores", routesRow},
	{"postgres", "the same routes with the logs in PostgreSQL; it needs -postgres", postgresRow},
	{"audits", "the commands that read the whole chain", auditsRow},
	{"rebuild", "a cold index rebuild beside other commands", rebuildRow},
	{"checkpoint", "a first checkpoint beside other commands", checkpointRow},
}, tenfoldRows, shapeRows())

// A bench is one run of the harness.
type bench struct {
	ctx      context.Context
	scale    float64
	kept     string // the folder of what later runs use again
	scratch  string // emptied after each row
	postgres string
	table
}

func main() {
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if server := os.Getenv(parrotOf); server != "" {
		return runParrot(server)
	}
	if role := os.Getenv(gatewayRole); role != "" {
		return playGatewayRole(role)
	}
	cache, _ := os.UserCacheDir() // without one, the default is under the working folder
	work := flag.String("work", filepath.Join(cache, "irin-bench"), "keep generated stores in `FOLDER`, on a real disk; one run at a time")
	scale := flag.Float64("scale", 1, "multiply the large sizes by `FACTOR`")
	only := flag.String("rows", "", "run only these `ROWS`, separated by commas")
	wide := flag.Bool("wide", false, "run the wide rows, which hold a large store against a small one")
	postgres := flag.String("postgres", "", "the `URL` of a PostgreSQL server on the same disk, where it may create a database and drop it")
	flag.Usage = usage
	flag.Parse()
	if flag.NArg() > 0 || *scale <= 0 {
		return errors.New("it takes flags only, and a scale above 0; see -h")
	}
	rows, err := choose(*only, *wide)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := filepath.Abs(*work)
	if err != nil {
		return err
	}
	b := &bench{ctx: ctx, scale: *scale, postgres: *postgres, kept: filepath.Join(dir, "irin-kept"), scratch: filepath.Join(dir, "irin-scratch")}
	release, err := b.occupy()
	if err != nil {
		return err
	}
	defer release()

	var failures []error
	for _, r := range rows {
		log.Printf("%s: %s", r.name, r.about)
		if err := b.measure(r); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", r.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	b.describeMachine(os.Stdout)
	return errors.Join(append(failures, b.print(os.Stdout))...)
}

func (b *bench) measure(r row) error {
	if err := emptyFolder(b.scratch); err != nil {
		return err
	}
	return errors.Join(r.run(b), os.RemoveAll(b.scratch))
}

// scaled returns a size at this run's scale.
func (b *bench) scaled(n int) int { return max(int(float64(n)*b.scale), workers) }

func choose(names string, wide bool) ([]row, error) {
	switch {
	case names == "" && wide:
		return wideRows, nil
	case names == "":
		return targetRows, nil
	}
	var chosen []row
	all := slices.Concat(targetRows, wideRows)
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(all, func(r row) bool { return r.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q; see -h", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: make bench BENCHFLAGS='[flags]'\n\nIt exits 1 if a row could not be measured; a missed target is only printed.")
	fmt.Fprint(os.Stderr, "Delete the work folder to have the stores written anew, as after a change to how commits form.\n\n")
	flag.PrintDefaults()
	list := func(title string, rows []row) {
		fmt.Fprintf(os.Stderr, "\n%s:\n", title)
		for _, r := range rows {
			fmt.Fprintf(os.Stderr, "  %-11s %s\n", r.name, r.about)
		}
	}
	list("Rows", targetRows)
	list("Wide rows", wideRows)
}
