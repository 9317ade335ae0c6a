package receipt_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/internal/rules/receipt"
	"github.com/irin/irin/internal/testkit"
)

func TestParseTakesOnlyRecordsWithProofs(t *testing.T) {
	frozen, err := os.ReadFile(filepath.Join(testkit.Root(), "testdata", "format-1", "store", chain.ChainFile))
	require.NoError(t, err)
	genesis, _, _ := strings.Cut(string(frozen), "\n")
	holding := func(included string) []byte { return []byte(`{"records":[` + included + `]}`) }

	r, err := receipt.Parse(holding(`{"record":` + genesis + `,"proof":[]}`))
	require.NoError(t, err)
	assert.Len(t, r.Records, 1)
	for name, data := range map[string][]byte{
		"no record":       holding(`{"proof":[]}`),
		"not a record":    holding(`{"record":{},"proof":[]}`),
		"a null hash":     holding(`{"record":` + genesis + `,"proof":[null]}`),
		"unknown member":  holding(`{"record":` + genesis + `,"x":1}`),
		"repeated member": []byte(`{"schema":"a","schema":"b"}`),
	} {
		_, err := receipt.Parse(data)
		assert.Error(t, err, name)
	}
}

func TestTheSignedBytesAreFixed(t *testing.T) {
	message, err := receipt.Message(directive.ID{}, tlog.Hash{}, []int64{0, 4})
	require.NoError(t, err)
	want := `{"id":"` + strings.Repeat("0", 32) + `","root":"` + strings.Repeat("A", 43) + `=","schema":"irin.receipt.v1","seqs":[0,4]}`
	assert.Equal(t, want, string(message))
}
