// Package doors shows that there is one fence: every way into irin gives the same answer to the
// same input, and a refusal leaves no trace.
package doors

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
)

// An answer is what a door said.
type answer struct {
	passed  int // how many proposals it let through
	refusal fault.Error
}

// A knock puts input to a door, for a tenant.
type knock func(t *testing.T, tenant, input string) answer

// A door is a way in. To test another, add it to doors.
type door struct {
	name   string
	signed bool // it takes directives, not proposals
	writes bool
	open   func(store *testkit.Shell) knock
}

var doors = []door{
	{name: "propose", open: command("propose")},
	{name: "sign", open: command("sign")},
	{name: "fence check", open: command("fence", "check")},
	{name: "submit", writes: true, open: command("submit")},
	{name: "chain append", signed: true, writes: true, open: command("chain", "append")},
	{name: "verify", signed: true, open: command("verify")},
}

// command is the door of a command that reads stdin and prints a line for each item.
func command(words ...string) func(*testkit.Shell) knock {
	return func(store *testkit.Shell) knock {
		return func(t *testing.T, tenant, input string) answer {
			t.Helper()
			return answerOf(t, store.Pipe(input, append([]string{"--json", "--tenant", tenant}, words...)...))
		}
	}
}

func answerOf(t *testing.T, result testkit.Result) answer {
	t.Helper()
	got := answer{passed: strings.Count(result.Stdout, "\n")}
	if result.Status != 0 {
		require.Equal(t, 3, result.Status, result.Stderr)
		got.refusal = testkit.One[fault.Error](t, result.Stderr)
		assert.Empty(t, result.Stdout, "a refusal prints nothing")
		assert.NotEmpty(t, got.refusal.Hint, "a refusal has a remedy")
		assert.True(t, strings.HasPrefix(got.refusal.Message, "stdin"), "a refusal has a place: %s", got.refusal.Message)
	}
	return got
}

// A trial is a case of a corpus, with its proposals if they can be read.
type trial struct {
	fence.Case
	items []fence.Item
}

func newTrial(c fence.Case) trial {
	var batch fence.Batch
	if batch.Read("", bytes.NewReader(c.Input())) != nil {
		return trial{Case: c}
	}
	return trial{Case: c, items: batch.Items}
}

// trials returns every case of the corpora, and those that a corpus cannot hold.
func trials(t *testing.T) (all []trial) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(testkit.Root(), "testdata", "corpora", "*.json"))
	require.NoError(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		cases, err := fence.ReadCorpus(bytes.NewReader(data))
		require.NoError(t, err)
		for _, c := range cases {
			all = append(all, newTrial(c))
		}
	}
	require.GreaterOrEqual(t, len(all), 150)
	for _, c := range byteCases() {
		all = append(all, newTrial(c))
	}
	return all
}

func TestEveryDoorAgreesWithTheCorpora(t *testing.T) {
	t.Parallel()
	all := trials(t)
	for _, d := range doors {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			store := testkit.NewStore(t)
			knock, forge := d.open(store), testkit.NewForge(t, store.Dir)
			for _, tr := range all {
				input := string(tr.Input())
				if d.signed {
					if tr.losesItsFault() {
						continue
					}
					// Input with no envelope form meets the same reader, and so must get the same code.
					input = cmp.Or(jsonLines(tr.directives(t, forge)), input)
				}
				t.Run(tr.Name, func(t *testing.T) {
					before := listing(t, store.Dir)
					got := knock(t, tr.Tenant, input)
					tr.judge(t, got)
					assert.Equal(t, d.writes && tr.Expect == "accept", listing(t, store.Dir) != before, "whether the store changed")
				})
			}
			store.OK("chain", "verify")
		})
	}
}

func (tr trial) judge(t *testing.T, got answer) {
	t.Helper()
	assert.Equal(t, fault.Code(tr.Code), got.refusal.Code, got.refusal.Message)
	assert.Contains(t, got.refusal.Message, tr.ReasonSubstring)
	if tr.Expect == "accept" {
		assert.Equal(t, len(tr.items), got.passed)
	} else {
		assert.Zero(t, got.passed)
	}
}

// listing describes the files of a store, but for the index, which any reader may bring up to date.
func listing(t *testing.T, dir string) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && !strings.HasPrefix(info.Name(), "index.") {
			fmt.Fprintln(&b, path, info.Size(), info.ModTime())
		}
		return err
	}))
	return b.String()
}

// The audit is a door of its own kind: its code is always bad_chain, so the test holds it to the
// line of the directive and the fence's own words.
func TestTheAuditAgreesWithTheCorpora(t *testing.T) {
	t.Parallel()
	store := testkit.NewStore(t)
	forge := testkit.NewForge(t, store.Dir)
	start, err := os.ReadFile(store.Path("chain.jsonl"))
	require.NoError(t, err)
	for _, tr := range trials(t) {
		directives := tr.directives(t, forge)
		if len(directives) == 0 || tr.losesItsFault() {
			continue
		}
		t.Run(tr.Name, func(t *testing.T) {
			result := store.Pipe(seal(t, forge, start, directives), "chain", "verify", "-", "--json", "--key", store.Path("keys", "log.pub"))
			report := testkit.One[struct {
				fault.Error
				Line       int `json:"line"`
				Directives int `json:"directives"`
			}](t, result.Stdout)
			if tr.Expect == "accept" {
				assert.Zero(t, result.Status, result.Stderr)
				assert.Equal(t, len(directives), report.Directives)
				return
			}
			item, reason := tr.firstRefusal()
			assert.Equal(t, 6, result.Status)
			assert.Equal(t, fault.BadChain, report.Code)
			assert.Equal(t, bytes.Count(start, []byte("\n"))+1+item, report.Line, report.Message)
			assert.Contains(t, report.Message, swapSchemas.Replace(reason))
		})
	}
}

// firstRefusal returns which of the proposals the fence refuses, from 0, and why.
func (tr trial) firstRefusal() (item int, reason string) {
	for i, item := range tr.items {
		_, err := fence.Check(item.Data, tr.Tenant)
		if refusal, ok := errors.AsType[*fence.Error](err); ok {
			return i, refusal.Message
		}
	}
	return 0, "JSON"
}
