package postgres_test

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/testkit"
)

func serversShareTheirWitnesses(s *site) {
	policy := filepath.Join(s.home.Work, "policy")
	vkey := s.home.OK("key", "show", "log", "--vkey")
	require.NoError(s, os.WriteFile(policy, []byte("log "+vkey+testkit.Policy("all", testkit.NewWitness(s, "a", vkey))), 0o600))
	s.moveIn()
	var servers []*testkit.Server
	for _, sh := range []*testkit.Shell{s.home, s.copyOf(s.home, "keys")} {
		servers = append(servers, sh.With("IRIN_POSTGRES="+s.url()).Serve("--policy", policy, "--witness-interval", "20ms"))
	}
	for i := range 6 {
		servers[i%2].Client(s.token).OK("submit", "--job", "look", "--subject", "disk", "--sign-key", s.home.Path("keys", "signer.pem"))
	}
	for _, server := range servers {
		testkit.Await(s, "each server to have every record cosigned", func() bool {
			got := server.Client(s.token).Run("chain", "verify", "--policy", policy, "--json")
			return strings.Contains(got.Stdout, `"unwitnessed":0`)
		})
		assert.NotRegexp(s, "cause=(fork|rollback)", server.Log())
	}
}
