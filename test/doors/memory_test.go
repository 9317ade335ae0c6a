package doors

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/testkit"
)

// A flood is input in a reader's worst shape: a start, one text many times, and an end.
type flood struct {
	start, repeat, end string // a # in repeat stands for a count, so that no two are the same
	mib                int    // how much of repeat; 0 is no end
}

// reader returns the flood, and counts the bytes of repeat that are made.
func (f flood) reader(made *atomic.Int64) io.Reader {
	return io.MultiReader(strings.NewReader(f.start), &repeater{flood: f, made: made}, strings.NewReader(f.end))
}

type repeater struct {
	flood
	made  *atomic.Int64
	count int64
	next  []byte
}

func (r *repeater) Read(p []byte) (int, error) {
	if len(r.next) == 0 {
		if r.mib > 0 && r.made.Load() >= int64(r.mib*mib) {
			return 0, io.EOF
		}
		before, after, counted := strings.Cut(r.repeat, "#")
		if !counted {
			r.next = []byte(strings.Repeat(r.repeat, 1+1<<15/len(r.repeat)))
		}
		for ; len(r.next) < 1<<15; r.count++ {
			r.next = append(strconv.AppendInt(append(r.next, before...), r.count, 36), after...)
		}
		r.made.Add(int64(len(r.next)))
	}
	n := copy(p, r.next)
	r.next = r.next[n:]
	return n, nil
}

// Limits on memory, in MiB. They count what is mapped, which is about 72 before irin has read a byte, and then varies
// by 10 and more with the number of cores.
const little, some = 128, 192

// capped runs irin with at most so much memory. The kernel enforces that: past it, irin dies with
// another message. Peak RSS would not do, since a child's counts that of the test which forked it.
func capped(sh *testkit.Shell, memoryMiB int, command string, stdin io.Reader) testkit.Result {
	cmd := sh.Program("sh", "-c", `ulimit -d "$1" && exec "$0" $2`, filepath.Join(sh.Bin, "irin"), strconv.Itoa(memoryMiB<<10), command)
	// A collector that runs beside the program falls behind it by as much as the machine's load has it.
	cmd.Env = append(cmd.Env, "GODEBUG=gcstoptheworld=2")
	cmd.Stdin = stdin
	return sh.Finish(cmd)
}

func TestEveryReaderRefusesItsWorstShapeInBoundedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it pipes gigabytes")
	}
	t.Parallel()
	store := testkit.NewStore(t)
	sound := sized("a", fence.MaxProposal) + "\n"
	signed := store.Pipe(sound, "sign").Stdout
	forged := strings.Replace(signed, "xx", "xy", 1)
	row := store.Pipe(signed, "chain", "append", "--json").Stdout
	id := testkit.One[struct {
		ID string `json:"id"`
	}](t, row).ID
	receipt := store.OK("chain", "prove", id, "--json")
	remote := store.Serve().Client(store.Token("producer"))
	const (
		records = `{"checkpoint":"","records":[`
		aCase   = `{"name":"n","tenant":"acme","expect":"reject","text":"`
	)
	var (
		key       = " --key " + store.Path("keys", "log.pub")
		proposals = []string{"propose", "sign", "fence check", "submit"}
		short     = append([]string{"chain append"}, proposals...) // of objects, since a receipt may be long
		every     = append([]string{"verify"}, short...)
		verify    = every[:1]
		corpus    = []string{"fence corpus -"}
		chains    = []string{"chain verify -" + key, "chain verify - --quick" + key}
		texts     = []string{"doc put plan", "arm confirm", "arm enroll -"}
		keys      = []string{"key enroll /dev/stdin", "sign --sign-key /dev/stdin", "chain verify --key /dev/stdin", "key rotate --to /dev/stdin"}
	)
	for _, c := range []struct {
		name     string
		input    flood
		commands []string
		reason   string
		readMiB  int // the most that it may read; 0 is all
		memory   int // in MiB; 0 is 512
		shell    *testkit.Shell
	}{
		{"prose", flood{repeat: "and so on\n"}, every, "reply is over the limit of 1 MiB", 2, little, store},
		{"block", flood{start: "```json\n", repeat: "\n"}, every, "reply is over the limit of 1 MiB", 2, little, store},
		{"array of objects", flood{start: "[", repeat: "{},"}, every, "reply is over the limit of 1 MiB", 2, little, store},
		{"braces", flood{repeat: "{"}, every, "not valid JSON", 2, little, store},
		{"nesting", flood{repeat: `{"a":`}, every, "max depth", 2, little, store},
		{"string", flood{start: `{"job":"`, repeat: "x"}, short, "goes on for over 1 MiB", 2, little, store},
		{"array", flood{start: `{"job":[`, repeat: "0,"}, short, "goes on for over 1 MiB", 2, little, store},
		{"blank lines", flood{start: proposal("a", "j"), repeat: "\n"}, proposals, "goes on for over 1 MiB", 2, little, store},
		{"blank lines", flood{start: signed, repeat: "\n"}, short[:1], "goes on for over 1 MiB", 2, little, store},
		{"empty items", flood{repeat: "{}\n"}, every, "item 1, line 1:", 2, little, store},
		{"bad first proposal", flood{start: "{}", repeat: sound}, proposals, "item 1, line 1: schema is absent", 4, little, store},
		{"bad last proposal", flood{repeat: sound, mib: 250, end: "{}"}, proposals[3:], "schema is absent", 0, 0, store},
		{"too many proposals", flood{repeat: proposal("#", "j")}, proposals[3:], "over the limit of 100,000 items", 32, some, store},
		{"too many bytes", flood{repeat: sound}, proposals[3:], "over the limit of 256 MiB", 258, 0, store},
		{"bad first directive", flood{start: forged, repeat: signed}, every[:2], "item 1, line 1: the signature", 4, little, store},
		{"bad later directive", flood{start: strings.Repeat(signed, 40) + forged, repeat: signed, mib: 250}, every[:2], "item 41, line 41: the signature", 8, little, store},
		{"bad directive for a server", flood{start: strings.Repeat(signed, 40) + forged, repeat: signed}, short[:1], "item 41, line 41: the signature", 8, little, remote},

		{"long directive", flood{`{"envelope":{"scope":{"allowed_actions":[`, `"",`, `""]}}}`, 63}, verify, "over 4 MiB", 0, 0, store},
		{"row of artifacts", flood{`{"envelope":{},"status":"","run":{"artifacts":[`, "{},", "{}]}}", 3}, verify, "arrays are too long", 0, 0, store},
		{"endless receipt", flood{start: records, repeat: "0,"}, verify, "goes on for over 64 MiB", 66, 0, store},
		{"endless name", flood{start: `{"checkpoint":"","`, repeat: `\"`}, verify, "over the limit of 12 MiB", 13, 0, store},
		{"long names", flood{repeat: `{"` + strings.Repeat("/", mib) + `":`}, verify, "over the limit of 12 MiB", 14, 0, store},
		{"longest name", flood{`{"checkpoint":"","`, "/", `":0}`, 11}, verify, "unknown object member", 0, 0, store},
		{"receipt of empty records", flood{records, "{},", "{}]}", 63}, verify, "not a record with a proof", 0, 0, store},
		{"receipt of null proofs", flood{records + `{"record":{},"proof":[`, "null,", "null]}]}", 63}, verify, "longer than any record", 0, 0, store},
		{"receipt of names", flood{records + `{"record":{`, `"#":0,`, `"":0}}]}`, 63}, verify, "longer than any record", 0, 0, store},
		{"receipt of one string", flood{`{"schema":"irin.receipt.v1","checkpoint":"`, `a\n`, `"}`, 11}, verify, "not a checkpoint", 0, 0, store},
		{"bad first receipt", flood{start: strings.Replace(receipt, "xx", "xy", 1), repeat: receipt}, verify, "item 1, line 1: the receipt", 3, little, store},

		{"empty cases", flood{start: "[", repeat: "{},"}, corpus, `case 1 ("") has no name`, 1, little, store},
		{"endless case", flood{start: "[" + aCase, repeat: "x"}, corpus, "over the limit of 16 MiB", 17, 0, store},
		{"longest name of a case", flood{`[{"`, "/", `":0}]`, 15}, corpus, "unknown object member", 0, 0, store},
		{"nested case", flood{start: `[{"proposal":`, repeat: "["}, corpus, "max depth", 1, little, store},
		{"too many cases", flood{start: "[", repeat: aCase + `"},`}, corpus, "over the limit of 100,000 cases", 8, 0, store},
		{"too large a corpus", flood{start: "[", repeat: aCase + strings.Repeat("x", mib) + `"},`}, corpus, "or 256 MiB", 260, 0, store},

		{"endless line", flood{repeat: "x"}, chains, "longer than 1 MiB", 4, little, store},
		{"blank chain", flood{repeat: "\n"}, chains, "line 1: the line is blank", 0, 0, store},
		{"chain of empty objects", flood{repeat: "{}\n"}, chains, "line 1: the line is not a record", 0, 0, store},
		{"checkpoint", flood{repeat: "\n"}, []string{"chain verify --checkpoint -"}, "not a checkpoint", 17, some, store},
		{"text", flood{repeat: "x"}, texts, "is over the limit of", 2, little, store},
		{"key", flood{repeat: "-----BEGIN PUBLIC KEY-----\n"}, keys, "over 64 KiB", 1, little, store},
	} {
		for _, command := range c.commands {
			t.Run(c.name+"/"+strings.TrimSuffix(command, key), func(t *testing.T) {
				before := listing(t, store.Dir)
				var made atomic.Int64
				result := capped(c.shell, cmp.Or(c.memory, 512), command, c.input.reader(&made))
				refused(t, result, c.reason)
				if c.readMiB > 0 {
					assert.Less(t, made.Load(), int64(c.readMiB*mib))
				}
				assert.Equal(t, before, listing(t, store.Dir))
			})
		}
	}
}

func refused(t *testing.T, result testkit.Result, reason string) {
	t.Helper()
	said := fmt.Sprintf("%.500s", result.Stderr)
	require.NotZero(t, result.Status)
	assert.True(t, strings.HasPrefix(said, "irin: "), said)
	assert.Contains(t, said, reason)
	assert.Empty(t, result.Stdout)
}

func TestAServersWorstAnswerIsRefusedInBoundedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends hundreds of megabytes")
	}
	t.Parallel()
	for name, c := range map[string]struct {
		status int
		answer flood
		reason string
	}{
		"endless":       {http.StatusOK, flood{start: `{"next":"`, repeat: "x"}, "over the limit of 80 MiB"},
		"empty rows":    {http.StatusOK, flood{`{"items":[`, "{},", "{}]}", 79}, "not irin's"},
		"artifacts":     {http.StatusOK, flood{`{"items":[`, `{"run":{"artifacts":[` + strings.Repeat("{},", 999) + "{}]}},", "{}]}", 79}, "not irin's"},
		"names":         {http.StatusOK, flood{`{`, `"#":0,`, `"items":0}`, 79}, "not irin's"},
		"one name":      {http.StatusOK, flood{`{"`, "/", `":!`, 79}, "not irin's"},
		"nesting":       {http.StatusOK, flood{repeat: `{"a":`, mib: 79}, "not irin's"},
		"endless error": {http.StatusBadRequest, flood{start: `{"error":"usage","detail":"`, repeat: "x"}, "not as irind does"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.Copy(w, c.answer.reader(new(atomic.Int64))) // the client may hang up
			}))
			defer server.Close()
			client := testkit.NewShell(t).With("IRIN_SERVER="+server.URL, "IRIN_TOKEN=made-up")
			refused(t, capped(client, 512, "outbox list --tenant acme", nil), c.reason)
		})
	}
}

func TestAServersEndlessChainIsRefusedAtItsFirstBadLine(t *testing.T) {
	t.Parallel()
	store := testkit.NewStore(t)
	data, err := os.ReadFile(store.Path("chain.jsonl"))
	require.NoError(t, err)
	first, _, _ := strings.Cut(string(data), "\n")
	for line, reason := range map[string]string{"{}": "line 1: the line is not a record", first: "line 2: seq is 0"} {
		var pages atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if pages.Add(1) < 100 {
				_ = json.MarshalWrite(w, client.Events{Records: 1 << 50, Lines: []jsontext.Value{jsontext.Value(line)}})
			}
		}))
		t.Cleanup(server.Close)
		client := testkit.NewShell(t).With("IRIN_SERVER="+server.URL, "IRIN_TOKEN=made-up")
		refused(t, capped(client, 512, "chain verify --key "+store.Path("keys", "log.pub"), nil), reason)
		assert.LessOrEqual(t, pages.Load(), int64(2))
	}
}

func TestAnEndlessReportIsRefusedInBoundedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it pipes hundreds of megabytes")
	}
	t.Parallel()
	store := testkit.NewStore(t)
	store.Pipe(proposal("a", "j"), "submit")
	claim := testkit.One[struct {
		ID     string `json:"id"`
		Worker struct {
			Handle string `json:"opaque_handle"`
		} `json:"worker_provenance"`
	}](t, store.OK("outbox", "claim", "--json"))
	ack := "outbox ack " + claim.ID + " --handle " + claim.Worker.Handle + " --report-file -"
	refused(t, capped(store, little, ack, flood{repeat: "x"}.reader(new(atomic.Int64))), "256 MiB")
}
