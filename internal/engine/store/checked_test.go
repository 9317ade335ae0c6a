package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/irin/irin/internal/rules/record"
)

func TestACheckHoldsOnlyForItsOwnBytes(t *testing.T) {
	c, d := checked{}, new(record.Directive)
	c.note(7, []byte(`{"a":1}`), d)
	require.Same(t, d, c.find(7, []byte(`{"a":1}`)))
	require.Nil(t, c.find(7, []byte(`{"a":2}`)))
	require.Nil(t, c.find(7+checkedSlots, []byte(`{"a":2}`)))
	require.Nil(t, c.find(8, []byte(`{"a":1}`)))
}
