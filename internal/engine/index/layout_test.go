package index_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/proof"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// Together the frozen stores have a record of every kind, so they fill every table.
func TestTheLayoutChangesOnlyWithTheVersion(t *testing.T) {
	t.Parallel()
	dirs, err := filepath.Glob("../../../testdata/format-*/store")
	require.NoError(t, err)
	sum := sha256.New()
	hashTables := func(x *index.Index) {
		for key, value := range x.Scan(nil, nil) {
			fmt.Fprintf(sum, "%x %x\n", key, value)
		}
	}
	for _, dir := range dirs {
		// They are hashed after each record, since some entries last only while a run does.
		tables := index.Scratch(true)
		fold := chain.Fold[record.Body]{Decode: rules.Decode, Apply: func(e *chain.Entry, body record.Body) error {
			defer hashTables(tables)
			return rules.Replay(tables, e, body)
		}}
		_, err := fold.Read(bytes.NewReader(read(t, filepath.Join(dir, chain.ChainFile))))
		require.NoError(t, err)

		// A store adds tables of its own: its position in the chain, and the Merkle tree.
		copied := t.TempDir()
		require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
		s, err := store.Open(copied, store.Options{Now: "2027-01-02T10:00:00Z"})
		require.NoError(t, err)
		require.NoError(t, s.View(func(tx *store.Tx) error {
			proof.Grow(tx)
			hashTables(tx.Index)
			return nil
		}))
	}
	require.Equal(t, index.Layout, fmt.Sprintf("%d:%.8x", index.Version, sum.Sum(nil)),
		"The tables have changed, and existing indexes would be misread. Raise index.Version, then update index.Layout.")
}
