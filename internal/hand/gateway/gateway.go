// Package gateway is a confined hand's only way out. It forwards calls to a model's provider with a
// key that the hand never sees, meters them against a [Ledger], and proxies connections to the hosts
// that the operator allowed.
//
// [Configure] reads the operator's settings, and [Serve] serves one run. A call is routed and
// authenticated (route.go), checked against the shape of its API (shape.go and a file for each
// API), reserved (budget.go), forwarded (call.go) and metered as it passes (meter.go).
package gateway

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/secret"
)

// These bound the memory that one hand can make irin use. Past the last three, a request waits.
const (
	maxHeader      = 32 << 10
	maxRequest     = 32 << 20
	maxAllRequests = 64 << 20
	maxCalls       = 64
	maxConnections = 512
)

// A Cause is a kind of [Failure].
type Cause string

// The first three causes stop a run. A hand may recover from the others.
const (
	BudgetSpent  Cause = "budget"
	Unpriced     Cause = "unpriced"
	LedgerFailed Cause = "ledger"
	WrongKey     Cause = "wrong_key"
	Rejected     Cause = "rejected" // as for an unknown model, or an account without credit
	ProviderDown Cause = "provider_down"
)

// A Failure says why calls do not succeed.
type Failure struct {
	Cause   Cause
	Message string
}

func (f *Failure) Error() string { return f.Message }

// A Gateway serves one run.
type Gateway struct {
	config  *Config
	address string
	key     string // the stand-in key, which is also the proxy's password

	server   *http.Server
	open     context.Context // until Close
	cancel   context.CancelFunc
	handlers sync.WaitGroup
	calls    *semaphore.Weighted
	bodies   *semaphore.Weighted
	budget   *budget
	history  history
	log      journal

	mu       sync.Mutex
	closed   bool
	underWay int
	lastCall time.Time
	trouble  *Failure
}

// Serve starts a gateway on l, which it closes in [Gateway.Close].
func Serve(l net.Listener, config *Config, ledger Ledger) *Gateway {
	ctx, cancel := context.WithCancel(context.Background())
	g := &Gateway{
		config: config, address: l.Addr().String(), key: "irin-" + rand.Text(), open: ctx, cancel: cancel,
		calls: semaphore.NewWeighted(maxCalls), bodies: semaphore.NewWeighted(maxAllRequests), budget: newBudget(ledger),
	}
	g.log.alike = map[client.NetEntry]int{}
	g.AddSecrets(&g.log.secrets)
	g.server = &http.Server{
		Handler:                      http.HandlerFunc(g.serve),
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes:               maxHeader,
		ReadHeaderTimeout:            time.Minute,
		IdleTimeout:                  2 * time.Minute,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     silent(),
	}
	g.handlers.Go(func() { _ = g.server.Serve(limit(ctx, l, maxConnections)) })
	return g
}

// silent keeps what a hand provokes off irin's terminal.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	if g.closed {
		g.mu.Unlock()
		panic(http.ErrAbortHandler)
	}
	g.handlers.Add(1)
	g.mu.Unlock()
	defer g.handlers.Done()

	// A client that ignores NO_PROXY asks the proxy for the gateway's own address.
	if r.Method == http.MethodConnect || r.URL.IsAbs() && r.URL.Host != g.address {
		g.serveProxy(w, r)
	} else {
		g.serveAPI(w, r)
	}
}

func (g *Gateway) isKey(presented string) bool {
	return subtle.ConstantTimeCompare([]byte(presented), []byte(g.key)) == 1
}

// BaseURL returns what the hand's SDK should take for the API's base URL.
func (g *Gateway) BaseURL(api API) string {
	return "http://" + g.address + "/" + string(api) + dialectOf(api).basePath
}

// Env returns the variables that lead the hand to the gateway, as NAME=value.
func (g *Gateway) Env() []string {
	var env []string
	for _, up := range g.config.upstreams {
		env = append(env, up.urlVariable+"="+g.BaseURL(up.api), up.keys[0].variable+"="+g.key)
	}
	if len(g.config.allow) == 0 {
		return env
	}
	proxy, direct := "http://irin:"+g.key+"@"+g.address, g.address
	if !g.config.allow.namesLoopback() {
		direct += ",localhost,127.0.0.1,::1" // the hand's own servers
	}
	return append(env, "HTTP_PROXY="+proxy, "http_proxy="+proxy, "HTTPS_PROXY="+proxy, "https_proxy="+proxy,
		"NO_PROXY="+direct, "no_proxy="+direct)
}

// AddSecrets adds the stand-in key to a set.
func (g *Gateway) AddSecrets(set *secret.Set) { set.AddValue("the gateway's key", g.key) }

// Active returns the present if a model call is under way, and otherwise when the last one ended.
func (g *Gateway) Active() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.underWay > 0 {
		return time.Now()
	}
	return g.lastCall
}

func (g *Gateway) addUnderWay(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.underWay, g.lastCall = g.underWay+n, time.Now()
}

// Stopped is closed when no more calls will be forwarded, and the run should end.
func (g *Gateway) Stopped() <-chan struct{} { return g.budget.stopped }

// Err returns why [Gateway.Stopped] was closed, or nil.
func (g *Gateway) Err() *Failure { return g.budget.err() }

// Trouble returns what went wrong with the latest call, or nil. It may explain a hand's failure.
func (g *Gateway) Trouble() *Failure {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.trouble
}

func (g *Gateway) setTrouble(f *Failure) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.trouble = f
}

// Record returns what has passed so far. A call is in it once it is settled.
func (g *Gateway) Record() Record { return g.log.snapshot() }

// Close cuts every call and connection, waits until the ledger has them all, and returns the record.
// It may be called again.
func (g *Gateway) Close() Record {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.cancel()
	_ = g.server.Close() // The sandbox may have closed the listener already.
	g.handlers.Wait()
	return g.Record()
}
