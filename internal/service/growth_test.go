package service_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/internal/testkit"
)

func newStore(t *testing.T) (*service.Local, *testkit.Forge) {
	dir, options := filepath.Join(t.TempDir(), "store"), store.Options{Now: "2027-01-02T09:00:00Z"}
	_, err := store.Create(dir, store.Plan{Tenant: "acme", Test: true}, options)
	require.NoError(t, err)
	s, err := store.Open(dir, options)
	require.NoError(t, err)
	return service.New(s), testkit.NewForge(t, dir)
}

func TestEvidenceIsFoundWithoutReadingHeartbeats(t *testing.T) {
	local, forge := newStore(t)
	d := forge.Directive("alarm")
	forge.Seal(d)
	target := client.Target{ID: d.Order.ID.String()}
	put := func(text string) record.File {
		file, err := client.PutEvidence.Do(t.Context(), local, client.Upload{Hold: client.Hold{Target: target}, Content: strings.NewReader(text)})
		require.NoError(t, err)
		return file
	}
	first, last, unnamed := put("first"), put("last"), put("unnamed")

	id, until := d.Order.ID, forge.Now+60_000
	forge.Seal(&record.Claim{Ref: forge.Ref(id), Attempt: 1, Hand: record.Free, Worker: "w", LeaseUntilMS: until})
	forge.Seal(&record.Attach{Ref: forge.Ref(id), Artifact: record.Artifact{Name: "a", File: first}})
	const heartbeats = 2000
	beat := &record.Heartbeat{Ref: forge.Ref(id), LeaseUntilMS: until}
	forge.Seal(slices.Repeat([]record.Body{beat}, heartbeats)...)
	forge.Seal(&record.Attach{Ref: forge.Ref(id), Artifact: record.Artifact{Name: "a", File: last}})

	for file, named := range map[record.File]bool{first: true, last: true, unnamed: false} {
		// Reading a record takes at least one allocation.
		allocations := testing.AllocsPerRun(1, func() {
			content, err := client.GetEvidence.Do(t.Context(), local, client.Download{Target: target, File: file})
			if !named {
				assert.True(t, fault.Is(err, fault.NotFound), err)
				return
			}
			require.NoError(t, err)
			require.NoError(t, content.Close())
		})
		assert.Less(t, int(allocations), heartbeats)
	}
}

func TestTotalsCountEachTenantOnceOverPages(t *testing.T) {
	local, forge := newStore(t)
	var want client.Counts
	for _, tenants := range []int{client.MaxPage, client.MaxPage + 1} {
		var bodies []record.Body
		for range tenants {
			want.Staged++
			bodies = append(bodies, forge.Directive("alarm", func(o *directive.Order, p *fence.Proposal) {
				o.Tenant = fmt.Sprint("tenant-", want.Staged)
				p.Scope.Tenant = o.Tenant
			}))
		}
		last := forge.Seal(bodies...)
		records, counts, err := local.Totals(t.Context())
		require.NoError(t, err)
		assert.Equal(t, last.Seq+1, records)
		assert.Equal(t, want, counts)
	}
}
