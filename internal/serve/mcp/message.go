package mcp

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	maxMessage = 8 << 20
	// maxTokens is many times what the largest call needs: a hand_in with all its artifacts.
	maxTokens = 10_000
)

// A Message is a JSON-RPC message that the SDK can be given.
type Message struct {
	data    []byte
	decoded jsonrpc.Message
	id      jsonrpc.ID // of a call
	tool    string     // that it calls
	cancels jsonrpc.ID // the call that a notifications/cancelled names
}

// Urgent reports whether the message renews a lease, or ends a wait.
func (m *Message) Urgent() bool { return m.tool == "say" || m.cancels.IsValid() }

// A Rejection is the answer to what is not a message.
type Rejection struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"` // null if it could not be read
	Error   struct {
		Code    int64  `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
	// TooLarge says that nothing need be wrong with it but its size.
	TooLarge bool `json:"-"`
}

// reject names the request if it can, so that its client does not wait on.
func reject(data []byte, code int64, message string) *Rejection {
	r := &Rejection{Version: "2.0"}
	r.Error.Code, r.Error.Message = code, message
	var request struct {
		ID jsontext.Value `json:"id"`
	}
	err := json.Unmarshal(data, &request, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if kind := request.ID.Kind(); err == nil && (kind == '"' || kind == '0') && request.ID.IsValid() {
		r.ID = request.ID
	}
	return r
}

func tooLarge(data []byte, message string) *Rejection {
	r := reject(data, jsonrpc.CodeInvalidRequest, message)
	r.TooLarge = true
	return r
}

// Parse rejects what is not one message, or would cost more than one request may. The SDK runs a
// batch's calls all at once, and makes a map of each "{}" before it looks at a schema.
func Parse(data []byte) (*Message, *Rejection) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for n := 0; ; n++ {
		if _, err := decoder.ReadToken(); err != nil {
			break
		}
		if n+1 == maxTokens {
			return nil, tooLarge(data, "the message has 10,000 JSON tokens or more")
		}
	}
	if !jsontext.Value(data).IsValid() {
		return nil, reject(data, jsonrpc.CodeParseError, "the message is not valid JSON, with unique names and whole Unicode characters")
	}
	if jsontext.Value(data).Kind() == '[' {
		return nil, reject(nil, jsonrpc.CodeInvalidRequest, "a JSON-RPC batch is not served: send one message at a time")
	}
	decoded, err := jsonrpc.DecodeMessage(data)
	if err != nil {
		return nil, reject(data, jsonrpc.CodeInvalidRequest, "the message is not one of JSON-RPC 2.0")
	}
	m := &Message{data: data, decoded: decoded}
	if request, ok := decoded.(*jsonrpc.Request); ok {
		var params struct {
			Name      string `json:"name"`
			RequestID any    `json:"requestId"`
		}
		_ = json.Unmarshal(request.Params, &params) // whether they fit is for the SDK to say
		switch m.id = request.ID; request.Method {
		case "tools/call":
			m.tool = params.Name
		case "notifications/cancelled":
			m.cancels, _ = jsonrpc.MakeID(params.RequestID) // a malformed one is ignored
		}
	}
	return m, nil
}
