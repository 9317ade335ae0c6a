package store

import (
	"cmp"
	"crypto"
	"encoding/hex"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules"
	"github.com/irin/irin/internal/rules/record"
)

// A Plan describes a new store.
type Plan struct {
	Tenant string
	Origin string // by default, a name that no other log has
	Test   bool
	// Each of these that is nil is made. Only the log key has to sign now.
	LogKey, Signer, Worker crypto.Signer
}

// Create makes a store, with its three keys, in a folder that is empty or absent.
func Create(dir string, plan Plan, options Options) (*Store, error) {
	source, err := options.Source(plan.Test)
	if err != nil {
		return nil, err
	}
	orNew := func(key crypto.Signer, name string) crypto.Signer {
		if key == nil {
			return source.NewKey(name)
		}
		return key
	}
	logKey, signer, worker := orNew(plan.LogKey, "log"), orNew(plan.Signer, "signer"), orNew(plan.Worker, "worker")
	if l, s, w := sig.Public(logKey), sig.Public(signer), sig.Public(worker); l.Equal(s) || l.Equal(w) || s.Equal(w) {
		return nil, fault.Errorf(fault.BadKey, "one key is given for two roles").WithHint("The log, the signer and the worker each need their own.")
	}
	fingerprint := chain.Sum(sig.Public(logKey))
	if plan.LogKey != nil { // It may seal other logs too, and two with one key and one origin look like a fork.
		fingerprint = chain.Sum(source.Random("origin"))
	}
	genesis := chain.Genesis{
		Format: chain.Format, Key: sig.Public(logKey), Test: plan.Test,
		Origin: cmp.Or(plan.Origin, "irin/"+hex.EncodeToString(fingerprint[:8])),
	}
	if err := chain.CheckOrigin(genesis.Origin); err != nil {
		return nil, fault.Errorf(fault.OutOfRange, "%v", err)
	}
	var bodies []chain.Body
	for _, body := range []record.Body{
		&record.Init{Tenant: plan.Tenant},
		&record.Enroll{Key: sig.Public(signer), Name: "signer", Role: record.Signer},
		&record.Enroll{Key: sig.Public(worker), Name: "worker", Role: record.Worker},
	} {
		checked, err := rules.Prepare(body)
		if err != nil {
			return nil, err
		}
		bodies = append(bodies, checked.Encoded.By(LocalAuthor(genesis)))
	}
	err = chain.Create(dir, logKey, source.Now().UnixMilli(), genesis, bodies, func() error {
		if err := PrepareDir(dir); err != nil {
			return err
		}
		return cmp.Or(
			keyfile.WritePair(filepath.Join(keyring.Dir(dir), "log"), logKey),
			keyfile.WritePair(filepath.Join(keyring.Dir(dir), "signer"), signer),
			keyfile.WritePair(filepath.Join(keyring.Dir(dir), "worker"), worker),
		)
	})
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil, fault.Errorf(fault.Conflict, "there is a store in %s already", dir).WithHint("Use it, or give another --dir.")
	case errors.Is(err, chain.ErrNotEmpty):
		return nil, fault.Errorf(fault.Conflict, "%s: %v", dir, err).
			WithHint("Give a new or empty --dir. If this was a store, `irin chain recover --from FILE` restores its chain.")
	case err != nil:
		return nil, err
	}
	return Open(dir, options)
}

const gitIgnore = `# Only the chain and its evidence belong in a repository. The keys never do.
/*
!/.gitattributes
!/.gitignore
!/chain.jsonl
!/evidence/
/evidence/.tmp-*
`

// PrepareDir creates a store's subfolders and its files for Git.
func PrepareDir(dir string) error {
	return cmp.Or(
		durable.WriteFile(filepath.Join(dir, ".gitignore"), []byte(gitIgnore), 0o600),
		durable.WriteFile(filepath.Join(dir, ".gitattributes"), []byte("# Converting line ends would break every hash.\n* -text\n"), 0o600),
		durable.Mkdir(keyring.Dir(dir)),
		durable.Mkdir(string(blob.Evidence.In(dir))),
	)
}
