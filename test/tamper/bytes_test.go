package tamper_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

// A damage is an edited chain, and the first line that differs from the sound one's.
type damage struct {
	name string
	data []byte
	line int64
}

func (d damage) requireNamedBy(t *testing.T, report *verify.Report) {
	t.Helper()
	require.Equal(t, fault.BadChain, report.Error, d.name)
	require.Contains(t, []int64{d.line, d.line + 1}, report.Line, "%s: %s", d.name, report.Message)
}

// changedBytes flips one bit in every nth byte, and another bit each time.
func changedBytes(sound []byte, every int) (all []damage) {
	for at := 0; at < len(sound); at += every {
		data := bytes.Clone(sound)
		data[at] ^= 1 << (len(all) % 8)
		all = append(all, damage{fmt.Sprintf("byte %d as %q", at, data[at]), data, int64(bytes.Count(sound[:at], []byte("\n"))) + 1})
	}
	return all
}

// movedLines leaves out the loss of the last line, which only a head or a checkpoint can show.
func movedLines(lines [][]byte) (all []damage) {
	add := func(name string, first int, edited [][]byte) {
		all = append(all, damage{name, bytes.Join(edited, nil), int64(first) + 1})
	}
	for i := range lines {
		add(fmt.Sprintf("line %d repeated", i+1), i+1, slices.Insert(slices.Clone(lines), i, lines[i]))
		if i+1 < len(lines) {
			add(fmt.Sprintf("line %d dropped", i+1), i, slices.Delete(slices.Clone(lines), i, i+1))
		}
		for j := i + 1; j < len(lines); j++ {
			swapped := slices.Clone(lines)
			swapped[i], swapped[j] = swapped[j], swapped[i]
			add(fmt.Sprintf("lines %d and %d swapped", i+1, j+1), i, swapped)
		}
	}
	return all
}

func TestEveryChangedByteAndMovedLineIsNamed(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	s := smallChain(t)
	all := slices.Concat(changedBytes(s.bytes(), 1), movedLines(s.lines()))
	for _, d := range all {
		d.requireNamedBy(t, s.audit(d.data))
	}
	t.Logf("%d edits", len(all))
}

func TestQuickAuditMissesNoEdit(t *testing.T) {
	t.Parallel()
	s := smallChain(t)
	for _, d := range slices.Concat(changedBytes(s.bytes(), 11), movedLines(s.lines())) {
		_, err := verify.Chain(bytes.NewReader(d.data), s.first, verify.Options{Quick: true})
		require.True(t, fault.Is(err, fault.BadChain), "%s: %v", d.name, err)
	}
}

func TestBinaryNamesTheLine(t *testing.T) {
	t.Parallel()
	s, sh := smallChain(t), testkit.NewShell(t)
	sh.Dir = s.Dir
	sh.OK("chain", "verify")
	lines, moved := s.lines(), movedLines(s.lines())
	cut := damage{"the last commit dropped", bytes.Join(lines[:len(lines)-1], nil), int64(len(lines))}
	for _, d := range slices.Concat(changedBytes(s.bytes(), 199), moved[:12], []damage{cut}) {
		require.NoError(t, os.WriteFile(sh.Path(chain.ChainFile), d.data, 0o600))
		result := sh.Run("chain", "verify", "--json")
		require.Equal(t, 6, result.Status, "%s: %s", d.name, result.Stderr)
		d.requireNamedBy(t, new(testkit.One[verify.Report](t, result.Stdout)))
	}
}

func TestBinaryRefusesASealedBreach(t *testing.T) {
	t.Parallel()
	s, sh := newScene(t).stage().hold(), testkit.NewShell(t)
	line := s.Seal(s.claim()).Seq + 1
	result := sh.Run("chain", "verify", filepath.Join(s.Dir, chain.ChainFile), "--key", filepath.Join(s.Dir, "keys", "log.pub"))
	assert.Equal(t, 6, result.Status)
	assert.Contains(t, result.Stderr, fmt.Sprintf("line %d: the claim record breaks a rule", line))
}
