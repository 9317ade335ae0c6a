package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAUsersNameIsTheFirstForItsUID(t *testing.T) {
	const users = "# old:x:10:10::/:\n+nis:x:10:10::/:\n\nshort\ngroup:x:100:10::/:\nops:x:10:100::/:/bin/sh\nalias:x:10:10::/:\nlast:x:1:1::/:"
	for uid, want := range map[int64]string{10: "ops", 100: "group", 1: "last", 0: "", 1000: ""} {
		assert.Equal(t, want, nameIn(strings.NewReader(users), uid), uid)
	}
}
