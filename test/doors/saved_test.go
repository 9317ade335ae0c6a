package doors

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

const bom = "\ufeff"

func encode(order binary.AppendByteOrder, s string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func utf16LE(s string) string { return encode(binary.LittleEndian, s) }

func crlf(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }

func indent(lines string) string {
	var b strings.Builder
	for line := range strings.Lines(lines) {
		value := jsontext.Value(line)
		_ = value.Indent() // a line that is not JSON stays as it is
		b.WriteString(strings.TrimSpace(string(value)) + "\n")
	}
	return b.String()
}

func inProse(s string) string { return "Here it is {as asked}:\n\n```json\n" + s + "```\n\nSee [1].\n" }

// savings are the ways in which editors, shells and models save the same JSON Lines. Each has what
// an audit must say of a chain that was saved so.
var savings = []struct {
	name, audit string
	save        func(string) string
}{
	{"CRLF", "CRLF", crlf},
	{"BOM", "BOM", func(s string) string { return bom + s }},
	{"PowerShell", "UTF-16", func(s string) string { return utf16LE(bom + crlf(s)) }},
	{"UTF-16 BE", "UTF-16", func(s string) string { return encode(binary.BigEndian, bom+s) }},
	{"indented", "not one valid JSON value", indent},
	{"blank lines", "blank", func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n \t\n") }},
	{"trailing spaces", "canonical", func(s string) string { return strings.ReplaceAll(s, "\n", "  \n") }},
	{"no final newline", "LF", func(s string) string { return strings.TrimSuffix(s, "\n") }},
	{"ASCII only", "line 5", strings.NewReplacer("é", `\u00e9`, "💾", `\ud83d\udcbe`, "<", `\u003c`).Replace},
	{"prose", "not one valid JSON value", inProse},
	{"prose from PowerShell", "UTF-16", func(s string) string { return utf16LE(bom + crlf(inProse(indent(s)))) }},
}

const awkwardJob = `Check the café's 💾 <now>\r\nand say so.`

func TestSavedInputGivesTheSameSignedBytes(t *testing.T) {
	t.Parallel()
	store := testkit.NewStoreAt(t, "2027-01-02T09:00:00Z")
	run := func(t *testing.T, input, command string) string {
		t.Helper()
		path := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(path, []byte(input), 0o600))
		return store.OK(append(strings.Fields(command), "--json", path)...)
	}
	one := proposal("one", awkwardJob) + "\n"
	for name, clean := range map[string]string{"one": one, "batch": one + proposal("two", awkwardJob) + "\n"} {
		signed := run(t, clean, "sign")
		rows, verified := run(t, signed, "chain append"), run(t, signed, "verify")
		for _, way := range savings {
			if name == "batch" && strings.HasPrefix(way.name, "prose") {
				continue // a reply holds one proposal
			}
			t.Run(name+"/"+way.name, func(t *testing.T) {
				require.NotEqual(t, clean, way.save(clean))
				assert.Equal(t, clean, run(t, way.save(clean), "propose"))
				assert.Equal(t, signed, run(t, way.save(clean), "sign"))
				assert.Equal(t, rows, run(t, way.save(clean), "submit"))
				assert.Equal(t, rows, run(t, way.save(signed), "chain append"))
				assert.Equal(t, verified, run(t, way.save(signed), "verify"))
			})
		}
	}
}

func TestTheChainIsNeverReadLeniently(t *testing.T) {
	t.Parallel()
	for _, way := range savings {
		t.Run(way.name, func(t *testing.T) {
			t.Parallel()
			store := testkit.NewStore(t)
			require.Zero(t, store.Pipe(proposal("one", awkwardJob), "submit").Status)
			path, key := store.Path("chain.jsonl"), store.Path("keys", "log.pub")
			clean, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, []byte(way.save(string(clean))), 0o600))
			before := listing(t, store.Dir)
			for _, args := range [][]string{
				{"chain", "verify"},
				{"chain", "verify", path, "--key", key},
				{"chain", "verify", path, "--key", key, "--quick"},
				{"outbox", "list", "--chain", path, "--key", key},
				{"outbox", "list"},
				{"claim"},
			} {
				result := store.Run(args...)
				assert.Equal(t, 6, result.Status, args)
				assert.Empty(t, result.Stdout, args)
				assert.Contains(t, result.Stderr, way.audit, args)
			}
			assert.Equal(t, before, listing(t, store.Dir))
		})
	}
}
