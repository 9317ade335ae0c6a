package tamper_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/verify"
)

// Whatever a key holder seals, the rules judge it without a panic, and take only one spelling of it.
func FuzzRecord(f *testing.F) {
	s := newScene(f).stage(budgeted).hold(func(c *record.Claim) { c.Accepted = 5 })
	sound := s.bytes()
	for _, b := range []body{
		s.Directive("a"), s.claim(), s.heartbeat(second, 0), s.nack(1), s.lapse(record.Silence), s.extend(oneMore),
		s.ack(record.Artifact{Name: "a"}), s.signedAck(s.Worker, func(*record.Statement) {}), record.OperatorAck{Ref: s.ref()},
		record.Stop{Ref: s.ref(), Cause: record.Budget, Reason: "r", Spent: 6}, record.Cancel{Ref: s.ref()},
		enroll(sig.Public(stranger), record.Signer, "acme"), record.Revoke{KeyID: kid(s.Signer)},
		record.Config{Key: "lane.external", Value: "1"}, record.Loss{Cause: "c", SetAside: &record.File{}},
	} {
		encoded, err := chain.NewBody(b.Kind(), b)
		require.NoError(f, err)
		f.Add(b.Kind(), encoded.Bytes())
	}
	tip := s.audit(sound).Tip
	f.Fuzz(func(t *testing.T, kind string, data []byte) {
		encoded, err := chain.RawBody(kind, data)
		commit := chain.NewCommit(tip)
		if err != nil || commit.Add(s.Now, encoded) != nil {
			return
		}
		line, err := commit.Seal(s.LogKey)
		require.NoError(t, err)
		r, err := chain.Parse(bytes.TrimSpace(line))
		require.NoError(t, err)
		checked, err := rules.Check(&r)
		if err != nil {
			return
		}
		again, err := json.Marshal(checked)
		require.NoError(t, err)
		again, err = canon.Normalize(again)
		require.NoError(t, err)
		require.Equal(t, string(r.Body), string(again))
		report, err := verify.Chain(bytes.NewReader(slices.Concat(sound, line)), s.first, verify.Options{})
		require.NotNil(t, report, err)
		require.True(t, report.OK || report.Line == r.Seq+1, report.Message)
	})
}
