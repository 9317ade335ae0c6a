package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/client"
)

// A route is one path that is forwarded.
type route struct {
	method string
	path   string  // below the base URL; a * stands for the name of a model
	shape  rule    // of the body, if it has one
	format *format // if the route is metered
}

// A format is how one kind of model call asks for output and reports its usage.
type format struct {
	// plan finds the output cap that a request asks for, and sets what the gateway needs in it.
	plan func(*request) error
	// setCap writes the granted cap.
	setCap func(*request, int64)
	// tells is a cheap test of whether an event may say something of usage.
	tells func(t *tally, event []byte) bool
	// read takes the usage from an event, or from a whole answer.
	read func(t *tally, event []byte)
}

// A refusal is the gateway's own answer to a request that it does not forward.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func (g *Gateway) serveAPI(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodHead && r.URL.Path == "/anthropic/api/hello" {
		return // Claude Code warms its connection up with this, which is not worth a refusal in every run's record.
	}
	c := &call{Gateway: g, w: w, r: r, entry: client.NetEntry{AtMS: time.Now().UnixMilli(), Kind: callKind, Path: r.URL.EscapedPath()}}
	err := c.findRoute()
	if err == nil {
		err = c.serve()
	}
	if err == nil || r.Context().Err() != nil && errors.Is(err, r.Context().Err()) {
		return
	}
	c.entry.Status, c.entry.Reason = http.StatusBadRequest, err.Error()
	if refused, ok := errors.AsType[*refusal](err); ok {
		c.entry.Status = refused.status
	}
	g.log.add(c.entry, false)
	w.Header().Set("X-Should-Retry", "false")
	c.answerError(c.entry.Status, "irin refused this request: "+err.Error())
}

// findRoute authenticates a request and finds where it goes. The path is matched as it was written, and
// only what matches is forwarded, so no escape or dot can mean another route to the provider.
func (c *call) findRoute() error {
	name, _, _ := strings.Cut(strings.TrimPrefix(c.entry.Path, "/"), "/")
	if c.upstream = c.config.upstream(API(name)); c.upstream != nil {
		c.entry.API, c.entry.Host = name, c.upstream.base.Host
		c.entry.Path = strings.TrimPrefix(c.entry.Path, "/"+name)
	}
	if err := c.authenticate(); err != nil {
		c.w.Header().Set("Connection", "close") // A stranger keeps none of the run's connections.
		return err
	}
	if c.upstream == nil {
		return refuse(http.StatusNotFound, "the run was granted no API at this path")
	}
	if c.r.Header.Get("Upgrade") == "websocket" {
		return refuse(http.StatusUpgradeRequired, "WebSockets are not forwarded") // On this status clients fall back to HTTP.
	}
	for _, route := range c.upstream.table {
		if model, ok := match(c.upstream.basePath+route.path, c.entry.Path); ok && route.method == c.r.Method {
			c.route, c.entry.Model = route, model
			return nil
		}
	}
	return refuse(http.StatusNotFound, "only the routes that infer, count tokens or list models are forwarded")
}

func match(pattern, path string) (model string, ok bool) {
	before, after, wild := strings.Cut(pattern, "*")
	if !wild {
		return "", path == pattern
	}
	model, starts := strings.CutPrefix(path, before)
	model, ends := strings.CutSuffix(model, after)
	return model, starts && ends && isName(model, "._-") && model[0] != '.'
}

// isName reports whether s is of modest length, and has only ASCII letters, digits and the given marks.
func isName(s, marks string) bool {
	return s != "" && len(s) <= maxName && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(marks, r)
	})
}

// authenticate wants the stand-in key and no other. Another would not be forwarded, but the record should show it.
func (c *call) authenticate() error {
	h := c.r.Header
	keys := slices.Concat(h["X-Api-Key"], h["X-Goog-Api-Key"], h["Api-Key"], c.r.URL.Query()["key"])
	for _, value := range h["Authorization"] {
		keys = append(keys, value[strings.LastIndexByte(value, ' ')+1:])
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == "" })
	switch {
	case len(keys) == 0:
		return refuse(http.StatusUnauthorized, "it has no key")
	case slices.ContainsFunc(keys, func(key string) bool { return !c.isKey(key) }):
		return refuse(http.StatusUnauthorized, "it has a key that is not this run's")
	}
	return nil
}

// answerError answers in a form from which the SDKs of all three APIs take the message.
func (c *call) answerError(status int, message string) {
	var answer struct {
		Type  string `json:"type"`
		Error struct {
			Type    string `json:"type"`
			Message string `json:"message"`
			Code    int    `json:"code,omitzero"`
		} `json:"error"`
	}
	answer.Type, answer.Error.Type, answer.Error.Message = "error", "invalid_request_error", strings.ToValidUTF8(message, "\uFFFD")
	if status >= http.StatusInternalServerError {
		answer.Error.Type = "api_error"
	}
	if c.entry.API == string(Gemini) {
		answer.Error.Code = status
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_ = json.MarshalWrite(c.w, answer) // The hand may have gone.
}
