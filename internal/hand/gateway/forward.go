package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
)

const (
	relayBuffer = 32 << 10
	// statusEdgeTimeout is Cloudflare's 504.
	statusEdgeTimeout = 524
)

// forward sends the call to the provider and relays the answer, through a meter if there is one. It
// sets billable as soon as the provider may have begun to work.
func (c *call) forward(m *meter, billable *bool) {
	c.entry.Allowed = true
	var connected atomic.Bool
	answer, err := c.config.transport.RoundTrip(c.outgoing(&httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // The transport tries again only if nothing was taken.
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	if err != nil {
		*billable = connected.Load()
		c.fail("gave no answer: " + err.Error())
		return
	}
	defer func() { _ = answer.Body.Close() }()
	status := answer.StatusCode
	// After a timeout on the way, the model may well have gone on.
	*billable = status < http.StatusMultipleChoices || status == http.StatusGatewayTimeout || status == statusEdgeTimeout
	c.entry.Status = status

	switch encoding := strings.Join(answer.Header["Content-Encoding"], ","); {
	case status < http.StatusOK || status/100 == 3:
		c.fail(fmt.Sprintf("answered with status %d, and redirects are not followed; check %s", status, c.upstream.urlVariable))
	case encoding != "" && encoding != "identity":
		c.fail("answered in an encoding that was not asked for")
	default:
		c.relay(answer, m)
	}
}

// outgoing builds the provider's request anew, from what is on the lists.
func (c *call) outgoing(trace *httptrace.ClientTrace) *http.Request {
	up := c.upstream
	target, query := *up.base, url.Values{}
	target.Path, target.RawPath = up.base.Path+strings.TrimPrefix(c.entry.Path, up.basePath), ""
	for name, values := range c.r.URL.Query() {
		if slices.Contains(up.query, name) && (name != "alt" || values[0] == "sse") {
			query.Set(name, values[0])
		}
	}
	target.RawQuery = query.Encode()

	out := &http.Request{Method: c.route.method, URL: &target, Header: up.credentials.Clone()}
	for _, name := range append([]string{"User-Agent"}, up.headers...) {
		if values := c.r.Header[name]; values != nil {
			out.Header[name] = values
		}
	}
	if accept := c.r.Header.Get("Accept"); accept == "application/json" || accept == "text/event-stream" {
		out.Header.Set("Accept", accept)
	}
	if r := c.request; r != nil {
		out.Header.Set("Content-Type", "application/json")
		out.Body, out.ContentLength = r.edited()
		out.GetBody = func() (io.ReadCloser, error) {
			body, _ := r.edited()
			return body, nil
		}
		c.entry.BytesSent = out.ContentLength
	}
	return out.WithContext(httptrace.WithClientTrace(c.r.Context(), trace))
}

// blame notes what the provider did, in words that follow its name.
func (c *call) blame(cause Cause, deed string) *Failure {
	failure := &Failure{cause, c.config.secrets.Mask(fmt.Sprintf("the %s API at %s %s", c.upstream.api, c.upstream.base.Host, deed))}
	if c.r.Context().Err() == nil { // Otherwise it was the hand that left.
		c.entry.Reason = failure.Message
		c.setTrouble(failure)
	}
	return failure
}

// fail answers in place of a provider whose own answer cannot be passed on.
func (c *call) fail(deed string) {
	c.answerError(http.StatusBadGateway, "irin: "+c.blame(ProviderDown, deed).Message)
}

// diagnose notes whether an answer points to a fault that the operator must mend.
func (c *call) diagnose(status int, start []byte) {
	switch {
	case status == http.StatusUnauthorized, bytes.Contains(start, []byte("API_KEY_INVALID")):
		_ = c.blame(WrongKey, fmt.Sprintf("refused the key in %s, with status %d", c.upstream.keyVariable, status))
		c.w.Header().Set("X-Should-Retry", "false")
	case status == http.StatusForbidden:
		_ = c.blame(Rejected, fmt.Sprintf("does not allow this call to the key in %s, with status 403", c.upstream.keyVariable))
		c.w.Header().Set("X-Should-Retry", "false")
	case status == http.StatusTooManyRequests:
		_ = c.blame(ProviderDown, "is over a rate limit or quota, with status 429")
	case status >= http.StatusInternalServerError:
		_ = c.blame(ProviderDown, fmt.Sprintf("failed with status %d", status))
	case c.route.format != nil && status >= http.StatusBadRequest:
		_ = c.blame(Rejected, fmt.Sprintf("rejected the call with status %d", status))
	case c.route.format != nil:
		c.setTrouble(nil)
	}
}

// relayed reports whether the hand gets a header of the provider's. Others name the account, or set cookies.
func relayed(name string) bool {
	switch name {
	case "Content-Type", "Retry-After", "Retry-After-Ms", "X-Should-Retry", "Request-Id", "X-Request-Id":
		return true
	}
	return strings.HasPrefix(name, "Anthropic-Ratelimit-") || strings.HasPrefix(name, "X-Ratelimit-")
}

// relay passes an answer on as it comes. If it breaks off, so does the hand's.
func (c *call) relay(answer *http.Response, m *meter) {
	for name, values := range answer.Header {
		if relayed(name) && c.config.secrets.Find(name) == "" {
			c.w.Header().Set(name, c.config.secrets.Mask(values[0]))
		}
	}
	var body io.Reader = answer.Body
	var start []byte
	if answer.StatusCode == http.StatusBadRequest { // Gemini's status for a wrong key
		buffered := bufio.NewReader(body)
		start, _ = buffered.Peek(1024)
		body = buffered
	}
	c.diagnose(answer.StatusCode, start)
	if m != nil {
		m.stream = strings.HasPrefix(strings.ToLower(answer.Header.Get("Content-Type")), "text/event-stream")
		if body = io.TeeReader(body, m); m.stream && c.request.hideUsage {
			body = hideUsage(body)
		}
	}
	body = c.config.secrets.Masking(body, false)

	c.w.WriteHeader(answer.StatusCode)
	control, buffer := http.NewResponseController(c.w), make([]byte, relayBuffer)
	for control.Flush() == nil {
		n, err := body.Read(buffer)
		c.entry.BytesReceived += int64(n)
		_, _ = c.w.Write(buffer[:n]) // The flush reports a failure.
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			_ = c.blame(ProviderDown, "broke off its answer: "+err.Error())
			_ = control.Flush()
			break
		}
	}
	panic(http.ErrAbortHandler)
}
