package durability

import (
	"fmt"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/service"
	"github.com/irin/irin/internal/testkit"
)

// One holding of the lock catches up on 20,000 records, so these stores need several.
func TestCatchingUpOverSeveralRounds(t *testing.T) {
	t.Parallel()
	const directives = 20_100 + 100
	base := newSite(t)
	base.flushIndex()
	early := base.clone(t)
	base.submit("many", 20_100)
	base.submit("more", 100)
	counts := func(t *testing.T, status string) client.Counts {
		return testkit.One[client.Summary](t, status).Directives
	}

	t.Run("beside other commands", func(t *testing.T) {
		s := base.clone(t)
		s.remove(index.File)
		printed := make([]string, 6)
		var wg sync.WaitGroup
		for i := range printed {
			wg.Go(func() {
				result := s.Run("claim", "--json")
				assert.Zero(t, result.Status, result.Stderr)
				printed[i] = result.Stdout
			})
		}
		wg.Wait()
		for i := range printed {
			require.Contains(t, fmt.Sprint(printed), fmt.Sprintf(`"in_response_to":"many-%d"`, i))
		}
		require.Equal(t, client.Counts{Staged: directives - 6, Claimed: 6}, counts(t, s.OK("status", "--json")))
		require.EqualValues(t, 4+directives+6, s.verify().Records)
	})

	// So large a commit is indexed while it is written, but the index must not get ahead of it.
	for name, fault := range map[string]error{"fails": syscall.ENOSPC, "is cut short": testkit.ErrKill} {
		t.Run("when a large commit "+name, func(t *testing.T) {
			s := base.clone(t)
			requireKept := s.watchIndex()
			result, calls := s.Intercept(s.Command("key", "revoke", "signer"), func(_ int, call testkit.Call) error {
				if call == (testkit.Call{Op: testkit.Write, Path: s.Path(chain.ChainFile)}) {
					return fault
				}
				return nil
			})
			require.NotZero(t, result.Status)
			require.NotContains(t, result.Stderr, "warning")
			require.NotContains(t, calls, testkit.Call{Op: testkit.Write, Path: s.Path(index.File)})
			require.Equal(t, client.Counts{Staged: directives}, counts(t, s.OK("status", "--json")))
			requireKept()
		})
	}

	t.Run("under a limit on address space", func(t *testing.T) {
		s := base.clone(t)
		s.remove(index.File)
		result := s.Finish(s.Program("sh", "-c", "ulimit -v 2000000; exec irin status --json"))
		require.Empty(t, result.Stderr)
		require.Equal(t, client.Counts{Staged: directives}, counts(t, result.Stdout))
		require.FileExists(t, s.Path(index.File))
	})

	t.Run("on a read-only copy", func(t *testing.T) {
		for _, prepare := range []func(site){
			func(s site) { s.remove(index.File) },
			func(s site) { s.copyFrom(early, index.File, index.StampFile) },
		} {
			s := base.clone(t)
			prepare(s)
			result := s.readOnly()("status", "--json")
			require.Empty(t, result.Stderr)
			require.Equal(t, client.Counts{Staged: directives}, counts(t, result.Stdout))
		}

		// Without a temporary folder a rebuild would warn, so this shows that the copied index is used.
		s := site{base.clone(t).With("TMPDIR=/absent")}
		s.write(index.File, s.read(index.File))
		require.Equal(t, testkit.Result{Stdout: base.OK("status", "--json")}, s.readOnly()("status", "--json"))
	})

	t.Run("cancelling for a revoked signer", func(t *testing.T) {
		revoke := []string{"key", "revoke", "signer", "--json"}
		s := base.clone(t)
		require.EqualValues(t, directives, testkit.One[client.Revoked](t, s.OK(revoke...)).Cancelled)
		require.Equal(t, client.Counts{Cancelled: directives}, counts(t, s.OK("status", "--json")))

		s, committed := base.clone(t), false
		result, _ := s.Intercept(s.Command(revoke...), func(_ int, call testkit.Call) error {
			if committed && call == (testkit.Call{Op: testkit.Write, Path: s.Path(chain.ChainFile)}) {
				return testkit.ErrKill
			}
			committed = committed || call == testkit.Call{Op: testkit.Flush, Path: s.Path(chain.ChainFile)}
			return nil
		})
		require.Equal(t, -1, result.Status, result.Stderr)
		require.Equal(t, client.Counts{Staged: 200, Cancelled: 20_000}, counts(t, s.OK("status", "--json")))
		require.Equal(t, 4, s.Run("claim").Status, "the next writer finishes it first")
		require.Equal(t, client.Counts{Cancelled: directives}, counts(t, s.OK("status", "--json")))
	})

	t.Run("with a claim in the round of the revocation", func(t *testing.T) {
		s := base.clone(t)
		signer, err := keyfile.ReadPublic(s.Path("keys", "signer.pub"))
		require.NoError(t, err)
		synctest.Test(t, func(t *testing.T) {
			st, err := store.Open(s.Dir, store.Options{Now: now})
			require.NoError(t, err)
			local, gathered := service.New(st), make(chan struct{})
			var wg sync.WaitGroup
			for _, request := range []func(){
				func() { assert.NoError(t, st.View(func(*store.Tx) error { <-gathered; return nil })) },
				func() {
					revoked, err := client.RevokeKey.Do(t.Context(), local, record.Revoke{KeyID: sig.KeyID(signer)})
					assert.EqualValues(t, directives, revoked.Cancelled, err)
					assert.NoError(t, err)
				},
				func() {
					_, err := client.Claim.Do(t.Context(), local, client.ClaimRequest{Limit: 1, LeaseMS: 1000, Hand: record.Free, Worker: "w"})
					assert.True(t, fault.Is(err, fault.NothingToClaim), err)
				},
			} {
				wg.Go(request)
				synctest.Wait()
			}
			close(gathered)
			wg.Wait()
		})
	})

	t.Run("when all have expired and the index cannot be written", func(t *testing.T) {
		s, tries := base.clone(t), 0
		s.remove(index.File)
		result, _ := s.Intercept(s.With("IRIN_NOW="+nextWeek).Command("status", "--json"), func(_ int, call testkit.Call) error {
			if call.Op != testkit.Write || call.Path != s.Path(index.File) {
				return nil
			}
			if tries++; tries > 5 {
				return testkit.ErrKill
			}
			return syscall.ENOSPC
		})
		require.Zero(t, result.Status, "after %d tries: %s", tries, result.Stderr)
		require.Equal(t, client.Counts{Expired: directives}, counts(t, result.Stdout))
	})
}
