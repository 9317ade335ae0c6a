package rules_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/outbox"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

// entries leaves out what depends on the way that the items took: a timetable's bounds, a delay that has
// ended, and a count that is 0 again.
func entries(t table.Tables) map[string]string {
	all := map[string]string{}
	for key, value := range t.Scan(nil, nil) {
		switch name := string(key[:2]); {
		case name == "vw" || name == "vr":
			all[string(key)] = ""
		case name != "vd" && (name != "vc" || table.DecodeInt(value) != 0):
			all[string(key)] = string(value)
		}
	}
	return all
}

func TestHoldingItemsChangesNoTable(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../testdata/format-*/store/" + chain.ChainFile)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, views := range []bool{false, true} {
			direct, replay := index.Scratch(views), outbox.NewReplay(index.Scratch(views))
			_, err := chain.Fold[record.Body]{Quick: true, Decode: rules.Decode, Apply: func(e *chain.Entry, body record.Body) error {
				require.NoError(t, rules.Replay(direct, e, body))
				return rules.Replay(replay, e, body)
			}}.Read(bytes.NewReader(data))
			require.NoError(t, err)
			require.Equal(t, entries(direct), entries(replay), path)
		}
	}
}

func TestAReplayWritesTheItemsThatItHasNoRoomFor(t *testing.T) {
	t.Parallel()
	direct, replay := newHistory(t), newHistory(t)
	replay.Tables = outbox.NewReplay(replay.Tables)
	for _, h := range []*history{direct, replay} {
		first := h.records
		h.stage(600, "acme", "default", "")
		for seq := first + 599; seq >= first; seq -= 2 {
			it := outbox.Load(h, seq, now)
			h.add(&record.Claim{Ref: it.Ref(), Attempt: 1, Hand: record.Free, LeaseUntilMS: later})
		}
	}
	require.Equal(t, entries(direct), entries(replay))
}
