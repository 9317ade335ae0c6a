package gateway

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/internal/base/secret"
	"github.com/irin/irin/internal/fault"
)

// An API is one provider's family of routes.
type API string

// The APIs, as --api names them.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai"
	Gemini    API = "gemini"
)

// A dialect is what sets one API apart.
type dialect struct {
	api         API
	urlVariable string
	defaultURL  string
	basePath    string        // the part of a route that the SDK expects its base URL to have
	keys        []headerValue // the hand's stand-in goes in the first
	settings    []headerValue
	headers     []string // the hand's headers that are forwarded, beside those of every API
	query       []string // and its parameters
	routes      func() []route
}

// A headerValue is a variable of irin's that is sent as a header.
type headerValue struct{ variable, header, prefix string }

func dialectOf(api API) *dialect {
	switch api {
	case Anthropic:
		return anthropicDialect()
	case OpenAI:
		return openAIDialect()
	case Gemini:
		return geminiDialect()
	}
	return nil
}

// An upstream is a provider, as irin's environment describes it.
type upstream struct {
	*dialect
	base        *url.URL
	credentials http.Header
	keyVariable string // the one that is set
	table       []route
}

// A Config says what hands may reach. It serves any number of runs.
type Config struct {
	upstreams []*upstream
	allow     allowList
	keys      map[string]string // the real keys, by variable
	secrets   secret.Set
	transport *http.Transport

	lookUp func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   dialFunc
}

// Configure reads the key and base URL of each API from irin's environment, and parses the allowed hosts.
func Configure(apis, allow []string, getenv func(string) string) (*Config, error) {
	dialer := &net.Dialer{Timeout: 15 * time.Second}
	c := &Config{keys: map[string]string{}, lookUp: net.DefaultResolver.LookupNetIP, dial: dialer.DialContext}
	// It asks for gzip and undoes it, and unlike a client it follows no redirect.
	c.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: paced(dialer.DialContext), ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: 15 * time.Second, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: maxCalls,
		MaxResponseHeaderBytes: 256 << 10, ReadBufferSize: relayBuffer, WriteBufferSize: relayBuffer,
	}
	for _, name := range apis {
		if c.upstream(API(name)) != nil {
			continue
		}
		d := dialectOf(API(name))
		if d == nil {
			return nil, fault.Errorf(fault.Usage, "--api takes %s, %s or %s, not %q", Anthropic, OpenAI, Gemini, name)
		}
		if err := c.addUpstream(d, getenv); err != nil {
			return nil, err
		}
	}
	for _, pattern := range allow {
		allowed, err := parseAllowed(pattern)
		if err != nil {
			return nil, err
		}
		c.allow = append(c.allow, allowed)
	}
	c.AddSecrets(&c.secrets)
	return c, nil
}

func (c *Config) addUpstream(d *dialect, getenv func(string) string) error {
	up := &upstream{dialect: d, credentials: http.Header{}, table: d.routes()}
	var wanted []string
	for i, h := range append(d.keys, d.settings...) {
		value, isKey := strings.TrimSpace(getenv(h.variable)), i < len(d.keys)
		if isKey {
			wanted = append(wanted, h.variable)
		}
		if value == "" {
			continue
		}
		if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			return fault.Errorf(fault.Usage, "%s has a character that cannot be sent in a header", h.variable)
		}
		up.credentials.Set(h.header, h.prefix+value)
		if isKey {
			c.keys[h.variable], up.keyVariable = value, cmp.Or(up.keyVariable, h.variable)
		}
	}
	if up.keyVariable == "" {
		return fault.Errorf(fault.Usage, "the %s API needs a key, and %s is not set", d.api, strings.Join(wanted, " or ")).
			WithHint("export %s for irin, which keeps it from the hand; for a server that wants no key, set it to none", wanted[0])
	}

	// The value is not shown, since a mistaken one may hold a password.
	base, err := url.Parse(strings.TrimRight(cmp.Or(strings.TrimSpace(getenv(d.urlVariable)), d.defaultURL), "/"))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" ||
		base.User != nil || base.RawQuery != "" || base.Fragment != "" {
		return fault.Errorf(fault.Usage, "%s must be a URL like %s, with no user, password or query", d.urlVariable, d.defaultURL)
	}
	up.base = base
	c.upstreams = append(c.upstreams, up)
	return nil
}

func (c *Config) upstream(api API) *upstream {
	for _, up := range c.upstreams {
		if up.api == api {
			return up
		}
	}
	return nil
}

// AddSecrets adds the real keys to a set.
func (c *Config) AddSecrets(set *secret.Set) {
	for variable, key := range c.keys {
		if !isPlaceholder(key) {
			set.AddValue(variable, key)
		}
	}
}

// isPlaceholder is true of the words that people commonly set for a server that wants no key. To mask one would
// change what the model writes. Any other word may be somebody's real key.
func isPlaceholder(key string) bool {
	word := strings.TrimPrefix(strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(key)), "sk")
	return slices.Contains([]string{"placeholder", "notneeded", "notrequired", "nokeyrequired", "anything", "dummykey", "lmstudio"}, word)
}

// Withheld returns the variables that hold the real keys of the configured APIs.
func (c *Config) Withheld() []string {
	var names []string
	for _, up := range c.upstreams {
		for _, key := range up.keys {
			names = append(names, key.variable)
		}
	}
	return names
}
