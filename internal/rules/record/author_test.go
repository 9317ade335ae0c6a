package record_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/record"
)

func TestAuthorsHaveOneSpelling(t *testing.T) {
	for by, want := range map[string][2]string{
		"irin":                       {"irin itself", "irin"},
		"test":                       {"the test user", "test"},
		"token:0123456789abcdef":     {"token 0123456789abcdef", "token:01234567"},
		"user:0:root":                {"user root (uid 0)", "user:root"},
		"user:4294967295":            {"uid 4294967295", "user:4294967295"},
		"user:7:a.B_c@d-e$":          {"user a.B_c@d-e$ (uid 7)", "user:a.B_c@d-e$"},
		"user:0:root,login:1000:ops": {"user root (uid 0), logged in as user ops (uid 1000)", "user:ops>root"},
		"user:5,login:6":             {"uid 5, logged in as uid 6", "user:6>5"},
	} {
		a, err := record.ParseAuthor(by)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{a.String(), a.Brief()})
		assert.Equal(t, by, a.Encode())
	}
	for _, by := range []string{
		"operator", "unknown", "user", "token", "Irin", "token:", "token:0123456789abcde", "token:0123456789ABCDEF", "token:01234567-9abcdef",
		"user:", "user:root", "user:01", "user:-1", "user:+1", "user:4294967296", "user:1:", "user:1:a:b", "user:1:" + strings.Repeat("a", 65),
		"user:1,login:", "user:1:a,login:1:a", "user:1,login:2,login:3", "user:,login:2",
	} {
		_, err := record.ParseAuthor(by)
		assert.Error(t, err, by)
	}
}

func TestARecordWithNoAuthorIsValid(t *testing.T) {
	a, err := record.ParseAuthor("")
	require.NoError(t, err)
	assert.Equal(t, "an unknown author", a.String())
}

func TestANameThatTheChainCannotHoldIsLeftOut(t *testing.T) {
	for _, name := range []string{"", "josé", `CORP\ops`, "a b", "a,login:0", strings.Repeat("a", 65)} {
		assert.Equal(t, "user:7", record.Author{Kind: record.ByUser, User: &record.User{UID: 7, Name: name}}.Encode())
	}
}
