package server_test

import (
	stdjson "encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/serve/alertmanager"
	"github.com/irin/irin/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

// The parts of OpenAPI 3.1 that irin uses.
type (
	document struct {
		OpenAPI    string                           `json:"openapi"`
		Info       map[string]string                `json:"info"`
		Servers    []map[string]string              `json:"servers"`
		Paths      map[string]map[string]*operation `json:"paths"`
		Components struct {
			Schemas  components                   `json:"schemas"`
			Security map[string]map[string]string `json:"securitySchemes"`
		} `json:"components"`
	}
	operation struct {
		ID         string                `json:"operationId"`
		Summary    string                `json:"summary"`
		Security   []map[string][]string `json:"security"` // any one of these roles
		Parameters []parameter           `json:"parameters,omitempty"`
		Body       *payload              `json:"requestBody,omitempty"`
		Responses  map[string]payload    `json:"responses"`
	}
	parameter struct {
		Name     string  `json:"name"`
		In       string  `json:"in"`
		Required bool    `json:"required,omitempty"`
		Schema   *schema `json:"schema,omitempty"`
		payload
	}
	payload struct {
		Description string           `json:"description,omitempty"`
		Content     map[string]media `json:"content,omitempty"`
	}
	media struct {
		Schema *schema `json:"schema,omitempty"`
	}
)

// The bodies that the Watch routes take.
type (
	watchClaimBody struct {
		Limit      int64  `json:"limit,omitzero"`
		ClaimLimit int64  `json:"claim_limit,omitzero"`
		LeaseMS    int64  `json:"lease_duration_ms,omitzero"`
		Topic      string `json:"topic,omitzero"`
	}
	watchProvenanceBody struct {
		Handle string `json:"opaque_handle"`
	}
	watchHold struct {
		Provenance watchProvenanceBody `json:"worker_provenance"`
	}
	watchHeartbeatBody struct {
		watchHold
		ExtensionMS int64 `json:"extension_ms,omitzero"`
	}
	watchAckBody struct {
		watchHold
		Result  jsontext.Value `json:"worker_result,omitzero"`
		Metrics jsontext.Value `json:"worker_metrics,omitzero"`
	}
	watchNackBody struct {
		watchHold
		Reason string `json:"error_reason"`
	}
)

const (
	jsonType    = "application/json"
	fileType    = "application/octet-stream"
	problemType = "application/problem+json"
)

func describeAPI() *document {
	d := &document{
		OpenAPI: "3.1.0", Servers: []map[string]string{{"url": "http://127.0.0.1:7420"}}, Paths: map[string]map[string]*operation{},
		Info: map[string]string{"title": "irind", "version": "1", "description": "See http.md. Made by `go test ./test/server -run OpenAPIDocument -update`."},
	}
	d.Components.Schemas = components{}
	d.Components.Security = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer", "description": "From `irin token create`."}}
	for _, route := range client.Specs() {
		d.addRoute(route)
	}
	d.addWatchRoutes()
	hook := d.add("post", alertmanager.Path, "alertmanager", "Escalate the alerts in a webhook of Alertmanager", client.RaiseAlarms.Access)
	hook.Parameters = []parameter{{Name: "tenant", In: "query", Schema: &schema{Type: "string"}}}
	hook.Body = &payload{"The webhook as Alertmanager sends it; see alerts.md.", map[string]media{jsonType: {&schema{Type: "object"}}}}
	hook.Responses["200"] = payload{"Success.", d.content(client.RaiseAlarms.Answer)}
	return d
}

// content is JSON of a type, or without one a file.
func (d *document) content(t reflect.Type) map[string]media {
	if t == nil || t == client.GetEvidence.Answer {
		return map[string]media{fileType: {}}
	}
	return map[string]media{jsonType: {d.Components.Schemas.of(t)}}
}

func (d *document) add(method, path, id, summary string, access client.Access) *operation {
	op := &operation{ID: id, Summary: summary, Responses: map[string]payload{
		"default": {"A refusal or a failure.", map[string]media{problemType: {d.Components.Schemas.of(reflect.TypeFor[client.Problem]())}}},
	}}
	for _, role := range []record.TokenRole{record.AsProducer, record.AsWorker, record.AsSentinel, record.AsAuditor, record.AsOperator} {
		if access.Allows(role) {
			op.Security = append(op.Security, map[string][]string{"token": {string(role)}})
		}
	}
	for part := range strings.SplitSeq(path, "/") {
		if name := strings.Trim(part, "{}"); name != part {
			op.Parameters = append(op.Parameters, parameter{Name: name, In: "path", Required: true, Schema: &schema{Type: "string"}})
		}
	}
	d.Paths[path] = map[string]*operation{method: op}
	return op
}

func (d *document) addRoute(r *client.Spec) {
	op := d.add("post", r.Path, strings.NewReplacer("/v1/", "", "/", "_", "-", "_").Replace(r.Path), r.Summary, r.Access)
	op.Body, op.Responses["200"] = &payload{Content: d.content(r.Request)}, payload{"Success.", d.content(r.Answer)}
	if r == client.PutEvidence.Spec {
		op.Parameters = []parameter{{Name: client.RequestHeader, In: "header", Required: true, payload: *op.Body}}
		op.Body = &payload{Content: d.content(nil)}
	}
	if r.Effect == client.Writes {
		op.Parameters = []parameter{{
			Name: client.SecretHeader, In: "header", Required: true, Schema: &schema{Type: "string", MinLength: new(client.MinSecret), MaxLength: new(client.MaxSecret)},
			payload: payload{Description: "Random: new for each request, and the same for its repeats."},
		}, {
			Name: client.PreferHeader, In: "header", Schema: enum(client.PreferMinimal),
			payload: payload{Description: "Asks for a minimal answer, which may lack any member; see http.md."},
		}}
	}
}

func (d *document) addWatchRoutes() {
	readers, workers := client.Producers|client.Auditors, client.Workers
	add := func(method, path, id, summary string, access client.Access, body, answer any) *operation {
		op := d.add(method, "/watch/outbox/"+path, "watch_"+id, summary, access)
		if method == "post" {
			op.Parameters = append(op.Parameters, parameter{Name: "X-Tenant-Scope", In: "header", Required: true, Schema: &schema{Type: "string"}})
		}
		if body != nil {
			op.Body = &payload{Content: d.content(reflect.TypeOf(body))}
		}
		if answer == nil {
			op.Responses["204"] = payload{Description: "Success."}
		} else {
			op.Responses["200"] = payload{"Success.", d.content(reflect.TypeOf(answer))}
		}
		return op
	}
	add("get", "pubkey", "pubkey", "Read the store's own signer", client.OperatorOnly, nil, watchKey{}).Security = []map[string][]string{}
	list := add("get", "{tenant}", "list", "List directives", readers, nil, watchPage{})
	list.Parameters = append(list.Parameters,
		parameter{Name: "status", In: "query", Schema: enum(client.Staged, client.Acked, client.Dismissed, client.Expired)},
		parameter{Name: "cursor", In: "query", Schema: &schema{Type: "string"}},
		parameter{Name: "limit", In: "query", Schema: pageLimit.clamped().describe(&schema{Type: "integer"})})
	add("get", "{tenant}/{id}", "show", "Read a directive", readers, nil, client.Row{})
	add("post", "claim", "claim", "Open runs", workers, watchClaimBody{}, watchClaimed{})
	add("post", "{id}/heartbeat", "heartbeat", "Renew a lease", workers, watchHeartbeatBody{}, nil)
	add("post", "{id}/worker_ack", "worker_ack", "Deliver a result", workers, watchAckBody{}, nil)
	add("post", "{id}/nack", "nack", "Give work back", workers, watchNackBody{}, nil)
	add("post", "{id}/ack", "ack", "Close a directive on the operator's word", client.OperatorOnly, nil, nil)
}

func documentPath() string { return filepath.Join(testkit.Root(), "docs", "openapi.json") }

func TestOpenAPIDocumentIsCurrent(t *testing.T) {
	made := string(must(stdjson.MarshalIndent(describeAPI(), "", "  "))(t)) + "\n"
	if *update {
		require.NoError(t, os.WriteFile(documentPath(), []byte(made), 0o644))
	}
	assert.Equal(t, made, string(must(os.ReadFile(documentPath()))(t)), "run this test with -update")
}

func TestRequestsOfEveryRouteFitTheDocument(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.tour(func(r request) reply {
		op := published().Paths[r.path]["post"]
		content := op.Body.Content
		for _, p := range op.Parameters {
			if assert.Equal(t, p.Required, r.header.Get(p.Name) != "", "%s of %s", p.Name, r.path); p.Content != nil {
				content = p.Content
			}
		}
		assert.Contains(t, op.Body.Content, r.header.Get("Content-Type"))
		if err := published().validate(content[jsonType].Schema, r.json()); err != nil {
			t.Errorf("%s: %v", r.path, err)
		}
		return s.send(r)
	})
	row := published().Paths["/watch/outbox/{tenant}/{id}"]["get"].Responses["200"].Content[jsonType].Schema
	sound := s.OK("outbox", "show", s.order("last"), "--json")
	require.NoError(t, published().validate(row, sound))
	assert.Error(t, published().validate(row, strings.Replace(sound, `"fabrication_guard"`, `"guard"`, 1)), "a check that cannot fail")
}

// A contract is the document as it is published.
type contract struct {
	document
	mux      *http.ServeMux
	resolved sync.Map // $ref → *jsonschema.Resolved
}

var published = sync.OnceValue(func() *contract {
	data, err := os.ReadFile(documentPath())
	c := &contract{mux: http.NewServeMux()}
	// What OpenAPI keeps under components, JSON Schema looks for under $defs.
	if err != nil || stdjson.Unmarshal([]byte(strings.ReplaceAll(string(data), "#/components/schemas/", "#/$defs/")), &c.document) != nil {
		panic("docs/openapi.json cannot be read")
	}
	for path, methods := range c.Paths {
		for method := range methods {
			c.mux.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
	return c
})

func (c *contract) validate(s *schema, text string) (err error) {
	cached, _ := c.resolved.Load(s.Ref)
	resolved, ok := cached.(*jsonschema.Resolved)
	if !ok {
		if resolved, err = (&schema{Ref: s.Ref, Defs: c.Components.Schemas}).Resolve(nil); err != nil {
			return err
		}
		c.resolved.Store(s.Ref, resolved)
	}
	var value any
	if err := stdjson.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	return resolved.Validate(value)
}

// checkAnswer holds an answer to the document, if its route is one of the API's.
func checkAnswer(req *http.Request, answer reply) error {
	_, pattern := published().mux.Handler(req)
	method, path, _ := strings.Cut(pattern, " ")
	op := published().Paths[path][strings.ToLower(method)]
	if op == nil {
		return nil
	}
	response, ok := op.Responses[strconv.Itoa(answer.status)]
	if !ok {
		response = op.Responses["default"]
	}
	content, ok := response.Content[answer.header.Get("Content-Type")]
	switch {
	case !ok && (response.Content != nil || answer.body != ""):
		return fmt.Errorf("the document has no %d of the type %q", answer.status, answer.header.Get("Content-Type"))
	case content.Schema == nil, answer.header.Get("Preference-Applied") != "":
		return nil
	}
	return published().validate(content.Schema, answer.body)
}
