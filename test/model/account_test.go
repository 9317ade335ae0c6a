package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/testkit"
)

func TestOperatorsAccountReplacesARefusedOne(t *testing.T) {
	sh := testkit.NewStore(t)
	sh.OK("submit", "--job", "Check the disk.", "--subject", "host-3")
	id := testkit.One[api.Row](t, sh.OK("claim", "--json")).ID
	forge := testkit.NewForge(t, sh.Dir)
	forge.Seal(record.Stop{Ref: forge.Ref(id), Cause: record.GateRefused, Reason: "no figure", Account: &record.Account{Report: "refused"}})

	row := testkit.One[api.Row](t, sh.OK("outbox", "ack", id.String(), "--operator", "--report", "accepted", "--json"))
	require.NotNil(t, row.Account)
	assert.Equal(t, "accepted", row.Account.Report)
	assert.Contains(t, sh.OK("outbox", "result", id.String()), "accepted")
	assert.Equal(t, "refused", testkit.One[api.RunRow](t, sh.OK("runs", "show", id.String(), "--json")).Account.Report)
}
