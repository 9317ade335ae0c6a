package sandbox

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestACaptureKeepsTheStartAndTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &Capture{Head: rapid.IntRange(0, 9).Draw(t, "head"), Tail: rapid.IntRange(0, 9).Draw(t, "tail")}
		all := ""
		for _, piece := range rapid.SliceOf(rapid.StringN(0, 12, 20)).Draw(t, "writes") {
			_, _ = c.Write([]byte(piece))
			all += piece
			head, cut := c.Start()
			require.Equal(t, all[:min(len(all), c.Head)], string(head))
			require.EqualValues(t, max(0, len(all)-c.Head-c.Tail), cut)
			require.Equal(t, all[len(head)+int(cut):], string(c.End()))
			require.Equal(t, all[max(0, len(all)-c.Tail):], string(c.Last(c.Tail)))
		}
	})
}
