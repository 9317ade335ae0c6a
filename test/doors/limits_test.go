package doors

import (
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/testkit"
)

const mib = 1 << 20

// proposal returns an Act in RFC 8785 form. Its job goes in as it is.
func proposal(name, job string) string {
	return fmt.Sprintf(`{"authority":"recommend","in_response_to":%q,"job":"%s","rationale":"An alarm fired.",`+
		`"return_expectation":"One line.","schema":%q,"scope":{"allowed_actions":["read"],"subject":"host-3","tenant":"acme"},`+
		`"stop_condition":"Its use is known.","verdict":"Act"}`, name, job, fence.Schema)
}

// sized returns an Act of exactly size bytes.
func sized(name string, size int) string {
	return proposal(name, strings.Repeat("x", size-len(proposal(name, ""))))
}

// reply puts a proposal among prose, in a reply of exactly size bytes.
func reply(name string, size int) string {
	block := "\n```json\n" + proposal(name, "Check the disk.") + "\n```\n"
	return strings.Repeat("x", size-len(block)) + block
}

// byteCases are the cases that a corpus cannot hold, or that are too long for one.
func byteCases() (cases []fence.Case) {
	add := func(name string, code fence.Code, input string) {
		c := fence.Case{Name: "bytes/" + name, Tenant: "acme", Expect: "reject", Code: code, Text: &input}
		if code == "" {
			c.Expect = "accept"
		}
		cases = append(cases, c)
	}
	add("64-kib", "", sized("full", fence.MaxProposal))
	add("64-kib-escaped", "", strings.ReplaceAll(sized("escaped", fence.MaxProposal), "xx", `\u0078\u0078`))
	add("64-kib-and-1", fence.TooLarge, sized("over", fence.MaxProposal+1))
	add("reply-of-1-mib", "", reply("long", fence.MaxReply))
	add("reply-of-1-mib-and-1", fence.TooLarge, reply("longer", fence.MaxReply+1))
	add("latin-1", fence.MalformedJSON, proposal("a", "caf\xe9"))
	add("cut-character", fence.MalformedJSON, proposal("a", "\xe2\x82"))
	add("overlong", fence.MalformedJSON, proposal("a", "\xc0\xaf"))
	add("encoded-surrogate", fence.MalformedJSON, proposal("a", "\xed\xa0\x80"))
	add("past-unicode", fence.MalformedJSON, proposal("a", "\xf4\x90\x80\x80"))
	add("latin-1-after-bom", fence.MalformedJSON, bom+proposal("a", "caf\xe9"))
	add("utf-16-without-bom", fence.MalformedJSON, utf16LE(proposal("a", "j")))
	add("utf-16-lone-surrogate", fence.MalformedJSON, strings.Replace(utf16LE(bom+proposal("a", "#")), "#\x00", "\x3d\xd8", 1))
	add("utf-16-replacement-character", "", utf16LE(bom+proposal("replacement", "\ufffd")))
	return cases
}

// endless repeats a text for ever, and counts the bytes that were taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.taken%len(e.text):])
	e.taken += n
	return n, nil
}

// The kernel enforces the bound on memory: past it, irin would die with another status. Peak RSS
// would not do, since a child's counts that of the test which forked it.
func TestEndlessInputIsRefusedInBoundedMemory(t *testing.T) {
	t.Parallel()
	store := testkit.NewStore(t)
	every := []string{"propose", "sign", "fence check", "submit", "chain append", "verify"}
	for _, c := range []struct {
		name, start, repeat, reason string
		commands                    []string
		readMiB, memoryMiB          int
	}{
		{"prose", "", "and so on\n", "reply is over the limit of 1 MiB", every, 2, 96},
		{"block", "```json\n", "\n", "reply is over the limit of 1 MiB", every, 2, 96},
		{"string", `{"job":"`, "x", "goes on for over 1 MiB", every[:5], 4, 96},
		{"array", `{"job":[`, "0,", "goes on for over 1 MiB", every[:5], 4, 96},
		{"blank lines", "{}", "\n", "goes on for over 1 MiB", every[:5], 4, 96},
		// A receipt may be long, so verify reads further.
		{"receipt", `{"checkpoint":"`, "x", "goes on for over 64 MiB", every[5:], 66, 1024},
		{"items", "", "{}\n", "item 100001, line 100001: the batch is over the limit of 100,000 items", every, 2, 160},
		{"bytes", "", sized("a", fence.MaxProposal) + "\n", "the batch is over the limit of 256 MiB", every[3:4], 258, 768},
	} {
		for _, command := range c.commands {
			t.Run(c.name+"/"+command, func(t *testing.T) {
				before := listing(t, store.Dir)
				rest := &endless{text: strings.Repeat(c.repeat, 1+1<<15/len(c.repeat))}
				cmd := store.Program("sh", "-c", `ulimit -d "$1" && exec "$0" --json $2`,
					filepath.Join(store.Bin, "irin"), strconv.Itoa(c.memoryMiB<<10), command)
				cmd.Stdin = io.MultiReader(strings.NewReader(c.start), rest)
				got := answerOf(t, store.Finish(cmd))
				assert.Equal(t, api.TooLarge, got.refusal.Code)
				assert.Contains(t, got.refusal.Message, c.reason)
				assert.Less(t, rest.taken, c.readMiB*mib)
				assert.Equal(t, before, listing(t, store.Dir))
			})
		}
	}
}
