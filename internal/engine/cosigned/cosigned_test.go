package cosigned

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/verify"
)

// checkpoint has a line for each mark. Its first letter names a witness, and the rest tells its cosignatures apart.
func checkpoint(t *testing.T, size int64, marks ...string) verify.Checkpoint {
	c := verify.Checkpoint{Origin: "log", Size: size}
	require.NoError(t, c.Sign(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	for _, mark := range marks {
		c.Note = append(c.Note, "— "+mark[:1]+" AAAAAAAAAA"+mark+"\n"...)
	}
	return c
}

func TestTheFirstCosignaturesAreKeptAndTheFreshest(t *testing.T) {
	var kept []verify.Checkpoint
	for _, step := range []struct {
		size        int64
		marks, want string
	}{
		{5, "a1", "a1"},
		{5, "a2 b2", "a1 b2 / a2 b2"},
		{5, "b3", "a1 b2 / b3 a2"},
		{3, "c4", "c4 / a1 b2 / b3 a2"},
		{9, "a5", "c4 / a1 b2 / a5"},
		{5, "a6 c6", "c4 / a1 b2 c6 / a5"},
	} {
		var err error
		kept, err = add(kept, checkpoint(t, step.size, strings.Fields(step.marks)...))
		require.NoError(t, err)
		var got []string
		for _, c := range kept {
			for _, rest := range strings.Split(string(c.Note), " AAAAAAAAAA")[1:] {
				got = append(got, rest[:2])
			}
			got = append(got, "/")
		}
		require.Equal(t, step.want+" /", strings.Join(got, " "))
	}
}

func TestThinningLeavesGapsInProportionToAge(t *testing.T) {
	const last, limit = 5000, 50 * 100
	var kept []verify.Checkpoint
	for size := range int64(last) {
		kept = thin(append(kept, verify.Checkpoint{Size: size + 1, Note: make([]byte, 100)}), limit)
	}
	require.Len(t, Join(kept), limit)
	assert.EqualValues(t, 1, kept[0].Size)
	assert.EqualValues(t, last, kept[len(kept)-1].Size)
	for i, c := range kept[1:] {
		assert.LessOrEqual(t, c.Size-kept[i].Size, 1+(last-kept[i].Size)/3)
	}
}
