package durability

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// A scenario is a command that can be repeated, and the store that it starts from.
type scenario struct {
	site
	args   []string
	writes string     // a file that it must write, or it does not test what its name says
	repeat int        // its exit status if it has been done already
	failed func(site) // checks the store as a fault left it
	after  func(site) // checks the store once the command has been repeated
}

var scenarios = map[string]func(t *testing.T) scenario{
	"init": func(t *testing.T) scenario {
		return scenario{site: emptySite(t), args: []string{"init", "--test", "--tenant", "acme"}, repeat: exitState,
			after: func(s site) { s.submit("first", 1) }}
	},
	"submit": func(t *testing.T) scenario {
		s := usedSite(t)
		return scenario{site: s, args: []string{"submit", s.file(proposals("new", 3))}}
	},
	"claim": func(t *testing.T) scenario {
		s := usedSite(t)
		return scenario{site: s, args: []string{"claim", "--json", s.clone(t).claim().ID.String()}, repeat: exitState}
	},
	"ack with a report file": func(t *testing.T) scenario {
		s, report := usedSite(t), bytes.Repeat([]byte("é"), record.MaxInline)
		row := s.claim()
		return scenario{site: s, args: ackOf(row, "--report-file", s.file(report)), writes: chain.Sum(report).String(),
			after: func(s site) { require.Equal(s.T, string(report), s.OK("outbox", "result", row.ID.String())) }}
	},
	"making the index": func(t *testing.T) scenario {
		s := usedSite(t)
		return scenario{site: s, args: []string{"submit", s.file(proposals("new", 24))}, writes: index.File}
	},
	"leaving changes pending": func(t *testing.T) scenario {
		s := indexedSite(t)
		return scenario{site: s, args: []string{"submit", s.file(proposals("new", 1))}, writes: index.StampFile}
	},
	"flushing the index": func(t *testing.T) scenario {
		s := indexedSite(t)
		s.submit("fifth", 60)
		return scenario{site: s, args: []string{"claim", "--limit", "200", "--json"}, repeat: 4, writes: index.File}
	},
	"repairing a torn tail": func(t *testing.T) scenario {
		s, commit := unacknowledged(t)
		torn := commit[:len(commit)-1] // longer than what replaces it
		s.write(chain.ChainFile, append(s.chain(), torn...))
		return scenario{site: s, args: []string{"submit", s.file(proposals("new", 1))}, writes: chain.Sum(torn).String(),
			after: func(s site) { s.requireSetAside(torn) }}
	},
	"keeping a commit past the head": func(t *testing.T) scenario {
		s, commit := unacknowledged(t)
		s.write(chain.ChainFile, append(s.chain(), commit...))
		return scenario{site: s, args: []string{"outbox", "list", "--json"}, writes: chain.ChainFile}
	},
	"recover from a copy": func(t *testing.T) scenario {
		s := usedSite(t)
		sound := s.chain()
		s.write(chain.ChainFile, edit(sound, "first-2"))
		return scenario{site: s, args: []string{"chain", "recover", "--from", s.file(sound)},
			after: func(s site) { require.Equal(s.T, sound, s.chain()) }}
	},
	"recover with a loss": func(t *testing.T) scenario {
		s := usedSite(t)
		damaged := edit(s.chain(), "second-0")
		s.write(chain.ChainFile, damaged)
		return scenario{site: s, args: []string{"chain", "recover", "--accept-loss"},
			failed: func(s site) {
				if s.Run("chain", "verify").Status != exitBad {
					require.NotEmpty(s.T, s.verify().Losses)
				} else {
					s.refuses("claim")
				}
			},
			after: func(s site) {
				require.NotEmpty(s.T, s.verify().Losses)
				require.Equal(s.T, damaged, s.read(chain.TornDir, chain.Sum(damaged).String()))
			}}
	},
}

var faults = map[string]func(at int) testkit.Fault{
	"kill":   func(at int) testkit.Fault { return testkit.FailAt(at, testkit.ErrKill) },
	"EIO":    func(at int) testkit.Fault { return testkit.FailAt(at, syscall.EIO) },
	"ENOSPC": testkit.FullFrom,
}

// An outcome is what a scenario comes to when nothing fails.
type outcome struct {
	stdout, list string
	chain        []byte
}

func TestAFaultAtEachFileCall(t *testing.T) {
	t.Parallel()
	for name, prepare := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sc := prepare(t)
			s := sc.clone(t)
			result, calls := sc.run(s, testkit.NoFault)
			require.Zero(t, result.Status, result.Stderr)
			requireFlushedInOrder(s, calls)
			require.True(t, slices.ContainsFunc(calls, func(c testkit.Call) bool { return strings.HasSuffix(c.Path, sc.writes) }))
			want := outcome{stdout: result.Stdout, chain: s.chain(), list: s.list()}
			for at, call := range calls {
				if call.Op == testkit.Print && calls[at-1] == call {
					continue // one line of output is like another
				}
				for kind, fault := range faults {
					t.Run(fmt.Sprint(kind, " at ", at, " ", call.Op, " ", filepath.Base(call.Path)), func(t *testing.T) {
						sc.survive(sc.clone(t), at, fault(at), want)
					})
				}
			}
		})
	}
}

func (sc scenario) run(s site, fault testkit.Fault) (testkit.Result, []testkit.Call) {
	result, calls := s.Intercept(s.Command(sc.args...), fault)
	result.Stdout = strings.ReplaceAll(result.Stdout, s.Dir, "STORE")
	return result, calls
}

func (sc scenario) survive(s site, at int, fault testkit.Fault, want outcome) {
	t := s.T
	var made []testkit.Call
	result, calls := sc.run(s, func(n int, call testkit.Call) error {
		err := fault(n, call)
		if err == nil {
			made = append(made, call)
		}
		return err
	})
	require.Greater(t, len(calls), at, "the fault was never met")
	switch result.Status {
	case 0:
		require.Equal(t, want.stdout, result.Stdout)
	case 1:
		require.Regexp(t, `^(irin: warning: .*\n)?irin: io_error: |"error":"io_error"`, result.Stderr)
	default:
		require.Equal(t, -1, result.Status, result.Stderr)
	}
	if result.Stdout != "" {
		require.Equal(t, string(want.chain), string(s.chain()), "it answered, so its records must be there")
		requireFlushedInOrder(s, made) // reading cannot tell whether a flush failed
	}
	if sc.failed != nil {
		sc.failed(s)
	}

	again := s.Run(sc.args...)
	require.Contains(t, []int{0, sc.repeat}, again.Status, again.Stderr)
	if sc.args[0] == "claim" && calls[at].Op == testkit.Print && result.Status == 1 {
		// What could not be handed over was given back, so the repeat has started other runs.
		require.Equal(t, standings(t, want.list), standings(t, s.list()))
	} else {
		require.Equal(t, want.list, s.list())
	}
	if s.verify(); sc.after != nil {
		sc.after(s)
	}
}

// standings returns the status of each directive in a list, and how many attempts it has used.
func standings(t testing.TB, list string) (lines []string) {
	for _, row := range testkit.Lines[client.Row](t, list) {
		lines = append(lines, fmt.Sprintln(row.ID, row.Status, row.Attempts))
	}
	return lines
}

// requireFlushedInOrder plays calls against a disk that keeps only what was flushed. All that a
// record or an answer rests on must be safe by then.
func requireFlushedInOrder(s site, calls []testkit.Call) {
	unflushed := map[string]bool{}
	chainFile, printed := s.Path(chain.ChainFile), false
	for at, call := range calls {
		name := filepath.Base(call.Path)
		if name == index.File || name == index.StampFile || strings.Contains(call.Path, ".recover") {
			continue // derived, or not yet part of the store
		}
		switch {
		case call.Op == testkit.Print:
			printed = true
			assert.Empty(s.T, unflushed, "call %d prints before a flush", at)
		case call.Op == testkit.Flush:
			delete(unflushed, call.Path)
		case call.Op == testkit.Write && name == chain.HeadFile:
			assert.Empty(s.T, unflushed, "call %d moves the head before a flush", at)
		case call.Op == testkit.Write, call.Op == testkit.Truncate:
			if call.Path == chainFile {
				delete(unflushed, chainFile)
				assert.Empty(s.T, unflushed, "call %d writes a record before what it names is safe", at)
			}
			assert.False(s.T, printed, "call %d writes after the answer", at)
			unflushed[call.Path] = true
		case call.Op == testkit.Rename, call.Op == testkit.Mkdir:
			assert.NotContains(s.T, unflushed, call.From, "call %d renames a file that is not flushed", at)
			if call.Path == chainFile {
				assert.Empty(s.T, unflushed, "call %d puts a chain in place before the rest is safe", at)
			}
			delete(unflushed, call.Path) // it is replaced
			unflushed[filepath.Dir(call.Path)] = true
		}
	}
	assert.True(s.T, printed)
}
