package fence_test

import (
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/irin/irin/fence"
)

func act(job string) fence.Proposal {
	return fence.Proposal{
		Schema: fence.Schema, Authority: fence.Authority, Verdict: fence.Act, InResponseTo: "alarm-17", Rationale: "It fired.",
		Job: job, StopCondition: "It is known.", ReturnExpectation: "A list.",
		Scope: &fence.Scope{Tenant: "acme", Subject: "host-3", AllowedActions: []fence.Action{fence.Read}},
	}
}

// A writer makes the parts of random replies.
type writer struct{ *rapid.T }

func (w writer) oneOf(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(w.T, "choice")
}

func (w writer) some(separator string, parts ...func() string) string {
	var all []string
	for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(parts)-1), 0, 4).Draw(w.T, "parts") {
		all = append(all, parts[i]())
	}
	return strings.Join(all, separator)
}

// awkward is free text for a proposal, which would be structure anywhere else.
func (w writer) awkward() string {
	return w.some(" ", func() string {
		return w.oneOf("<think>", "</think>", "[/THINK]", "<|channel|>final", "```", "```json", "{", "}", `"`, "'", `\`, "\n", "> ", "é", "\x1b[0m")
	})
}

func (w writer) spell(p fence.Proposal) string {
	data, err := json.Marshal(p, jsontext.Multiline(rapid.Bool().Draw(w.T, "indented")), jsontext.EscapeForHTML(rapid.Bool().Draw(w.T, "escaped")))
	require.NoError(w, err)
	return string(data)
}

func (w writer) decoy() string { return w.block(w.spell(act("DECOY " + w.awkward()))) }

func (w writer) prose() string {
	return w.oneOf("Here it is.", "See [1] and {this}.", `The 3.5" disk isn't full.`, "Fill in {name and [size.", "a } or ] b", "提案 ✅",
		`It read {"used":97,"job":"node"}.`, "```sh\nawk '{print $1}'\n```", "Verdict: Act", "1. Look <b>now</b>.", `Data: [1,{"a":"<think>"}]`)
}

func (w writer) escape() string {
	return w.oneOf("\x1b[0m", "\x1b[1;32m", "\x1b[?2004h", "\x1b]0;title\a", "\x1b]8;;x\x1b\\", "\x1b(B", "\x1b[2K\r")
}

func (w writer) block(content string) string {
	form := w.oneOf("%s", "```json\n%s\n```", "```JSON\r\n%s\r\n```", "```\n%s\n```", "````json5\n%s\n````", "~~~\n%s\n~~~",
		"```json%s```", "So: `%s`.", "<answer>%s</answer>", "\x1b[32m%s\x1b[0m", "> %s")
	if form == "> %s" {
		content = strings.ReplaceAll(content, "\n", "\n> ")
	}
	return fmt.Sprintf(form, content)
}

func (w writer) broken(sound string) string {
	switch w.oneOf("cut", "comma", "quotes", "comment", "headless", "array", "wrapper", "string") {
	case "cut":
		return sound[:rapid.IntRange(20, len(sound)-1).Draw(w.T, "cut")]
	case "comma":
		return sound[:len(sound)-1] + ",}"
	case "quotes":
		return strings.ReplaceAll(sound, `"`, "'")
	case "comment":
		return "{ /* mine */" + sound[1:]
	case "headless":
		return sound[1:]
	case "array":
		return "[" + sound + "]"
	case "wrapper":
		return `{"answer":` + sound + "}"
	}
	return fmt.Sprintf(`{"result":%q}`, sound)
}

func (w writer) thoughts() string {
	return w.some("\n", w.prose, w.decoy, func() string { return w.broken(w.spell(act("DECOY"))) }) + "\n"
}

func (w writer) tags() (opening, closing string) {
	opening, closing, _ = strings.Cut(w.oneOf("<think>~</think>", "<Thinking a='b'>~</THINKING>", "<reasoning>~</reasoning>", "[THINK]~[/THINK]",
		"<think><think>~</think></think>", "<|channel|>analysis<|message|>~<|end|>", "<|begin_of_thought|>~<|end_of_thought|>"), "~")
	return opening, closing
}

func (w writer) reasoning() string {
	opening, closing := w.tags()
	return opening + w.thoughts() + closing
}

// around puts an answer among things that leave it the only one.
func (w writer) around(answer string) string {
	start := ""
	if rapid.Bool().Draw(w.T, "begins in reasoning") {
		start = w.thoughts() + "</think>"
	}
	return start + w.some("\n", w.prose, w.escape, w.reasoning) + "\n" + answer + "\n" + w.some("\n", w.prose, w.escape, w.reasoning)
}

// forAll checks a property of the same 3,000 replies each time, unless -rapid.seed asks for others.
func forAll(t *testing.T, property func(w writer)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
		require.NoError(t, flag.Set("rapid.checks", "3000"))
	}
	rapid.Check(t, func(t *rapid.T) { property(writer{t}) })
}

func (w writer) read(reply string) (fence.Proposal, error) {
	w.Log(reply)
	item, err := fence.ReadReply("reply", strings.NewReader(reply))
	if err != nil {
		require.ErrorAs(w, err, new(*fence.Error))
		return fence.Proposal{}, err
	}
	return fence.Check(item.Data, "acme")
}

func TestAProposalIsTakenFromAnyHarmlessWrapping(t *testing.T) {
	forAll(t, func(w writer) {
		want := act("FINAL " + w.awkward())
		again := func() string { return w.block(w.spell(want)) }
		reply := w.around(again() + "\nThat is all.\n" + w.some("\n", again))
		got, err := w.read(reply)
		require.NoError(w, err)
		require.Equal(w, want, got)
		batch, err := read(strings.NewReader(reply))
		require.NoError(w, err)
		require.Equal(w, []fence.Proposal{want}, batch)
	})
}

func TestAReplyGivesItsProposalOrARefusalAndNeverAnother(t *testing.T) {
	forAll(t, func(w writer) {
		want := act("FINAL " + w.awkward())
		answer := w.spell(want)
		if rapid.Bool().Draw(w.T, "broken") {
			// In a string that is cut short, nothing tells a closing tag from a real one.
			want = act("FINAL")
			answer = w.broken(w.spell(want))
		}
		stray := func() string {
			return w.oneOf("{", "[", `{"a":`, `"`, "'", "}", "```", "```json", `["`, "\x1b[", "\x1b]0;", "<", "<think>")
		}
		noise := func() string { return w.some(w.oneOf("\n", " ", ""), w.prose, w.escape, w.decoy, stray) }
		if got, err := w.read(w.around(noise() + "\n" + w.block(answer) + "\n" + noise())); err == nil {
			require.Equal(w, want, got)
		}
	})
}

func TestAReplyCutOffInItsReasoningIsRefused(t *testing.T) {
	forAll(t, func(w writer) {
		opening, _ := w.tags()
		_, err := w.read(w.around(w.some("\n", w.decoy)) + opening + w.thoughts())
		require.ErrorContains(w, err, "cut off")
	})
}

// worstShapes would each take hours at 1 MiB if the scan began again at every bracket or tag.
var worstShapes = []string{
	"{", "}", "{}", "[", `{"a":`, `[{"a":`, `{"`, `"`, `":"`, `':'\`, `{"a":"\"`, "{ ", ":", " ", "\n", "> ", "<", "<think", "<think>", "</think>",
	"&lt;", "&lt;think", "`", "~~~ ", "```think\n", "```think\n```\n{", "```think\n~~~\n{\n",
	"<think></cot>", "[THINK", "<|channel|>", "\x1b", "\x1b]", "\x1b[1", "```json\n", "verdict:", `{"verdict":"Act"} `, `{"job":1,"verdict":1}`,
}

func TestTheScanIsLinear(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads 30 MiB")
	}
	for _, shape := range worstShapes {
		t.Run(fmt.Sprintf("%q", shape), func(t *testing.T) {
			t.Parallel()
			_, err := read(strings.NewReader(strings.Repeat(shape, fence.MaxReply/len(shape))))
			assert.NotEmpty(t, codeOf(t, err))
		})
	}
}

func BenchmarkWorstShapes(b *testing.B) {
	for _, shape := range worstShapes {
		for _, size := range []int{fence.MaxReply / 8, fence.MaxReply} {
			b.Run(fmt.Sprintf("%q/%d", shape, size), func(b *testing.B) {
				reply := strings.Repeat(shape, size/len(shape))
				b.SetBytes(int64(size))
				for b.Loop() {
					_, _ = fence.ReadReply("", strings.NewReader(reply))
				}
			})
		}
	}
}

func TestAReplyIsNeverABatch(t *testing.T) {
	other := strings.Replace(proposal, "alarm-17", "alarm-18", 1)
	_, err := fence.ReadReply("", strings.NewReader(proposal+"\n"+other))
	assert.Equal(t, fence.AmbiguousInput, codeOf(t, err))
	item, err := fence.ReadReply("", strings.NewReader(proposal+"\n"+proposal))
	require.NoError(t, err)
	assert.JSONEq(t, proposal, string(item.Data))
}

func TestAStreamThatWasCutIsNoEnd(t *testing.T) {
	for _, cause := range []error{io.ErrUnexpectedEOF, fmt.Errorf("the peer left: %w", io.EOF)} {
		cut := func(text string) io.Reader { return io.MultiReader(strings.NewReader(text), iotest.ErrReader(cause)) }
		_, err := read(cut(strings.Repeat(proposal, 4000)))
		require.ErrorIs(t, err, cause)
		_, err = fence.ReadReply("", cut(proposal))
		require.ErrorIs(t, err, cause)
		_, err = fence.ReadCorpus(cut(`[{"name":"n","tenant":"acme","expect":"reject","text":""}]`))
		require.ErrorIs(t, err, cause)
	}
}
