package server_test

import (
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/testkit"
)

// contents returns the bytes of all the store's files.
func (s *site) contents() (all string) {
	store := os.DirFS(s.Dir)
	require.NoError(s.t, fs.WalkDir(store, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all += string(must(fs.ReadFile(store, path))(s.t))
		}
		return err
	}))
	return all
}

func TestTokensAreKeptAsHashes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	remote := s.Client(s.operator).Token("worker")
	assert.Contains(t, s.Client(remote).Run("claim").Stderr, "nothing_to_claim")
	kept := s.contents() + s.OK("token", "list", "--json")
	for _, token := range []string{s.worker, remote} {
		assert.Regexp(t, `^irin_[0-9a-f]{64}$`, token)
		assert.Contains(t, s.chain(), chain.Sum([]byte(token)).String())
		assert.NotContains(t, kept, token[len("irin_"):])
		assert.Equal(t, "401 unauthorized", s.send(post("/v1/identity", "").as(chain.Sum([]byte(token)).String())).outcome())
	}
}

func TestRevocationEndsWaitingRequests(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.order("disk", "--topic", "other")
	last := testkit.One[client.Entry](t, s.send(post("/v1/outbox/show", `{"id":"`+id+`"}`).as(s.operator)).body).LastSeq
	waiting := map[string]<-chan reply{
		s.worker:   s.begin(post("/v1/outbox/claim", awaitOne).as(s.worker)),
		s.producer: s.begin(post("/v1/outbox/show", fmt.Sprintf(`{"id":%q,"after_seq":%d,"wait_ms":60000}`, id, last)).as(s.producer)),
		s.operator: s.begin(post("/v1/chain/events", `{"from":1000,"wait_ms":60000}`).as(s.operator)),
	}
	s.awaitRequests(len(waiting))
	for token, answer := range waiting {
		s.revoke(token)
		assert.Equal(t, "401 unauthorized", (<-answer).outcome())
	}
}

func TestRevokedTokenRepeatsNothingAndKeepsNoFile(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	other := s.Token("operator")
	create := post("/v1/tokens/create", `{"role":"operator"}`)
	for token, r := range map[string]request{s.operator: create, other: post("/v1/docs/put", `{"name":"plan","text":"planted"}`)} {
		require.Equal(t, "200", s.send(create.as(token)).outcome())
		s.revoke(token)
		assert.Equal(t, "401 unauthorized", s.send(r.as(token)).outcome())
	}
	assert.NotContains(t, s.contents(), "planted")
}

func TestNameIsNotTakenForTheStartOfAnID(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	name := chain.Sum([]byte(s.worker)).String()[:2]
	s.Token("auditor", "--name", name)
	for range 2 {
		assert.Contains(t, s.OK("token", "revoke", name), "the auditor token")
	}
	assert.Equal(t, "200", s.send(post("/v1/identity", "").as(s.worker)).outcome())
}

func TestAcceptedLossVoidsEveryToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	identity := post("/v1/identity", "")
	require.Equal(t, "200", s.send(identity.as(s.worker)).outcome())
	size := len(s.chain())
	s.revoke(s.worker)
	require.NoError(t, os.Truncate(s.Path(chain.ChainFile), int64(size)))
	assert.Equal(t, "500 bad_chain", s.send(identity.as(s.worker)).outcome(), "its revocation is among what was lost")

	s.OK("chain", "recover", "--accept-loss")
	for _, token := range []string{s.worker, s.operator} {
		assert.Equal(t, "401 unauthorized", s.send(identity.as(token)).outcome())
	}
	assert.Equal(t, "200", s.send(identity.as(s.Token("worker"))).outcome())
}
