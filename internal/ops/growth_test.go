package ops_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/ops"
	"github.com/irin/irin/internal/record"
	"github.com/irin/irin/internal/store"
	"github.com/irin/irin/internal/testkit"
)

func newStore(t *testing.T) (*ops.Local, *testkit.Forge) {
	dir, options := filepath.Join(t.TempDir(), "store"), store.Options{Now: "2027-01-02T09:00:00Z"}
	_, err := store.Create(dir, store.Plan{Tenant: "acme", Test: true}, options)
	require.NoError(t, err)
	s, err := store.Open(dir, options)
	require.NoError(t, err)
	return ops.New(s), testkit.NewForge(t, dir)
}

func TestEvidenceIsFoundWithoutReadingHeartbeats(t *testing.T) {
	local, forge := newStore(t)
	d := forge.Directive("alarm")
	forge.Seal(d)
	target := api.Target{ID: d.Order.ID.String()}
	put := func(text string) record.File {
		file, err := api.PutEvidence.Do(t.Context(), local, api.Upload{Hold: api.Hold{Target: target}, Content: strings.NewReader(text)})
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
			content, err := api.GetEvidence.Do(t.Context(), local, api.Download{Target: target, File: file})
			if !named {
				assert.True(t, api.Is(err, api.NotFound), err)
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
	var want api.Counts
	for _, tenants := range []int{api.MaxPage, api.MaxPage + 1} {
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
