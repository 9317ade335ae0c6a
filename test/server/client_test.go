package server_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
)

// Making a client sends nothing.
func TestClientRefusesUnsafeURLs(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"http://irin.invalid", "http://127.0.0.1.invalid", "https://user:hush@irin.invalid", "irin.invalid:7420"} {
		_, err := client.New(url, "irin_token", "")
		if assert.True(t, fault.Is(err, fault.Usage), url) {
			assert.NotContains(t, err.Error(), "hush")
		}
	}
}
