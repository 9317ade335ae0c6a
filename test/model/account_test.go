package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/testkit"
)

func TestOperatorsAccountReplacesARefusedOne(t *testing.T) {
	sh := testkit.NewStore(t)
	sh.OK("submit", "--job", "Check the disk.", "--subject", "host-3")
	id := testkit.One[client.Row](t, sh.OK("claim", "--json")).ID
	forge := testkit.NewForge(t, sh.Dir)
	forge.Seal(record.Stop{Ref: forge.Ref(id), Cause: record.GateRefused, Reason: "no figure", Account: &record.Account{Report: "refused"}})

	row := testkit.One[client.Row](t, sh.OK("outbox", "ack", id.String(), "--operator", "--report", "accepted", "--json"))
	require.NotNil(t, row.Account)
	assert.Equal(t, "accepted", row.Account.Report)
	assert.Contains(t, sh.OK("outbox", "result", id.String()), "accepted")
	assert.Equal(t, "refused", testkit.One[client.RunRow](t, sh.OK("runs", "show", id.String(), "--json")).Account.Report)
}
