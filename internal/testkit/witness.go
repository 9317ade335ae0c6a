package testkit

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Witness is a small witness after c2sp.org/tlog-witness, on loopback. test/witnesses runs real ones.
type Witness struct {
	Name, VKey, URL string

	t     testing.TB
	key   ed25519.PrivateKey
	fault atomic.Pointer[http.HandlerFunc]

	mu     sync.Mutex
	logs   []note.Verifier
	latest map[string]tlog.Tree // by origin
}

// NewWitness starts a witness that knows the logs with these verifier keys.
func NewWitness(t testing.TB, name string, logs ...string) *Witness {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	w := &Witness{Name: name, t: t, key: key, latest: map[string]tlog.Tree{}}
	plain, err := note.NewEd25519VerifierKey(name+".example", public)
	require.NoError(t, err)
	w.VKey, err = cosignature.VKeyToCosignatureV1(plain)
	require.NoError(t, err)
	for _, vkey := range logs {
		w.Trust(vkey)
	}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if fault := w.fault.Load(); fault != nil && *fault != nil {
			(*fault)(out, r)
		} else {
			w.ServeHTTP(out, r)
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	w.URL = server.URL
	return w
}

// Trust adds a log's verifier key.
func (w *Witness) Trust(vkey string) {
	verifier, err := note.NewVerifier(strings.TrimSpace(vkey))
	require.NoError(w.t, err)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.logs = append(w.logs, verifier)
}

// Misbehave has a handler answer in the witness's place, until it is called with nil.
func (w *Witness) Misbehave(fault http.HandlerFunc) { w.fault.Store(&fault) }

// Line returns the witness's line in a policy.
func (w *Witness) Line() string { return fmt.Sprintf("witness %s %s %s\n", w.Name, w.VKey, w.URL) }

// Cosign returns its line of cosignature for any checkpoint, at any time, and checks nothing.
func (w *Witness) Cosign(checkpoint string, at time.Time) string {
	text := checkpoint[:strings.LastIndex(checkpoint, "\n\n")+1]
	id, _ := strconv.ParseUint(strings.Split(w.VKey, "+")[1], 16, 32)
	line := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(id)), uint64(at.Unix()))
	line = append(line, ed25519.Sign(w.key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", uint64(at.Unix()), text))...)
	return fmt.Sprintf("— %s.example %s\n", w.Name, base64.StdEncoding.EncodeToString(line))
}

// ServeHTTP answers as an honest witness does.
func (w *Witness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	status, answer := http.StatusNotFound, ""
	if r.Method == http.MethodPost && r.URL.Path == "/add-checkpoint" {
		status, answer = w.add(string(body))
	}
	out.WriteHeader(status)
	fmt.Fprint(out, answer)
}

func (w *Witness) add(request string) (status int, answer string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	head, checkpoint, _ := strings.Cut(request, "\n\n")
	signed, err := note.Open([]byte(checkpoint), note.VerifierList(w.logs...))
	if err != nil {
		return http.StatusForbidden, ""
	}
	says, lines := strings.Split(signed.Text, "\n"), strings.Split(head, "\n")
	var next tlog.Tree
	next.N, _ = strconv.ParseInt(says[1], 10, 64)
	next.Hash, _ = tlog.ParseHash(says[2])
	proof := make(tlog.TreeProof, len(lines)-1)
	for i := range proof {
		proof[i], _ = tlog.ParseHash(lines[i+1])
	}
	switch last := w.latest[says[0]]; {
	case lines[0] != fmt.Sprint("old ", last.N):
		return http.StatusConflict, fmt.Sprintln(last.N)
	case last.N > next.N:
		return http.StatusBadRequest, ""
	case last.N > 0 && tlog.CheckTree(proof, next.N, next.Hash, last.N, last.Hash) != nil:
		return http.StatusUnprocessableEntity, ""
	}
	w.latest[says[0]] = next
	return http.StatusOK, w.Cosign(checkpoint, time.Now())
}

// Policy returns a policy whose quorum is "all", "any" or a number of the witnesses.
func Policy(threshold string, witnesses ...*Witness) string {
	policy, group := "", "group quorum "+threshold
	for _, w := range witnesses {
		policy, group = policy+w.Line(), group+" "+w.Name
	}
	return policy + group + "\nquorum quorum\n"
}
