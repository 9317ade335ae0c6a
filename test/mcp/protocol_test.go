package mcp_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

const cancelTake = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`

// notMessages has the JSON-RPC error of each text that is no message.
var notMessages = map[string]string{
	`{oops}`:                     `"id":null,"error":{"code":-32700`,
	`{"jsonrpc":`:                `"id":null,"error":{"code":-32700`,
	listTools + " {}":            `"id":null,"error":{"code":-32700`,
	`{"id":7,"a":"` + `\ud83d"}`: `"id":7,"error":{"code":-32700`,
	`{"id":"a"}`:                 `"id":"a","error":{"code":-32600`,
	`[]`:                         `"id":null,"error":{"code":-32600`,
	`7`:                          `"id":null,"error":{"code":-32600`,
}

func TestHTTPAnswersWhatIsNoMessage(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	server, token := sh.Serve(), sh.Token("worker")
	for text, want := range notMessages {
		status, body := request{token: token, body: text}.send(t.Context(), server)
		assert.Equal(t, http.StatusBadRequest, status, text)
		assert.Contains(t, body, want, text)
	}
}

func TestOnlyItsOwnClientCancelsATakeOverHTTP(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	server, token, auditor := sh.Serve(), sh.Token("worker"), sh.Token("auditor")
	for canceller, attempts := range map[string]int64{sh.Token("worker"): 1, token: 0} {
		answer := make(chan string, 1)
		go func() { _, body := request{token: token, body: longTake}.send(t.Context(), server); answer <- body }()
		awaitWaiter(t, server, auditor)
		testkit.Await(t, "the cancellation", func() bool {
			status, _ := request{token: canceller, body: cancelTake}.send(t.Context(), server)
			assert.Equal(t, http.StatusAccepted, status)
			return attempts == 1 || len(answer) == 1
		})
		id := submit(sh)
		assert.Equal(t, attempts == 0, strings.Contains(<-answer, "cancelled"))
		assert.Equal(t, attempts, show(sh, id).Attempts)
		sh.OK("outbox", "cancel", id)
	}
}

func TestStdioOutlastsBadLinesAndHeedsACancellation(t *testing.T) {
	t.Parallel()
	sh := testkit.NewStore(t)
	cmd := sh.Program("sh", "-c", "ulimit -d 262144; exec irind mcp")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	answers := bufio.NewScanner(stdout)
	send := func(text string) {
		_, err := io.WriteString(stdin, text)
		require.NoError(t, err)
	}
	ask := func(line string) string {
		send(line + "\n")
		require.True(t, answers.Scan())
		return answers.Text()
	}
	ask(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"x","version":"1"}}}`)
	send(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n\r\n")
	for text, want := range notMessages {
		assert.Contains(t, ask(text), want, text)
	}
	megabyte := strings.Repeat("x", 1<<20)
	for range 300 {
		send(megabyte)
	}
	assert.Contains(t, ask(""), "over the limit of 8 MiB")

	const ping = `{"jsonrpc":"2.0","id":2,"method":"ping"}`
	send(longTake + "\n" + cancelTake + "\n")
	assert.Contains(t, ask(ping), `"id":2`)
	id := submit(sh)
	assert.Contains(t, ask(ping), `"id":2`)
	require.NoError(t, stdin.Close())
	assert.False(t, answers.Scan(), "a cancelled call is not answered")
	require.NoError(t, cmd.Wait())
	assert.Zero(t, show(sh, id).Attempts)
}
