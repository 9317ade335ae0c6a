package verify_test

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

func policyOf(t testing.TB, text string) *verify.Policy {
	t.Helper()
	policy, err := verify.ReadPolicy(strings.NewReader(text))
	require.NoError(t, err)
	return policy
}

func vkeyOf(t testing.TB, name string, key ed25519.PublicKey) string {
	vkey, err := note.NewEd25519VerifierKey(name, key)
	require.NoError(t, err)
	return vkey
}

func parsed(t testing.TB, text string) verify.Checkpoint {
	t.Helper()
	c, err := verify.ParseCheckpoint([]byte(text))
	require.NoError(t, err)
	return c
}

func TestAPolicyThatCouldMisleadIsRefused(t *testing.T) {
	t.Parallel()
	a, b := testkit.NewWitness(t, "a"), testkit.NewWitness(t, "b")
	both, key := a.Line()+b.Line(), sig.Public(newKey("one"))
	for text, cause := range map[string]string{
		"":                                   "no quorum line",
		both + "quorum a\nquorum b":          "line 4 of the policy: it is a second quorum line",
		"quorum a\n" + both:                  `no earlier line defines a witness or a group named "a"`,
		both + "quorum a b":                  "quorum NAME",
		both + "group g 2 a a":               "a member twice",
		both + "group g 1 a\ngroup h 2 g a":  "a member twice",
		both + "group g 0 a b":               "1 to 2",
		both + "group g 3 a b":               "1 to 2",
		both + "group g +1 a b":              "1 to 2",
		both + "group g all":                 "its form must be",
		both + "group g any g":               "no earlier line",
		both + "group g any none":            "no earlier line",
		both + "group a any b":               "is taken",
		"witness none " + a.VKey:             "is taken",
		both + "witness c " + a.VKey:         "the same public key",
		"witness a " + a.VKey + " url extra": "its form must be",
		"witness a x" + a.VKey:               "does not match the ID",
		"witness a " + a.VKey[:40]:           "not a verifier key",
		"witness a nonsense":                 "not a verifier key",
		"log " + a.VKey:                      "not an Ed25519 verifier key",
		"Quorum none":                        `it starts with "Quorum"`,
		"quorum \x1b[2Jnone":                 "control character",
		strings.Repeat("#", 1<<20+1):         "over the limit",

		"witness a " + vkeyOf(t, "x", key) + "\nwitness b " + vkeyOf(t, "y", key): "the same public key",
		"log " + vkeyOf(t, "x", key) + "\nlog " + vkeyOf(t, "y", key):             "the same public key",
		"witness a " + vkeyOf(t, "x", append([]byte{1}, make([]byte, 31)...)):     "line 1",
	} {
		_, err := verify.ReadPolicy(strings.NewReader(text))
		require.ErrorContains(t, err, cause, "%.200s", text)
		assert.Equal(t, verify.BadPolicy, client.CodeOf(err))
	}
}

func TestAPolicyReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	a := testkit.NewWitness(t, "a")
	clean := "# ours\n\n\twitness  caf\u00e9\t" + a.VKey + " # in Paris\nquorum caf\u00e9"
	wide := []byte{0xff, 0xfe}
	for _, r := range clean {
		wide = append(wide, byte(r), byte(r>>8))
	}
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), string(wide)} {
		policy := policyOf(t, text)
		assert.True(t, policy.Satisfied("caf\u00e9"))
		assert.False(t, policy.Satisfied())
		assert.Empty(t, policy.Witnesses[0].URL)
	}
}

func TestTheTimeIsTheOneThatAQuorumVouchesFor(t *testing.T) {
	t.Parallel()
	signed, start := string(newLog(t, "quorum").checkpoint()), time.Now().Add(-time.Hour).Truncate(time.Second)
	text, witnesses := "", map[rune]*testkit.Witness{}
	for _, name := range "abcxy" {
		witnesses[name] = testkit.NewWitness(t, string(name))
		text += witnesses[name].Line()
	}
	policy := policyOf(t, text+"group ours 2 a b c\ngroup theirs any x y\ngroup both all ours theirs\nquorum both")
	// They cosign in the order given, a minute apart. The number is the minute of the quorum.
	for order, minute := range map[string]int{"abx": 2, "xyab": 3, "axbcy": 2, "abcy": 3, "abc": -1, "axy": -1, "aax": -1, "": -1} {
		cosigned := signed
		for i, name := range order {
			cosigned += witnesses[name].Cosign(signed, start.Add(time.Duration(i)*time.Minute))
		}
		sighting, err := policy.Check(parsed(t, cosigned))
		if minute < 0 {
			require.ErrorContains(t, err, "the policy needs 2 of (2 of (a, b, c), 1 of (x, y))", order)
			continue
		}
		require.NoError(t, err, order)
		assert.Equal(t, start.Add(time.Duration(minute)*time.Minute).UnixMilli(), sighting.ByMS, order)
		assert.ElementsMatch(t, strings.Split(order[:minute+1], ""), sighting.Witnesses)
	}
}

func TestACosignatureThatDoesNotCount(t *testing.T) {
	t.Parallel()
	l, a := newLog(t, "counts"), testkit.NewWitness(t, "a")
	earlier := string(l.checkpoint())
	l.pad(1)
	signed, policy := string(l.checkpoint()), policyOf(t, testkit.Policy("all", a))
	for line, cause := range map[string]string{
		a.Cosign(earlier, time.Now()):                         "does not verify",
		a.Cosign(signed, time.Now().Add(time.Hour)):           "in the future",
		a.Cosign(signed, time.Unix(1<<63-1, 0)):               "in the future",
		a.Cosign(signed, time.Unix(0, 0)):                     "has no time",
		a.Cosign(signed, time.Unix(-1, 0)):                    "has no time",
		testkit.NewWitness(t, "a").Cosign(signed, time.Now()): "has nobody",
	} {
		_, err := policy.Check(parsed(t, signed+line))
		assert.ErrorContains(t, err, cause)
	}
}

func TestAnMLDSACosignatureCounts(t *testing.T) {
	t.Parallel()
	private, vkey, err := cosignature.GenerateMLDSAKey("pq.example")
	require.NoError(t, err)
	signer, err := cosignature.NewSignerForCosignatureV1(private)
	require.NoError(t, err)
	text, _, _ := strings.Cut(string(newLog(t, "mldsa").checkpoint()), "\n\n")
	cosigned, err := note.Sign(&note.Note{Text: text + "\n"}, signer)
	require.NoError(t, err)
	sighting, err := policyOf(t, fmt.Sprintf("witness pq %s\nquorum pq", vkey)).Check(parsed(t, string(cosigned)))
	require.NoError(t, err)
	assert.Equal(t, []string{"pq"}, sighting.Witnesses)
}
