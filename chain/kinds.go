package chain

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/internal/base/canon"
	"github.com/irin/irin/internal/base/sig"
)

// Format is the version of the format that this package reads and writes.
const Format = 1

// Genesis is the body of record 0, which is a commit of its own.
type Genesis struct {
	Format int               `json:"format"`
	Key    ed25519.PublicKey `json:"key"`
	Origin string            `json:"origin"`        // the log's name in checkpoints
	Test   bool              `json:"test,omitzero"` // its clock and keys may be made up
}

// Rotate is the body of a record that hands the log to a new key. The old key seals it.
type Rotate struct {
	Key ed25519.PublicKey `json:"key"`
}

// Torn is the body of a record that notes unacknowledged bytes, now in torn/ under their hash.
type Torn struct {
	SHA256 Hash  `json:"sha256"`
	Size   int64 `json:"size"`
}

// Kind returns "genesis".
func (Genesis) Kind() string { return "genesis" }

// Kind returns "rotate".
func (Rotate) Kind() string { return "rotate" }

// Kind returns "torn".
func (Torn) Kind() string { return "torn" }

// CheckOrigin refuses a name that could not head a checkpoint.
func CheckOrigin(origin string) error {
	if origin == "" || len(origin) > 255 ||
		strings.ContainsFunc(origin, func(r rune) bool { return r <= ' ' || r > '~' || r == '+' }) {
		return errors.New("an origin is 1 to 255 printable ASCII characters, with no space or plus")
	}
	return nil
}

// ParseGenesis reads the body of record 0.
func ParseGenesis(body []byte) (Genesis, error) {
	var g Genesis
	if err := canon.UnmarshalExact(body, &g); err != nil || g.Format != Format {
		// A later format may have other members; its version is the cause to name.
		if json.Unmarshal(body, &g) == nil && g.Format != Format {
			return g, fmt.Errorf("the chain has format %d, and this version reads format %d", g.Format, Format)
		}
		return g, fmt.Errorf("bad genesis record: %w", err)
	}
	if err := CheckOrigin(g.Origin); err != nil {
		return g, err
	}
	return g, sig.CheckKey(g.Key)
}

// Keys returns the log key that must seal r's commit and the one in force after it, given the one
// in force before. They differ from that one only for a [Genesis] and a [Rotate].
func (r *Record) Keys(before ed25519.PublicKey) (sealer, after ed25519.PublicKey, err error) {
	switch genesis := r.Kind == (Genesis{}).Kind(); {
	case genesis != (r.Seq == 0):
		return nil, nil, errors.New("record 0, and no other, must be the genesis record")
	case genesis:
		g, err := ParseGenesis(r.Body)
		return g.Key, g.Key, err
	case r.Kind == Rotate{}.Kind():
		var next Rotate
		if err := canon.UnmarshalExact(r.Body, &next); err != nil {
			return nil, nil, fmt.Errorf("bad rotate record: %w", err)
		}
		return before, next.Key, sig.CheckKey(next.Key)
	}
	return before, before, nil
}

// namesKey reports whether r names a log key, and so must end its commit.
func (r *Record) namesKey() bool {
	return r.Kind == Genesis{}.Kind() || r.Kind == Rotate{}.Kind()
}
