package testkit

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/fault"
)

// Busy returns the URL of a proxy that answers every other request to some routes with lock_timeout,
// from the first on. With made, the server has carried those requests out all the same.
func (s *Server) Busy(made bool, routes ...string) string {
	target, err := url.Parse(s.URL)
	require.NoError(s.sh.T, err)
	server := httputil.NewSingleHostReverseProxy(target)
	var failed sync.Map
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := strings.TrimPrefix(r.URL.Path, "/v1/")
		if _, again := failed.LoadAndDelete(route); again || !slices.Contains(routes, route) {
			server.ServeHTTP(w, r)
			return
		}
		failed.Store(route, true)
		if made {
			server.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		_ = json.MarshalWrite(w, client.Problem{Code: fault.LockTimeout, Detail: "the lock is held"})
	}))
	s.sh.T.Cleanup(proxy.Close)
	return proxy.URL
}
