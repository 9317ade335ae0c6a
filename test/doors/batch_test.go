package doors

import (
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/irin/irin/internal/testkit"
)

// numbered returns so many proposals of a size, one on each line.
func numbered(count, size int) string {
	var lines strings.Builder
	for i := range count {
		lines.WriteString(sized(strconv.Itoa(i), size) + "\n")
	}
	return lines.String()
}

func TestALargeBatchIsHeldInMemoryOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("it pipes hundreds of megabytes")
	}
	t.Parallel()
	// The batch has 96 MiB. The collector's slack and the runtime's own mappings take up to 160 more, whatever its size.
	const count, size, memoryMiB = 3200, 30 << 10, 320
	store := testkit.NewStore(t)
	run := func(sh *testkit.Shell, command string, stdin io.Reader) testkit.Result {
		t.Helper()
		result := capped(sh, memoryMiB, command, stdin)
		require.Zero(t, result.Status, "%s: %.500s", command, result.Stderr)
		return result
	}
	proposals := numbered(count, size)
	signed := run(store, "sign", strings.NewReader(proposals)).Stdout

	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	rows := run(store, "chain append --json --require-new", transform.NewReader(strings.NewReader(signed), utf16)).Stdout
	assert.Equal(t, count, strings.Count(rows, `"status":"staged"`))
	assert.Contains(t, run(store, "submit", strings.NewReader(proposals)).Stderr, "and 3150 more are old")
	remote := store.Serve().Client(store.Token("producer"))
	same := run(remote, "chain append --json", strings.NewReader(signed)).Stdout == rows
	assert.True(t, same, "a retry through a server prints the first rows")
	store.OK("chain", "verify", "--quick")
}

func TestABatchEndsAtItsFirstBadItem(t *testing.T) {
	t.Parallel()
	store := testkit.NewStore(t)
	lines := strings.SplitAfter(store.Pipe(numbered(100, 30<<10), "sign").Stdout, "\n")
	lines[2] = strings.Replace(lines[2], "xx", "xy", 1)
	const reason = "item 3, line 3: the signature"
	before := listing(t, store.Dir)

	refused(t, store.Pipe(strings.Join(lines[:5], "")+"{broken}\n"+strings.Join(lines[5:], ""), "chain", "append"), reason)

	// The input stalls and never ends, so only a refusal that does not wait for it lets the command end.
	stdin, writer, err := os.Pipe()
	require.NoError(t, err)
	defer stdin.Close()
	defer writer.Close()
	go func() { _, _ = io.WriteString(writer, strings.Join(lines[:45], "")) }()
	cmd := store.Command("chain", "append")
	cmd.Stdin = stdin
	refused(t, store.Finish(cmd), reason)
	assert.Equal(t, before, listing(t, store.Dir))
}
