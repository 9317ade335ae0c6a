package index

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/irin/irin/internal/rules/table"
)

func flushed(t *testing.T) *Index {
	x := Scratch(false)
	t.Cleanup(x.Close)
	x.Put([]byte("key"), []byte("value"))
	require.NoError(t, x.Flush())
	return x
}

// truncated returns an index whose file was cut short under its map.
func truncated(t *testing.T) *Index {
	x := flushed(t)
	require.True(t, x.file.tree.mapWhole())
	x.file.tree.root = x.file.tree.page(x.file.tree.root.id())
	require.NoError(t, x.file.scratch.Truncate(int64(os.Getpagesize())))
	return x
}

func TestABugIsNotTakenForDamage(t *testing.T) {
	t.Parallel()
	for name, bug := range map[string]func(*Index){
		"in a read":      func(x *Index) { new(x.file.newReader()).following(nil) },
		"before a write": func(x *Index) { merge(nil, x.file.newReader(), nil) },
		"called from bolt": func(*Index) {
			defer recoverDamage(debug.SetPanicOnFault(true))
			db, err := bolt.Open(filepath.Join(t.TempDir(), File), 0o600, nil)
			require.NoError(t, err)
			defer func() { _ = db.Close() }()
			_ = db.Update(func(*bolt.Tx) error { panic("a bug") })
		},
	} {
		require.Panics(t, func() { _ = Catch(func() error { bug(flushed(t)); return nil }) }, name)
	}
}

func TestAPanicOfBoltsIsDamage(t *testing.T) {
	t.Parallel()
	require.ErrorIs(t, Catch(func() error {
		defer recoverDamage(debug.SetPanicOnFault(true))
		return new(bolt.Bucket).Put(nil, nil)
	}), ErrDamaged)
}

func TestAFaultOnTheMapIsDamage(t *testing.T) {
	t.Parallel()
	x := truncated(t)
	require.ErrorIs(t, Catch(func() error { x.Get([]byte("key")); return nil }), ErrDamaged)
}

func TestDamageThatAPackingMeetsIsReportedToEveryLaterCaller(t *testing.T) {
	t.Parallel()
	x := truncated(t)
	x.Put([]byte("other"), []byte("value"))
	x.pack()
	scan := func() error { table.First(x, nil, nil, 1); return nil }
	for _, use := range []func() error{scan, x.Flush, scan} {
		require.ErrorIs(t, Catch(use), ErrDamaged)
	}
}
