package fence

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// wrapperKeys are where models' commands put the reply when they print JSON, the likeliest first.
var wrapperKeys = []string{"structured_output", "result", "response"}

// explainWrapper adds to a refusal how to get the reply out of data, if data is a wrapper. It is not
// taken out unasked, since the wrapper's other members may say that the call failed or was cut off.
func explainWrapper(refusal error, data []byte) error {
	var members map[string]jsontext.Value
	if len(data) > MaxReply || json.Unmarshal(data, &members) != nil || members["schema"] != nil || members["verdict"] != nil {
		return refusal
	}
	path := ""
	if i := slices.IndexFunc(wrapperKeys, func(key string) bool { return startsWithAny(members[key], `"{`) }); i >= 0 {
		path = "." + wrapperKeys[i]
	} else if path = pathToProposal(data); path == "" {
		return refusal
	}
	return refuse(UnexpectedKey, "%v: this is a wrapper, and `jq -r '%s'` takes the reply out of it", refusal, path)
}

// pathToProposal returns the jq path of the one proposal in data, or of the string that holds it.
func pathToProposal(data []byte) (path string) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return path
		}
		if token.Kind() != '"' || !strings.Contains(token.String(), Schema) {
			continue
		}
		if path != "" {
			return ""
		}
		if path = jqPath(dec.StackPointer()); path == "" {
			return ""
		}
	}
}

// jqPath returns nothing for a path that is not safe to paste into a shell, or leads into reasoning.
func jqPath(pointer jsontext.Pointer) string {
	const digits, letters = "0123456789", "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	var path strings.Builder
	for step := range jsontext.Pointer(strings.TrimSuffix(string(pointer), "/schema")).Tokens() {
		switch _, reasoning := markerNamed(step, tagWords); {
		case reasoning || step == "" || path.Len()+len(step) > 80 || strings.Trim(step, letters+digits) != "":
			return ""
		case strings.Trim(step, digits) == "":
			fmt.Fprintf(&path, "[%s]", step)
		default:
			path.WriteString("." + step)
		}
	}
	return path.String()
}
