package producer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

// desk returns a site with an enrolled key in token.pub, which ssh-keygen reaches through an agent.
func desk(t *testing.T, keyType string) (site, *testkit.SecurityKey) {
	t.Helper()
	testkit.Need(t, "ssh-keygen")
	s := newSite(t)
	key := s.enroll(keyType)
	return s.with("SSH_AUTH_SOCK=" + key.Serve()), key
}

// sign has the real ssh-keygen sign a text.
func (s site) sign(text, keyFile, namespace string) string {
	s.t.Helper()
	cmd := s.Program("ssh-keygen", "-Y", "sign", "-n", namespace, "-f", keyFile)
	cmd.Stdin = strings.NewReader(text)
	return succeeded(s.t, s.Finish(cmd)).Stdout
}

func (s site) answer(challenge string) string { return s.sign(challenge, "token.pub", "irin-arm") }

func (s site) plainKey() string {
	succeeded(s.t, s.Finish(s.Program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "plain")))
	return "plain"
}

func TestArmingInOneStep(t *testing.T) {
	t.Parallel()
	for _, keyType := range []string{ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256} {
		s, _ := desk(t, keyType)
		result := succeeded(t, s.Run("arm", "--ssh-key", "token.pub", "--window", "1h"))
		assert.Contains(t, result.Stderr, "daily_ceiling: $50.00", "the operator sees what the touch grants")
		assert.Equal(t, "armed until 2027-01-02T10:00:00Z: $5.00 a call, and at most $50.00 a UTC day\n", result.Stdout)
		assert.NotNil(t, s.after(time.Hour-time.Millisecond).spend().Arm)
		assert.Nil(t, s.after(time.Hour).spend().Arm)
	}
}

func TestArmingWithAKeyOnAnotherMachine(t *testing.T) {
	t.Parallel()
	far, _ := desk(t, ssh.KeyAlgoSKED25519)
	s := newSite(t)
	s.OK("arm", "enroll", filepath.Join(far.Work, "token.pub"))
	far.write("challenge", s.OK("arm", "stage", "--window", "24h"))
	succeeded(t, far.Finish(far.Program("ssh-keygen", "-Y", "sign", "-n", "irin-arm", "-f", "token.pub", "challenge")))
	assert.Nil(t, s.spend().Arm)

	s.after(120*time.Second-time.Millisecond).OK("arm", "confirm", filepath.Join(far.Work, "challenge.sig"))
	assert.NotNil(t, s.after(24*time.Hour).spend().Arm)

	// What the chain keeps is enough for OpenSSH alone to check.
	arm := records[record.Arm](t, s.Dir)[0]
	s.write("signers", "operator "+arm.Key+"\n")
	s.write("kept.sig", arm.Signature)
	check := s.Program("ssh-keygen", "-Y", "verify", "-f", "signers", "-I", "operator", "-n", "irin-arm", "-s", "kept.sig")
	check.Stdin = strings.NewReader(arm.Challenge)
	succeeded(t, s.Finish(check))
}

func TestCeremoniesThatAreRefused(t *testing.T) {
	t.Parallel()
	type result = testkit.Result
	stage := func(s site) string { return s.OK("arm", "stage") }
	// between signs a challenge, and runs irin before it confirms.
	between := func(args ...string) func(site) result {
		return func(s site) result {
			signature := s.answer(stage(s))
			s.OK(args...)
			return s.confirm(signature)
		}
	}
	late := func(d time.Duration) func(site) result {
		return func(s site) result { return s.after(d).confirm(s.answer(stage(s))) }
	}
	used := func(s site) string {
		signature := s.answer(stage(s))
		succeeded(s.t, s.confirm(signature))
		s.OK("disarm")
		return signature
	}
	for name, c := range map[string]struct {
		code fault.Code
		try  func(site) result
	}{
		"no touch": {fault.NoTouch, func(s site) result {
			untouched := testkit.NewSecurityKey(s.t, ssh.KeyAlgoSKED25519)
			untouched.Flags = 0
			s.write("untouched.pub", untouched.Text())
			s.OK("arm", "enroll", "untouched.pub")
			return s.with("SSH_AUTH_SOCK="+untouched.Serve()).Run("arm", "--ssh-key", "untouched.pub")
		}},
		"a plain key": {fault.NotHardware, func(s site) result {
			s.OK("arm", "enroll", s.plainKey()+".pub")
			return s.Run("arm", "--ssh-key", "plain")
		}},
		"a key not enrolled": {fault.NotEnrolled, func(s site) result {
			other, _ := desk(s.t, ssh.KeyAlgoSKED25519)
			return s.confirm(other.answer(stage(s)))
		}},
		"a key revoked since": {fault.NotEnrolled, between("arm", "revoke", "token")},
		"a replay":            {fault.BadChallenge, func(s site) result { return s.confirm(used(s)) }},
		"a malleated replay":  {fault.BadChallenge, func(s site) result { return s.confirm(testkit.Malleate(s.t, used(s))) }},
		"a replay at a new challenge": {fault.BadSignature, func(s site) result {
			signature := used(s)
			stage(s)
			return s.confirm(signature)
		}},
		"a rehearsal's signature": {fault.BadSignature, func(s site) result {
			signature := s.answer(stage(s))
			succeeded(s.t, s.confirm(signature, "--rehearse"))
			return s.confirm(signature)
		}},
		"another log's challenge": {fault.BadSignature, func(s site) result {
			stage(s)
			return s.confirm(s.answer(stage(newSite(s.t))))
		}},
		"an edited challenge": {fault.BadSignature, func(s site) result {
			return s.confirm(s.answer(strings.Replace(stage(s), "$50.00", "$1.00", 1)))
		}},
		"another namespace": {fault.BadSignature, func(s site) result { return s.confirm(s.sign(stage(s), "token.pub", "git")) }},
		"no signature":      {fault.BadSignature, func(s site) result { return s.confirm(stage(s)) }},
		"no agent": {fault.IO, func(s site) result {
			return s.with("SSH_AUTH_SOCK=").Run("arm", "--ssh-key", "token.pub")
		}},
		"a window over 24h":       {fault.OutOfRange, func(s site) result { return s.Run("arm", "stage", "--window", "24h1s") }},
		"a lapsed challenge":      {fault.BadChallenge, late(120 * time.Second)},
		"a clock that went back":  {fault.BadChallenge, late(-61 * time.Second)},
		"a newer challenge":       {fault.BadSignature, between("arm", "stage")},
		"a disarm since":          {fault.BadChallenge, between("disarm")},
		"daily_ceiling changed":   {fault.BadChallenge, between("config", "set", "daily_ceiling", "49")},
		"charge_unit changed":     {fault.BadChallenge, between("config", "set", "charge_unit", "6")},
		"claims_per_tick changed": {fault.BadChallenge, between("config", "set", "claims_per_tick", "2")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := desk(t, ssh.KeyAlgoSKECDSA256)
			refused(t, c.try(s), c.code)
			assert.Nil(t, s.spend().Arm)
		})
	}
}

func TestAPlainKeyCanOnlyRehearse(t *testing.T) {
	t.Parallel()
	s, _ := desk(t, ssh.KeyAlgoSKED25519)
	for _, file := range []string{s.plainKey(), "token.pub"} {
		assert.Contains(t, s.OK("arm", "--ssh-key", file, "--rehearse"), "nothing was armed")
	}
	assert.Empty(t, records[record.Arm](t, s.Dir))
}

func TestWhatEndsAnArm(t *testing.T) {
	t.Parallel()
	s := newSite(t).set("daily_ceiling", "20").set("claims_per_tick", "2")
	key := s.enroll(ssh.KeyAlgoSKED25519)
	s.arm(key).set("daily_ceiling", "10").set("claims_per_tick", "1").set("lane.external", "9")
	require.NotNil(t, s.spend().Arm, "tightening needs no ceremony")

	for _, args := range [][]string{
		{"config", "set", "daily_ceiling", "20"}, // though that was once signed
		{"config", "set", "daily_ceiling", ""},
		{"config", "set", "claims_per_tick", "2"},
		{"config", "set", "charge_unit", "4"},
		{"config", "set", "charge_unit", "5"},
		{"disarm"},
		{"arm", "revoke", "token"},
	} {
		s.OK(args...)
		require.Nil(t, s.spend().Arm, "%q", args)
		if args[0] != "arm" {
			s.arm(key)
		}
	}
}

func TestOnlyOnePublicKeyIsEnrolled(t *testing.T) {
	t.Parallel()
	s, key := desk(t, ssh.KeyAlgoSKED25519)
	private, err := os.ReadFile(filepath.Join(s.Work, s.plainKey()))
	require.NoError(t, err)
	smallOrder := "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	for _, content := range []string{string(private), key.Text() + "\n" + key.Text(), "ssh-ed25519 AAAA", smallOrder} {
		s.write("bad.pub", content)
		refused(t, s.Run("arm", "enroll", "bad.pub"), fault.BadKey)
	}
	refused(t, s.Run("arm", "enroll", "token.pub", "--name", "again"), fault.Conflict)
}

func TestBadCeilingsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	before := s.spend().Limits
	dollars := []string{"lots", "-1", "50.000001", "1e1", "NaN", "5,00", "0.0000001", "99999999999999999999"}
	for key, values := range map[string][]string{"daily_ceiling": dollars, "charge_unit": dollars, "claims_per_tick": {"0", "-1", "101", "1.5"}} {
		for _, value := range values {
			refused(t, s.Run("config", "set", "--", key, value), fault.OutOfRange)
		}
	}
	assert.Equal(t, before, s.spend().Limits)
}
