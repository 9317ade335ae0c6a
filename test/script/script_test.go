// Package script holds golden tests: shell sessions with the real binary, and all that they print.
//
// Each .txtar file is one topic. Its testscript is
//
//	play transcript
//	cmp stdout transcript
//
// and its file "transcript" holds the commands and their output together:
//
//	# a comment
//	$ a line of bash
//	> and its continuation
//	| a line of stdout
//	! a line of stderr
//	? the exit status, unless it is 0
//
// One bash plays the whole transcript, with pipefail and the functions of testdata/prelude.sh, in a
// folder that holds the archive's other files. IRIN_DIR is a new test store for the tenant acme,
// whose clock stands at 2027-01-02T09:00:00Z. To add a case, write the "$" line, run
//
//	go test ./test/script -run /TOPIC -update
//
// and read the difference.
package script

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/irin/irin/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite the transcripts with what the commands print now")

// TestLocal plays the scripts that need the store's files, or no store.
func TestLocal(t *testing.T) { run(t, "testdata", exact) }

// TestPortable plays the scripts that leave the store's files alone and move the clock only with
// "at", so that they hold for any way of reaching a store.
func TestPortable(t *testing.T) { run(t, "testdata/portable", exact) }

// TestRemote plays the portable scripts again through a server. Only the local run updates them.
func TestRemote(t *testing.T) {
	testkit.Slow(t)
	if *update {
		t.Skip("the transcripts are being rewritten")
	}
	run(t, "testdata/portable", withoutPlaces, "testdata/remote.sh")
}

func exact(transcript string) string { return transcript }

// A served chain also has token and request records, which move all others. So what tells a record's
// place is left out of the comparison.
var places = regexp.MustCompile(strings.Join([]string{
	`(?m)^\| \d+ +20\S+Z  (?:token|request) .*\n`, // those records, in the table of events
	`^\| \d+ +(20\S+Z  |recall |identity )`,       // a seq that begins a row
	`\b(seq|request) +\d+`,
	`"claim_sha256":"\w+"`,
	`"seq":\d+`,
}, "|"))

// What the test user does locally, a token does through the server. In a table that also moves the columns.
var (
	authors = regexp.MustCompile(`the test user|token \w{16}( \(operator\))?|\{"kind":"(test|token)"[^}]*\}|  (test|token:\w{8})\b`)
	gaps    = regexp.MustCompile(`  +`)
)

func withoutPlaces(transcript string) string {
	transcript = authors.ReplaceAllString(places.ReplaceAllString(transcript, "$1$2"), "  AUTHOR")
	return gaps.ReplaceAllString(transcript, "  ")
}

// run plays each script of a folder. The shell first reads the prelude, then any further files,
// which may set variables and replace the prelude's functions.
func run(t *testing.T, dir string, blur func(string) string, sources ...string) {
	t.Helper()
	t.Parallel()
	testkit.Need(t, "bash")
	testkit.Need(t, "dash")
	testkit.Need(t, "jq")
	bin := testkit.Bin(t)
	testscript.Run(t, testscript.Params{
		Dir:           dir,
		UpdateScripts: *update,
		Deadline:      time.Now().Add(8 * time.Minute),
		Cmds:          map[string]func(*testscript.TestScript, bool, []string){"play": player(blur, append([]string{"testdata/prelude.sh"}, sources...))},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars,
				"PATH="+bin+":"+os.Getenv("PATH"),
				"HOME="+filepath.Join(env.WorkDir, "home"), "USER=tester", "LC_ALL=C",
				"IRIN_DIR="+filepath.Join(env.WorkDir, "store"), "IRIN_NOW=2027-01-02T09:00:00Z", "IRIN_SEED=golden",
			)
			return nil
		},
	})
}
