package irin

import (
	"cmp"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/rules/record"
)

var (
	pemFlag      = &cmdline.Switch{Name: "pem", Usage: "print it as a PEM file"}
	vkeyFlag     = &cmdline.Switch{Name: "vkey", Usage: "print a log key in the form that signed-note verifiers take"}
	keyRoleFlag  = &cmdline.String{Name: "role", Default: string(record.Signer), Usage: "its `ROLE`: signer or worker"}
	tenantsFlag  = &cmdline.Strings{Name: "tenants", Usage: "only for these `TENANTS`, separated by commas; else for all"}
	rotateToFlag = &cmdline.String{Name: "to", Usage: "use this `KEY`, private or in ssh-agent; else a new one"}
	sshFlag      = &cmdline.Switch{Name: "ssh", Usage: "print it as OpenSSH does"}
	ownKeyFlag   = &cmdline.Switch{Name: "own", Usage: "have the store's own commands sign with it, through ssh-agent"}
)

var keyCommand = &command{
	Use:     "key",
	Summary: "make, enrol, revoke and rotate keys",
	Hints: hints{
		fault.Conflict:      "Use a new key: `irin key generate NAME` makes one.",
		fault.NotActionable: "`irin key list` shows each key's status, and `irin key rotate` replaces the log key.",
	},
	Sub: []*command{{
		Use:     "list",
		Summary: "list the store's public keys, past and present",
		Run:     keyColumns.all(client.ListKeys),
	}, {
		Use:     "show NAME",
		Summary: "show a public key, by its name or ID",
		Example: "irin key show log --pem > log.pub",
		Flags:   []flag{pemFlag, sshFlag, vkeyFlag},
		Run:     connected(runKeyShow),
	}, {
		Use:     "generate NAME",
		Summary: "write a new key to NAME.pem and NAME.pub",
		About:   "It needs no store, and overwrites nothing. NAME may be a path.",
		Example: "irin key generate laptop",
		Run:     standalone(runKeyGenerate),
	}, {
		Use:     "enroll PUBLIC_KEY",
		Summary: "trust a public key to sign directives, or workers' results",
		About:   "PUBLIC_KEY is a PEM or OpenSSH file, or base64. Enrolling a key again changes its name and tenants.",
		Example: "irin key enroll laptop.pub --role signer --tenants acme",
		Flags:   []flag{keyRoleFlag, keyNameFlag, tenantsFlag, ownKeyFlag},
		Run:     connected(runKeyEnroll),
	}, {
		Use:     "revoke NAME",
		Summary: "stop trusting a key, permanently",
		About:   "A signer's staged directives are cancelled, and those that are running get no further attempt. History still verifies.",
		Example: `irin key revoke laptop --reason "stolen"`,
		Flags:   []flag{reasonFlag},
		Run: connected(func(s *session) error {
			k, err := s.findKey(s.Arg(0))
			if err != nil {
				return err
			}
			revoked, err := client.RevokeKey.Do(s.Ctx, s.conn, record.Revoke{KeyID: k.KeyID, Reason: reasonFlag.Value()})
			if err != nil {
				return err
			}
			return s.say(revoked, "%s (%s) is revoked; %s cancelled", k.Name, k.KeyID, text.Count(revoked.Cancelled, "directive"))
		}),
	}, {
		Use:     "rotate",
		Summary: "replace the key that signs the chain",
		About: `The old key signs the record that names the new one, so auditors' keys, checkpoints and receipts
still verify. The old private key moves to keys/retired/.`,
		Flags: []flag{rotateToFlag},
		Run:   connected(runKeyRotate),
	}},
}

var keyColumns = columns[client.Key]{"NAME,ROLE,STATUS,KEY ID,TENANTS+,BY?", func(k client.Key) []string {
	return []string{k.Name, string(k.Role), k.Status, k.KeyID, cmp.Or(text.Join(k.Tenants), "all"), briefly(cmp.Or(k.RevokedBy, k.EnrolledBy))}
}}

// findKey returns the key with an ID, or else the newest with a name, an active one first.
func (s *session) findKey(name string) (client.Key, error) {
	list, err := client.ListKeys.Do(s.Ctx, s.conn, client.Empty{})
	if err != nil {
		return client.Key{}, err
	}
	for _, active := range []bool{true, false} {
		for _, k := range slices.Backward(list.Items) {
			if k.KeyID == name || k.Name == name && active == (k.Status == client.KeyActive) {
				return k, nil
			}
		}
	}
	return client.Key{}, fault.Errorf(fault.NotFound, "there is no key %+.80q", name).WithHint("`irin key list` shows them.")
}

func (s *session) showKey(k client.Key) error {
	return s.show(k, func(f *text.Fields) {
		f.Add("name", "%s", k.Name)
		f.Add("role", "%s", k.Role)
		f.Add("status", "%s", k.Status)
		f.Add("tenants", "%s", strings.Join(k.Tenants, ", "))
		f.Add("key id", "%s", k.KeyID)
		f.Add("public key", "%s", base64.StdEncoding.EncodeToString(k.Public))
	})
}

func runKeyShow(s *session) error {
	if err := cmp.Or(s.Exclusive(sshFlag, pemFlag, vkeyFlag, cmdline.JSONFlag), s.Exclusive(pemFlag, vkeyFlag, cmdline.JSONFlag),
		s.Exclusive(vkeyFlag, cmdline.JSONFlag)); err != nil {
		return err
	}
	k, err := s.findKey(s.Arg(0))
	switch {
	case err != nil:
		return err
	case pemFlag.Value():
		_, err := s.Out.Write(keyfile.EncodePublic(k.Public))
		return err
	case sshFlag.Value():
		line, err := keyfile.EncodeOpenSSH(k.Public, k.KeyID)
		if err == nil {
			s.Printf("%s", line)
		}
		return err
	case !vkeyFlag.Value():
		return s.showKey(k)
	case k.Role != keys.Log:
		return s.Usage("only a log key signs checkpoints, and %q is a %s key", k.Name, k.Role)
	}
	identity, err := s.identity()
	if err != nil {
		return err
	}
	vkey, err := note.NewEd25519VerifierKey(identity.Origin, k.Public)
	if err != nil {
		return err
	}
	s.Printf("%s", vkey)
	return nil
}

func runKeyGenerate(s *session) error {
	base := strings.TrimSuffix(s.Arg(0), ".pem")
	if base == "" {
		return s.Usage("the key's name is empty")
	}
	for _, path := range []string{base + ".pem", base + ".pub"} {
		if _, err := os.Lstat(path); err == nil {
			return fault.Errorf(fault.Conflict, "%s exists", path).WithHint("Give another name.")
		}
	}
	source, err := s.source()
	if err != nil {
		return err
	}
	key := source.NewKey("generated", filepath.Base(base))
	if err := keyfile.WritePair(base, key); err != nil {
		return err
	}
	id := sig.KeyID(sig.Public(key))
	return s.say(struct {
		KeyID   string `json:"kid"`
		Public  []byte `json:"pubkey_b64"`
		Private string `json:"private_file"`
		PEM     string `json:"public_file"`
	}{id, sig.Public(key), base + ".pem", base + ".pub"}, "%s is in %s.pem, and its public half in %s.pub", id, base, base)
}

func runKeyEnroll(s *session) error {
	public, err := keyfile.ParsePublic(s.Arg(0))
	if err != nil {
		return err
	}
	req := record.Enroll{Key: public, Name: keyNameFlag.Value(), Role: record.KeyRole(keyRoleFlag.Value()), Tenants: cmdline.List(tenantsFlag)}
	// Whoever names a tenant on this line means to limit the key to it.
	if backend.TenantFlag.IsSet() {
		req.Tenants = append(req.Tenants, backend.TenantFlag.Value())
	}
	slices.Sort(req.Tenants)
	req.Tenants = slices.Compact(req.Tenants)
	if req.Name == "" {
		req.Name = strings.TrimSuffix(filepath.Base(s.Arg(0)), filepath.Ext(s.Arg(0)))
		if !fence.ValidName(req.Name) {
			req.Name = sig.KeyID(public)
		}
	}
	enroll := func() (client.Key, error) { return client.EnrollKey.Do(s.Ctx, s.conn, req) }
	var k client.Key
	if ownKeyFlag.Value() {
		k, err = s.enrollOwn(public, enroll)
	} else {
		k, err = enroll()
	}
	if err != nil {
		return err
	}
	return s.showKey(k)
}

// enrollOwn enrols a key that is in ssh-agent, and puts it in the place of the store's own key of its role.
func (s *session) enrollOwn(public ed25519.PublicKey, enroll func() (client.Key, error)) (k client.Key, err error) {
	dir, err := s.ownDir()
	if err != nil {
		return k, err
	}
	key := sshagent.New(public, sshagent.Attended)
	if err := sshagent.Check(key); err != nil {
		return k, err
	}
	if k, err = enroll(); err != nil {
		return k, err
	}
	retired, err := keyring.SetOwn(dir, k.Role, key)
	if retired != "" && err == nil {
		s.Notef("the old %s key is now in %s, and is trusted until you revoke it", k.Role, retired)
	}
	return k, err
}

func runKeyRotate(s *session) error {
	if _, err := s.ownDir(); err != nil {
		return err
	}
	current, err := s.findKey("log")
	if err != nil {
		return err
	}
	var next crypto.Signer = s.store.NewKey("after", current.KeyID)
	if rotateToFlag.IsSet() {
		if next, err = keyfile.ParseSigner(rotateToFlag.Value()); err != nil {
			return err
		}
	} else if held, _ := keyring.HeldLogKey(s.store.Dir, current.Public); sshagent.Holds(held) {
		return s.Usage("the log key is in ssh-agent, and a new one would be a file in the store; name the next with --to")
	}
	if err := s.store.Rotate(next); err != nil {
		return err
	}
	if current, err = s.findKey("log"); err != nil {
		return err
	}
	return s.showKey(current)
}

// ownKeys returns the store's keys of one role.
func (s *session) ownKeys(role record.KeyRole) ([]client.Key, error) {
	if err := s.connect(); fault.Is(err, fault.NoStore) {
		return nil, s.Usage("there is no store whose keys to trust, so this needs --key")
	} else if err != nil {
		return nil, err
	}
	list, err := client.ListKeys.Do(s.Ctx, s.conn, client.Empty{})
	return slices.DeleteFunc(list.Items, func(k client.Key) bool { return k.Role != role }), err
}
