package agent_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/hand/agent"
)

// own makes text the user's preset of a name, and loads it.
func own(t *testing.T, name, text string) (*agent.Preset, error) {
	t.Helper()
	config := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", config)
	require.NoError(t, os.MkdirAll(config+"/irin/agents", 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(config, "irin/agents", name+".json"), []byte(text), 0o644))
	return agent.Load(name)
}

func TestAUsersPresetComesFirst(t *testing.T) {
	p, err := own(t, "claude", "\ufeff{\r\n\"program\": \"mine\",\r\n\"api\": \"openai\"}\r\n")
	require.NoError(t, err)
	assert.Equal(t, "mine", p.Program)

	_, err = own(t, "extra", `{"program": "extra", "api": "gemini"}`)
	require.NoError(t, err)
	_, err = agent.Load("clod")
	assert.True(t, fault.Is(err, fault.Usage))
	require.ErrorContains(t, err, "claude, codex, extra, gemini, opencode")
	_, err = agent.Load("./claude")
	require.ErrorContains(t, err, "no such file")
}

func TestABadPresetNamesItsFault(t *testing.T) {
	const start = `{"program": "p", "api": "openai", `
	for text, want := range map[string]string{
		``:                                    "not valid JSON",
		`{"api": "openai"}`:                   `"program" is missing`,
		`{"program": "p", "api": "OpenAI"}`:   "not one of anthropic, openai, gemini",
		start + `"arg": []}`:                  `unknown object member "arg"`,
		start + `"args": "-p"}`:               `"args" cannot be a string`,
		start + `"env": {"HOME": "/"}}`:       `cannot set "HOME"`,
		start + `"files": {"../x": []}}`:      "must be a path from HOME",
		start + `"files": {"~/x": []}}`:       "must be a path from HOME",
		start + `"files": {"x": 1}}`:          "a JSON object or a list of lines",
		start + `"events": [{}]}`:             "rule 1 of \"events\" needs exactly one",
		start + `"events": [{"clear":true}]}`: "has answer or append",

		start + `"events": [{"when": {"a": {"b": 1}}, "answer": "c"}]}`: `as "a.b"`,
		strings.Repeat(" ", 70_000):                                     "over 64 KiB",
	} {
		_, err := own(t, "bad", text)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "bad.json")
	}
}

func TestLaunchFillsInTheHandsVariables(t *testing.T) {
	p, err := own(t, "a", `{"program": "p", "api": "openai", "args": ["--url=${URL}", "$URL"], "env": {"A": "${HOME}/a", "B": "b"},
		"files": {".a/one.json": {"$schema": "${URL}"}, "two": ["x", "y = ${B}"]}}`)
	require.NoError(t, err)
	home := t.TempDir()
	args, env, err := p.Launch(home, []string{"URL=u", "B=${URL}"}, []string{"${URL}"})
	require.NoError(t, err)
	assert.Equal(t, []string{"--url=u", "$URL", "${URL}"}, args)
	assert.Equal(t, []string{"A=" + home + "/a"}, env)
	for name, want := range map[string]string{".a/one.json": `{"$schema":"u"}` + "\n", "two": "x\ny = ${URL}\n"} {
		content, err := os.ReadFile(filepath.Join(home, name))
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
	}
	_, _, err = p.Launch(home, []string{"B=b"}, nil)
	require.ErrorContains(t, err, "uses ${URL}")
}

func TestTheAnswerOrFailureIsReadFromEvents(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for _, c := range []struct{ name, output, answer, failure string }{
		{"claude", `warning` + "\n" + `{"result":"cut \ud83d","is_error":false,"type":"result"}`, "cut \ufffd\n", ""},
		{"claude", `{"type":"user","content":{"type":"result","is_error":false,"result":"a tool's output"}}`, "", "claude gave no answer"},
		{"claude", `{"type":"result","is_error":true,"subtype":"error_max_turns"}`, "", "claude failed: error_max_turns"},
		{"codex", `{"type":"item.completed","item":{"type":"agent_message","text":"I will."}}` + "\r\n" + `{"type":"turn.failed"}`, "", "codex failed"},
		{"gemini", `{"type":"message","role":"assistant","content":"I will."}
			{"type":"tool_use"}
			{"type":"message","role":"assistant","content":"Do"}
			{"type":"message","role":"user","content":"x"}
			{"type":"message","role":"assistant","content":"ne."}`, "Done.\n", ""},
		{"opencode", `{"type":"error","error":{"name":"Overflow"}}
			{"type":"step_start"}
			{"type":"text","part":{"text":"Got over it."}}`, "Got over it.\n", ""},
	} {
		p, err := agent.Load(c.name)
		require.NoError(t, err)
		reader := p.Reader()
		_, err = io.Copy(reader, iotest.OneByteReader(strings.NewReader(c.output)))
		require.NoError(t, err)
		answer, err := reader.Result()
		assert.Equal(t, c.answer, answer)
		if c.failure == "" {
			require.NoError(t, err)
		} else {
			require.EqualError(t, err, c.failure)
		}
	}
}

func TestAHugeEventHidesNoLaterAnswerAndPassesOffNoEarlierOne(t *testing.T) {
	p, err := own(t, "a", `{"program": "p", "api": "openai", "events": [{"answer": "text"}]}`)
	require.NoError(t, err)
	reader := p.Reader()
	_, _ = io.WriteString(reader, `{"text":"early"}`+"\n"+`{"text":"`+strings.Repeat("x", 17<<20)+"\"}\n")
	_, err = reader.Result()
	require.ErrorContains(t, err, "over 16 MiB")
	_, _ = io.WriteString(reader, `{"text":"late"}`)
	answer, err := reader.Result()
	require.NoError(t, err)
	assert.Equal(t, "late\n", answer)
}

func TestThePromptOffersOnlyWhatTheVerbsAllow(t *testing.T) {
	prompt := agent.Prompt(agent.Task{Description: "Job: x\n", Verbs: []fence.Action{fence.Read, fence.Notify}})
	assert.Contains(t, prompt, "irin hand notify")
	assert.NotRegexp(t, "attach|escalate|review|patch", prompt)
}

func TestThePromptSaysWhatTheNetworkAllows(t *testing.T) {
	assert.Contains(t, agent.Prompt(agent.Task{}), "no network")
	assert.Contains(t, agent.Prompt(agent.Task{Hosts: []string{"a.example", "b.example"}}), "only a.example, b.example,")
	assert.NotContains(t, agent.Prompt(agent.Task{Net: true}), "network")
}
