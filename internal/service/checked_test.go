package service_test

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
)

func TestAClaimChecksBytesThatItsServerHasNot(t *testing.T) {
	s := newSite(t)
	token := must(client.CreateToken.Do(t.Context(), s.operator, client.TokenRequest{Role: client.AsProducer, Tenant: "acme"}))(t)
	producer, _, err := s.operator.As(token.Secret)
	require.NoError(t, err)
	d := s.Directive("disk")
	sound := client.Input{Directive: must(json.Marshal(directive.Signed{Envelope: d.Envelope, Signature: d.Signature}))(t)}
	// The server checks the sound one and stages nothing. Whoever has the log key then seals it with another signature.
	twice := client.AppendRequest{Items: []client.Input{sound, sound}, RequireNew: true}
	require.Equal(t, client.Conflict, codeOf(client.Append.Do(t.Context(), producer, twice)))
	d.Signature = s.Directive("fan").Signature
	s.Seal(d)
	assert.Equal(t, client.BadChain, codeOf(client.Claim.Do(t.Context(), s.worker, claimPooled)))
}
