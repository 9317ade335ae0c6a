package index

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/irin/irin/internal/rules/table"
)

// bbolt writes its meta page and then flushes it. If that fails, as on a full disk, readers still see the write.
func TestAWriteThatFailsAtItsVeryEndHidesNoLaterChange(t *testing.T) {
	t.Parallel()
	const keys = 3
	key := func(n int) table.Key { return fmt.Appendf(nil, "tt%d", n) }
	x := Scratch(false)
	defer x.Close()
	for n := range keys {
		x.Put(key(n), make([]byte, maxBlock)) // a block each
	}
	require.NoError(t, x.Flush())

	x.Delete(key(1))
	x.pack()
	x.finishPacking()
	f, generation := &x.file, newGeneration()
	f.disconnect()
	require.NoError(t, f.commit(f.drafts.inOrder(), 0, generation))
	require.ErrorIs(t, f.reopen(true, generation, unix.ENOSPC), unix.ENOSPC)

	x.Put(key(1), nil)
	x.pack()
	require.Equal(t, []table.Key{key(0), key(1), key(2)}, table.First(x, nil, nil, keys))
}
