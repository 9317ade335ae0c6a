package spend

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
	"github.com/irin/irin/internal/rules/table"
)

const armKeys table.Name = "pk" // the keys that are enrolled

type keyList []record.ArmKey

func (l *keyList) Code(c *table.Codec) {
	table.List(c, l, func(k *record.ArmKey) { table.Texts(c, &k.Key, &k.Name) })
}

// ArmKeys returns the keys that are enrolled for arming.
func ArmKeys(t table.Tables) []record.ArmKey {
	var keys keyList
	table.Load(t, armKeys.Key(), &keys)
	return keys
}

// KeyText returns a key as records hold it.
func KeyText(key ssh.PublicKey) string {
	return key.Type() + " " + base64.StdEncoding.EncodeToString(key.Marshal())
}

// parseKey reads a key that is spelled as [KeyText] does.
func parseKey(text string) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil || KeyText(key) != text {
		return nil, fault.Errorf(fault.BadKey, "not an OpenSSH public key")
	}
	var fields struct {
		Type  string
		Point []byte
		Rest  []byte `ssh:"rest"`
	}
	if strings.Contains(key.Type(), "ed25519") && ssh.Unmarshal(key.Marshal(), &fields) == nil {
		if err := sig.CheckKey(fields.Point); err != nil {
			return nil, fault.Errorf(fault.BadKey, "%v", err)
		}
	}
	return key, nil
}

// CheckArmKey is the stateless rule of an arming key's enrolment.
func CheckArmKey(k *record.ArmKey) error {
	_, err := parseKey(k.Key)
	return cmp.Or(err, fault.CheckName("name", k.Name))
}

// ApplyArmKey enrols a key, or revokes it and ends an arm that it made.
func ApplyArmKey(t table.Tables, _ record.Step, k *record.ArmKey) error {
	keys := keyList(ArmKeys(t))
	i := slices.IndexFunc(keys, func(old record.ArmKey) bool { return old.Key == k.Key || old.Name == k.Name })
	switch {
	case !k.Revoked && i >= 0:
		return fault.Errorf(fault.Conflict, "that key, or its name, is enrolled already as %q", keys[i].Name)
	case !k.Revoked:
		keys = append(keys, *k)
	case i < 0 || keys[i].Key != k.Key:
		return fault.Errorf(fault.NotFound, "there is no arming key %q", k.Name)
	default:
		keys = slices.Delete(keys, i, i+1)
	}
	table.Save(t, armKeys.Key(), &keys)
	return change(t, func(s *State) error {
		if k.Revoked && s.Arm.Key == k.Key {
			s.Arm = Arm{}
		}
		return nil
	})
}
