package tamper_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func needOutsidersTools(t *testing.T) {
	t.Helper()
	for _, program := range []string{"jq", "sha256sum", "openssl"} {
		testkit.Need(t, program)
	}
}

// script runs the outsider's checker on data, trusting the key.
func script(t *testing.T, data, key []byte) testkit.Result {
	t.Helper()
	needOutsidersTools(t)
	sh := &testkit.Shell{T: t, Bin: t.TempDir(), Work: t.TempDir()} // with no irin on its PATH
	require.NoError(t, os.WriteFile(filepath.Join(sh.Work, "chain.jsonl"), data, 0o600))
	require.NoError(t, keyfile.WritePublic(filepath.Join(sh.Work, "log.pub"), key))
	return sh.Finish(sh.Program(filepath.Join(testkit.Root(), "scripts", "check-chain.sh"), "chain.jsonl", "log.pub"))
}

func TestScriptAgreesOnASoundChain(t *testing.T) {
	t.Parallel()
	const awkward = "é 日本 😀 \x7f\x7f \\u007f \u2028\u2029 <&> \x00\x1f\b\f\t\r\n \"/\\ \ufffd \uffff \u0080 $(true) %s ,\"sig\":\""
	s := smallChain(t).stage(func(o *order, p *fence.Proposal) {
		p.InResponseTo, p.Job, o.Terms.Priority = awkward, awkward+"\x7f", -(1<<53 - 1)
	}).stage(terms(func(t *directive.Terms) { t.Budget = 9e15 }))
	s.Seal(record.Config{Key: "lane.external", Value: "1"}, record.Loss{Cause: "a disk failed"})
	report := s.audit(s.bytes())
	require.True(t, report.OK, report.Message)
	for _, key := range [][]byte{s.first, sig.Public(s.LogKey)} {
		result := script(t, s.bytes(), key)
		require.Zero(t, result.Status, result.Stderr)
		assert.Contains(t, result.Stdout, fmt.Sprintf("ok: %d records, 3 directives\nhead: %s\nlog: %s\n", report.Records, report.Head, report.LogID))
		assert.Contains(t, result.Stdout, "may be lost")
		assert.Contains(t, result.Stdout, "not checked")
	}
}

func TestScriptRefuses(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	sealed := func(breach func(*scene) body) func(*scene) []byte {
		return func(s *scene) []byte { return s.then(breach(s)).bytes() }
	}
	replaced := func(from, to string) func(*scene) []byte {
		return func(s *scene) []byte { return bytes.Replace(s.stage().bytes(), []byte(from), []byte(to), 1) }
	}
	for want, tamper := range map[string]func(*scene) []byte{
		"line 1: the chain is empty":            func(*scene) []byte { return nil },
		"line 1: not a record":                  replaced("\n", "\r\n"),
		"line 2: not a record":                  replaced(`{"tenant":`, `{"tenant": `),
		"line 3: not a record":                  replaced(`"name":"signer"`, `"name":"a","name":"signer"`),
		"line 3: prev is not":                   replaced("acme", "acne"),
		"line 5: the seal is not":               replaced("host-3", "host-4"),
		"line 2: seq is out of order":           func(s *scene) []byte { return bytes.Join(slices.Delete(s.lines(), 1, 2), nil) },
		"line 3: the chain ends":                func(s *scene) []byte { return bytes.Join(s.lines()[:3], nil) },
		"line 4: cut off":                       func(s *scene) []byte { return bytes.TrimSpace(s.bytes()) },
		"bytes outside its records":             func(s *scene) []byte { return append(s.bytes(), 0) },
		"never sealed":                          func(s *scene) []byte { s.first = sig.Public(stranger); return s.bytes() },
		"audience is another log":               sealed(func(s *scene) body { return s.Directive("a", foreign) }),
		"id does not follow":                    sealed(resigned(`"edited"`, `"other"`)),
		"another algorithm":                     sealed(spoiled(func(d *record.Directive) { d.Signature.Alg = "none" })),
		"signature does not verify":             sealed(spoiled(func(d *record.Directive) { d.Signature.Value = "" })),
		"line 5: the directive's signer is not": sealed(func(s *scene) body { s.Signer = s.Worker; return s.Directive("a") }),
		"line 6: the directive's signer is not": sealed(func(s *scene) body { return s.revokeSigner().Directive("a") }),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			data := tamper(s)
			result := script(t, data, s.first)
			assert.Equal(t, 6, result.Status)
			assert.Contains(t, result.Stderr, want)
			assert.False(t, s.audit(data).OK, "irin must refuse it too")
		})
	}
}

func TestScriptRefusesChangedBytes(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	s := smallChain(t)
	for _, d := range changedBytes(s.bytes(), 401) {
		result := script(t, d.data, s.first)
		assert.Equal(t, 6, result.Status, d.name)
		assert.Regexp(t, fmt.Sprintf("line (%d|%d):", d.line, d.line+1), result.Stderr, d.name)
	}
}
