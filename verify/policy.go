package verify

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/text"
)

// A Policy says which logs to trust, and whose cosignatures make a quorum. Make one with [ReadPolicy].
type Policy struct {
	Logs      []Log // if there are none, the log's key must come from elsewhere
	Witnesses []Witness

	quorum *group // nil for "quorum none"
}

// A Log is a log's name in checkpoints, and one of its keys.
type Log struct {
	Origin string
	Key    ed25519.PublicKey
}

// A Witness is one who cosigns checkpoints.
type Witness struct {
	Name string // which means nothing outside its policy
	URL  string // where it takes checkpoints; "" if the policy does not say

	verifier note.Verifier
}

// A group has witnessed what enough of its members have. A witness is a group with no members.
type group struct {
	name    string
	needs   int
	members []*group
}

// Limits on a policy.
const (
	maxPolicy    = 1 << 20
	maxWitnesses = 64
)

// ReadPolicy reads a policy in the format of c2sp.org/tlog-policy, however an editor saved it:
//
//	log     example.com/ops+1f0c33b2+AY3k...
//	witness a a.example+51e2a0c7+BOx1... https://a.example
//	witness b b.example+9d41be06+BHq7...
//	group   both all a b
//	quorum  both
func ReadPolicy(r io.Reader) (*Policy, error) {
	// The parser in transparency-dev/formats is for logs alone. It demands URLs, skips log lines, and
	// lets one witness count twice.
	data, err := io.ReadAll(io.LimitReader(text.Decode(r), maxPolicy+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxPolicy {
		return nil, errorf(BadPolicy, "the policy is over the limit of 1 MiB")
	}
	p := policyParser{named: map[string]*group{}, members: map[string]bool{}, keys: map[string]bool{}}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		if err := p.parse(line); err != nil {
			return nil, errorf(BadPolicy, "line %d of the policy: %v", i+1, err)
		}
	}
	if !p.hasQuorum {
		return nil, errorf(BadPolicy, "the policy has no quorum line")
	}
	return &p.Policy, nil
}

type policyParser struct {
	Policy
	named     map[string]*group
	members   map[string]bool // the names that are in some group
	keys      map[string]bool
	hasQuorum bool
}

func (p *policyParser) parse(line string) error {
	if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return errors.New("it has a control character")
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
		words = words[:comment]
	}
	if len(words) == 0 {
		return nil
	}
	switch args := words[1:]; words[0] {
	case "log":
		return p.addLog(args)
	case "witness":
		return p.addWitness(args)
	case "group":
		return p.addGroup(args)
	case "quorum":
		return p.setQuorum(args)
	}
	return fmt.Errorf("it starts with %+.40q, and not with log, witness, group or quorum", words[0])
}

func (p *policyParser) addLog(args []string) error {
	if len(args) < 1 || len(args) > 2 {
		return errors.New("its form must be: log VKEY [URL]")
	}
	verifier, err := note.NewVerifier(args[0])
	if err != nil {
		return errors.New("the log's key is not an Ed25519 verifier key, as `irin key show log --vkey` prints one")
	}
	key, err := p.claimKey("log", args[0])
	p.Logs = append(p.Logs, Log{Origin: verifier.Name(), Key: key})
	return err
}

func (p *policyParser) addWitness(args []string) (err error) {
	if len(args) < 2 || len(args) > 3 {
		return errors.New("its form must be: witness NAME VKEY [URL]")
	}
	if len(p.Witnesses) == maxWitnesses {
		return fmt.Errorf("a policy may have %d witnesses at most", maxWitnesses)
	}
	w, vkey := Witness{Name: args[0]}, args[1]
	if len(args) == 3 {
		w.URL = args[2]
	}
	// Some witnesses publish their key as a plain Ed25519 one.
	if converted, err := cosignature.VKeyToCosignatureV1(vkey); err == nil {
		vkey = converted
	}
	if w.verifier, err = cosignature.NewVerifierForCosignatureV1(vkey); err != nil {
		if strings.Count(w.Name, "+") >= 2 {
			return errors.New("the witness needs a name of your choice before its key: witness NAME VKEY [URL]")
		}
		return errors.New("the witness's key is not a verifier key (NAME+ID+KEY) for Ed25519 or ML-DSA-44 cosignatures")
	}
	if !strings.EqualFold(strings.Split(vkey, "+")[1], fmt.Sprintf("%08x", w.verifier.KeyHash())) {
		return errors.New("the witness's key does not match the ID in it: it was changed, or copied wrongly")
	}
	if _, err := p.claimKey("witness", vkey); err != nil {
		return err
	}
	p.Witnesses = append(p.Witnesses, w)
	return p.define(&group{name: w.Name})
}

// claimKey returns the public key in a well-formed verifier key, unless the policy has it in that role already.
func (p *policyParser) claimKey(role, vkey string) ([]byte, error) {
	typed, err := base64.StdEncoding.DecodeString(strings.SplitN(vkey, "+", 3)[2])
	if err != nil {
		return nil, err
	}
	key := typed[1:]
	if p.keys[role+string(key)] {
		return nil, fmt.Errorf("an earlier %s has the same public key", role)
	}
	p.keys[role+string(key)] = true
	if len(key) == ed25519.PublicKeySize {
		err = sig.CheckKey(key)
	}
	return key, err
}

func (p *policyParser) addGroup(args []string) error {
	if len(args) < 3 {
		return errors.New("its form must be: group NAME all|any|NUMBER MEMBER [MEMBER ...]")
	}
	g := &group{name: args[0]}
	for _, name := range args[2:] {
		member, err := p.find(name)
		if err != nil {
			return err
		}
		if p.members[name] {
			return fmt.Errorf("%+.40q is a member twice, and may count only once", name)
		}
		p.members[name], g.members = true, append(g.members, member)
	}
	switch number, err := strconv.ParseUint(args[1], 10, 16); {
	case args[1] == "any":
		g.needs = 1
	case args[1] == "all":
		g.needs = len(g.members)
	case err == nil && number >= 1 && int(number) <= len(g.members):
		g.needs = int(number)
	default:
		return fmt.Errorf("the threshold is %+.40q, but must be all, any, or 1 to %d", args[1], len(g.members))
	}
	return p.define(g)
}

func (p *policyParser) setQuorum(args []string) (err error) {
	if len(args) != 1 {
		return errors.New("its form must be: quorum NAME")
	}
	if p.hasQuorum {
		return errors.New("it is a second quorum line")
	}
	if p.hasQuorum = true; args[0] != "none" {
		p.quorum, err = p.find(args[0])
	}
	if _, notNumber := strconv.Atoi(args[0]); err != nil && (args[0] == "all" || args[0] == "any" || notNumber == nil) {
		return fmt.Errorf("a quorum names one witness or group, so write `group g %s MEMBER...` and then `quorum g`", args[0])
	}
	return err
}

func (p *policyParser) define(g *group) error {
	if p.named[g.name] != nil || g.name == "none" {
		return fmt.Errorf("the name %+.40q is taken", g.name)
	}
	p.named[g.name] = g
	return nil
}

func (p *policyParser) find(name string) (*group, error) {
	if g := p.named[name]; g != nil {
		return g, nil
	}
	return nil, fmt.Errorf("no earlier line defines a witness or a group named %+.40q", name)
}

// NamesLogs reports whether there is a policy, and it has a log line.
func (p *Policy) NamesLogs() bool { return p != nil && len(p.Logs) > 0 }

// Keys returns the keys of the policy's logs.
func (p *Policy) Keys() (keys []ed25519.PublicKey) {
	for _, log := range p.Logs {
		keys = append(keys, log.Key)
	}
	return keys
}

// CheckLog fails with [OtherLog] if the policy names logs, but none with this origin and one of these keys.
// Give it every key that the log is known to have had, so that a policy outlasts a rotation.
func (p *Policy) CheckLog(origin string, keys ...ed25519.PublicKey) error {
	named := false
	for _, log := range p.Logs {
		if log.Origin != origin {
			continue
		}
		if named = true; slices.ContainsFunc(keys, func(key ed25519.PublicKey) bool { return key.Equal(log.Key) }) {
			return nil
		}
	}
	switch {
	case named:
		return errorf(OtherLog, "the policy names the log %+.80q, but with a key that is not this log's", origin)
	case len(p.Logs) > 0:
		return errorf(OtherLog, "the policy has no log line for %+.80q", origin)
	}
	return nil
}
