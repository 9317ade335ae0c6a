package producer_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/irin/irin/internal/testkit"
)

const limit = "no evidence of a paid call, of arming, or of any work done"

func (s site) script(name string) testkit.Result {
	return s.Finish(s.Program(filepath.Join(testkit.Root(), "scripts", name)))
}

func TestVerifyLeavesTheOperatorsStoreAlone(t *testing.T) {
	t.Parallel()
	s := freeSite(t)
	before := s.OK("status")
	assert.Contains(t, succeeded(t, s.script("verify.sh")).Stdout, limit)
	assert.Equal(t, before, s.OK("status"))
}

func TestRuntimeStatus(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "curl")
	expect := func(s site, status int, line string) {
		t.Helper()
		result := s.script("runtime-status.sh")
		assert.Equal(t, status, result.Status, result.Stderr)
		assert.Contains(t, result.Stdout, line)
		assert.Contains(t, result.Stdout, limit)
	}
	s := freeSite(t)
	storeless := s.with("IRIN_DIR=nowhere")
	expect(storeless, 1, "store     does not open: irin: no_store")
	expect(s, 0, "producer  none")
	s.stall("")
	expect(s, 0, "last heard at 2027-01-02T09:00:00Z")
	expect(s.after(90*time.Second), 0, "producer  none")

	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another address was asked") }))
	defer elsewhere.Close()
	redirect := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusFound))
	defer redirect.Close()
	expect(s.with("IRIN_SERVER="+redirect.URL, "http_proxy="+elsewhere.URL), 1, "not as a healthy irind")

	server := s.Serve()
	expect(storeless.with("IRIN_SERVER="+server.URL+"/"), 0, "server    is alive")
	server.Stop(syscall.SIGTERM)
}
