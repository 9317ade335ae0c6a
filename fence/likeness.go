package fence

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/go-json-experiment/json/jsontext"
)

// A likeness is how much some text looks like a proposal, valid or not. It tells a proposal from the
// other data in a reply. When in doubt it says proposal, because that mistake only causes a refusal.
type likeness struct {
	keys    keySet
	certain bool // it has one of irin's schemas, or opens with a key that only proposals have
	verdict bool // it says Act or Dismiss
	keyed   bool // it has a key of any name
}

// A keySet has a bit for each of proposalKeys.
type keySet uint16

var proposalKeys = []string{
	"schema", "job", "scope",
	"authority", "verdict", "in_response_to", "rationale", "stop_condition", "return_expectation", "allowed_actions",
}

// commonKeys are the first three, which much other data has too.
const commonKeys keySet = 0b111

const (
	schemaPrefix = "irin."
	quotes       = "\"'\\“”‘’"
)

func keyOf(name string) keySet {
	if i := slices.IndexFunc(proposalKeys, func(key string) bool { return strings.EqualFold(key, name) }); i >= 0 {
		return 1 << i
	}
	return 0
}

func (l *likeness) proposal() bool {
	return l.certain || l.keys&^commonKeys != 0 && bits.OnesCount16(uint16(l.keys)) > 1
}

// readLikeness reads one JSON value, or as much as is valid, and looks at every depth and in every string.
func readLikeness(dec *jsontext.Decoder) (l likeness, err error) {
	name := ""
	for {
		token, err := dec.ReadToken()
		if err != nil {
			// The string that broke may be the schema's.
			value := bytes.TrimLeft(dec.UnreadBuffer(), space+`:"`)
			l.certain = l.certain || name == "schema" && bytes.HasPrefix(value, []byte(schemaPrefix))
			return l, err
		}
		key := name
		name = ""
		switch parent, n := dec.StackIndex(dec.StackDepth()); {
		case dec.StackDepth() == 0:
			return l, nil
		case token.Kind() != '"':
		case parent == '{' && n%2 == 1:
			name = token.String()
			l.keys, l.keyed = l.keys|keyOf(name), true
		default:
			l.addString(key, token.String())
		}
	}
}

func (l *likeness) addString(key, value string) {
	l.verdict = l.verdict || key == "verdict" && (strings.EqualFold(value, string(Act)) || strings.EqualFold(value, string(Dismiss)))
	l.certain = l.certain || key == "schema" && strings.HasPrefix(value, schemaPrefix)
	var inside likeness
	text := []byte(value)
	for i, c := range text {
		if c == ':' {
			inside.addLoose(text, i)
		}
	}
	l.certain = l.certain || inside.proposal()
}

// addLoose takes in the word before a colon, in any quotes or none, if it stands where a key would.
func (l *likeness) addLoose(text []byte, colon int) {
	closed := bytes.TrimRight(text[:colon], " ")
	word := bytes.TrimRight(closed, quotes)
	before := bytes.TrimRightFunc(word, func(r rune) bool { return r == '_' || 'a' <= r|0x20 && r|0x20 <= 'z' })
	name, quoted := string(word[len(before):]), len(word) < len(closed)
	key := keyOf(name)
	if key == 0 {
		return
	}
	before = bytes.TrimRight(bytes.TrimRight(before, quotes), " \t")
	first := bytes.HasSuffix(bytes.TrimRight(before, space), []byte("{"))
	// A heading such as "Verdict:" is prose.
	spelled := quoted || name == strings.ToLower(name)
	placed := len(before) == 0 || endsWithAny(before, ",/\n") || bytes.HasSuffix(before, []byte(`\n`))
	if !first && (!spelled || !placed) {
		return
	}
	l.keys |= key
	schema := name == "schema" && bytes.HasPrefix(bytes.TrimLeft(text[colon+1:], space+quotes), []byte(schemaPrefix))
	l.certain = l.certain || first && key&commonKeys == 0 || schema && (first || quoted)
}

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
