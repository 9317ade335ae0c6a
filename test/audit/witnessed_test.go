package audit_test

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/testkit"
	"github.com/irin/irin/verify"
)

func init() { maps.Copy(threats, witnessThreats) }

var witnessThreats = map[string]func(s site, id string) result{
	"show witnesses a second history": func(s site, id string) result {
		s.hireWitnesses()
		fork := s.clone(s.T)
		s.OK("outbox", "cancel", id)
		s.passes(s.collect())
		fork.claim(id)
		got := fork.collect()
		s.fails(got, 6, "has cosigned another history")
		return fork.auditCopy("--policy", "policy", "--checkpoint", s.save("forked", got.Stdout))
	},
	"roll back past what witnesses saw": func(s site, id string) result {
		s.hireWitnesses()
		old := s.clone(s.T)
		s.OK("outbox", "cancel", id)
		s.passes(s.collect())
		return old.collect()
	},
	"show an old chain with its old cosignatures": func(s site, id string) result {
		s.hireWitnesses()
		s.passes(s.collect())
		old := s.clone(s.T)
		s.OK("outbox", "cancel", id)
		s.passes(s.collect())
		got := old.Run("chain", "verify", "--policy", "policy")
		require.Contains(s.T, got.Stdout, "whether the witnesses were shown more records after")
		return got
	},
	"show an old chain to an auditor who demands new cosignatures": func(s site, _ string) result {
		s.cosignAt(time.Now().Add(-48 * time.Hour))
		return s.Run("chain", "verify", "--policy", "policy", "--max-age", "24h")
	},
	"cosign a fork alone": func(s site, _ string) result {
		a, _ := s.hireWitnesses()
		signed := s.OK("chain", "checkpoint")
		return s.auditCopy("--policy", "policy", "--checkpoint", s.save("kept", signed+a.Cosign(signed, time.Now())+a.Cosign(signed, time.Unix(9, 0))))
	},
}

func TestAnAuditSaysByWhenAQuorumSawWhichRecords(t *testing.T) {
	t.Parallel()
	day := func(clock string) time.Time {
		at, err := time.Parse(time.RFC3339, "2025-03-01T"+clock+":00Z")
		require.NoError(t, err)
		return at
	}
	s := site{testkit.NewStoreAt(t, "2025-03-01T09:00:00Z")}
	submitAt := func(clock string) { site{s.With("IRIN_NOW=2025-03-01T" + clock + ":00Z")}.submit(clock) }
	a, b := s.hireWitnesses()
	c := testkit.NewWitness(t, "c")
	s.save("policy", "log "+s.vkey()+testkit.Policy("2", a, b, c))
	var kept string
	cosign := func(at map[*testkit.Witness]string) {
		signed := s.OK("chain", "checkpoint")
		kept += signed
		for w, clock := range at {
			kept += w.Cosign(signed, day(clock))
		}
	}
	cosign(map[*testkit.Witness]string{a: "08:00", b: "09:01", c: "09:02"}) // a's clock is behind
	cosign(map[*testkit.Witness]string{b: "11:00", c: "11:01"})
	submitAt("10:00") // line 5 is backdated
	cosign(map[*testkit.Witness]string{a: "12:00"})
	submitAt("12:10")
	cosign(map[*testkit.Witness]string{b: "12:30"})
	submitAt("13:00")

	audit := []string{"chain", "verify", s.chainFile(), "--policy", "policy", "--checkpoint", s.save("kept", kept)}
	ms := func(clock string) int64 { return day(clock).UnixMilli() }
	assert.Equal(t, &verify.Witnessed{
		Quorum: "2 of (a, b, c)", Records: 5, Unwitnessed: 2, Unseen: 1, AsOfMS: ms("12:00"),
		Sightings: []verify.Sighting{
			{Records: 4, ByMS: ms("09:01"), Witnesses: []string{"a", "b"}}, {Records: 5, ByMS: ms("12:30"), Witnesses: []string{"a", "b"}},
		},
		Witnesses: []verify.Cosignature{
			{Witness: "a", Records: 5, AtMS: ms("12:00")}, {Witness: "b", Records: 6, AtMS: ms("12:30")}, {Witness: "c", Records: 4, AtMS: ms("11:01")},
		},
		Contradictions: []verify.Contradiction{
			{Line: 1, AtMS: ms("09:00"), Witness: "a", WitnessMS: ms("08:00")}, {Line: 5, AtMS: ms("10:00"), WitnessMS: ms("11:00")},
		},
	}, testkit.One[verify.Report](t, s.OK(append(audit, "--json")...)).Witnessed)

	text, page := s.OK(append(audit, "--quick")...), s.OK("report", "--policy", "policy", "--checkpoint", "kept")
	for _, words := range []string{
		"lines 1 to 4 by 2025-03-01T09:01:00Z (a, b)", "line 5 by 2025-03-01T12:30:00Z (a, b)",
		"line 6, with too few cosignatures here", "line 7, with no cosignature here",
		"line 1 is dated 2025-03-01T09:00:00Z, but the witness a had seen it by 2025-03-01T08:00:00Z",
		"line 5 is dated 2025-03-01T10:00:00Z, but at 2025-03-01T11:00:00Z a quorum of witnesses was still shown a chain without it",
	} {
		assert.Contains(t, text, words)
		assert.Contains(t, page, words)
	}
	s.fails(s.Run("report", "--policy", "policy"), 6, "no_quorum")
	s.fails(s.Run("report", "--policy", "policy", "-o", "policy"), 2, "the audit reads that file")
}

func TestAPolicysLogLineIsTheKeyToTrust(t *testing.T) {
	t.Parallel()
	s := newSite(t, "threats", "--origin", "example.org/log")
	policy := s.save("policy", "log "+s.vkey()+"quorum none\n")
	s.OK("chain", "verify", s.chainFile(), "--policy", policy)
	s.fails(s.Run("chain", "verify", s.chainFile(), "--policy", s.save("bare", "quorum none")), 2, "--key")

	sameKey := newSite(t, "threats", "--origin", "example.org/other")
	s.fails(sameKey.auditCopy("--policy", policy), 6, "no log line")
	// Naming the key is not sealing with it, whichever other key the audit has.
	other := impostor(s)
	other.forge().Seal(&chain.Rotate{Key: sig.Public(s.forge().LogKey)})
	for _, args := range [][]string{{}, {other.chainFile()}, {"--key", "log.pub"}} {
		s.fails(other.Run(append([]string{"chain", "verify", "--policy", policy}, args...)...), 6, "a key that is not this log's")
	}
}
