package service

import (
	"context"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

func TestEveryOperationHasAHandler(t *testing.T) {
	for _, op := range client.Specs() {
		assert.Contains(t, handlers, op, op.Path)
	}
}

// declareBadly adds an operation as a careless author might. Its handler disarms, which anyone could see.
func declareBadly[Request any](t *testing.T, access client.Access, effect client.Effect) client.Op[Request, client.Empty] {
	op := client.Op[Request, client.Empty]{Spec: &client.Spec{Path: "/v1/test", Access: access, Effect: effect, Request: reflect.TypeFor[Request]()}}
	handle(op, oneRow, func(l *Local, ctx context.Context, _ Request) (client.Empty, error) {
		return client.Empty{}, l.update(ctx, adding(&record.Disarm{Reason: "it got through"}))
	})
	t.Cleanup(func() { delete(handlers, op.Spec) })
	return op
}

func TestAnOperationThatLeavesSomethingOutIsRefused(t *testing.T) {
	s, err := store.Create(filepath.Join(t.TempDir(), "store"), store.Plan{Tenant: "acme"}, store.Options{})
	require.NoError(t, err)
	ctx, operator := t.Context(), New(s)
	token, err := client.CreateToken.Do(ctx, operator, client.TokenRequest{Role: record.AsWorker})
	require.NoError(t, err)
	worker, _, err := operator.As(token.Secret)
	require.NoError(t, err)
	records := func() int64 {
		summary, err := client.Summarize.Do(ctx, operator, client.Scope{})
		require.NoError(t, err)
		return summary.Records
	}
	before := records()

	_, err = declareBadly[client.Scope](t, 0, client.Writes).Do(ctx, worker, client.Scope{})
	assert.Equal(t, fault.Forbidden, client.CodeOf(err), "it names no role")
	_, err = declareBadly[client.Empty](t, client.Workers, client.Writes).Do(ctx, worker, client.Empty{})
	assert.Equal(t, fault.Forbidden, client.CodeOf(err), "its request has no tenant")
	_, err = declareBadly[client.Scope](t, client.Holders, client.Writes).Do(ctx, worker, client.Scope{})
	assert.Equal(t, fault.Forbidden, client.CodeOf(err), "its request has no handle")
	for _, effect := range []client.Effect{client.Reads, client.Idempotent} {
		_, err = declareBadly[client.Scope](t, client.Workers, effect).Do(ctx, worker, client.Scope{})
		require.ErrorContains(t, err, "not declared as a write")
	}
	assert.Equal(t, before, records())

	bypass := declareBadly[client.Scope](t, client.Workers, client.Writes)
	handle(bypass, oneRow, func(l *Local, _ context.Context, _ client.Scope) (client.Empty, error) {
		return client.Empty{}, l.store.Update(adding(&record.Disarm{Reason: "each repeat would add this"}))
	})
	_, err = bypass.Do(ctx, worker, client.Scope{})
	require.ErrorContains(t, err, "not through Local.update")
	_, err = declareBadly[client.Scope](t, client.Workers|client.AnyTenant, client.Writes).Do(ctx, worker, client.Scope{Tenant: "other"})
	assert.Equal(t, fault.TenantScopeMismatch, client.CodeOf(err), "its request has a tenant after all")

	madeUp := client.Hold{Target: client.Target{ID: "3f9c"}, Handle: "x"}
	careless := declareBadly[client.Hold](t, client.Holders, client.Writes)
	_, err = careless.Do(ctx, worker, madeUp)
	assert.Equal(t, fault.NotFound, client.CodeOf(err), "its handler never looks at the handle")
	handle(careless, oneRow, func(*Local, context.Context, client.Hold) (client.Empty, error) { return client.Empty{}, nil })
	_, err = careless.Do(ctx, worker, madeUp)
	assert.Equal(t, fault.NotFound, client.CodeOf(err), "nor at the store")
	assert.Equal(t, before, records())

	write, keyed := declareBadly[client.Scope](t, client.Workers, client.Writes), worker.WithIdempotencyKey("key")
	_, err = write.Do(ctx, keyed, client.Scope{})
	require.NoError(t, err)
	_, err = write.Do(ctx, keyed, client.Scope{})
	require.ErrorIs(t, err, errRepeat, "it has no way to answer a repeat")
	assert.Equal(t, before+2, records(), "one disarm, and its request record")
}
