package main

import (
	"cmp"
	"encoding/base64"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/store"
)

var initCommand = &command{
	Name:    "init",
	Summary: "make a store, with its chain and its three keys",
	About: `The folder must be new or empty. --tenant names the tenant of later commands that name none
("default"). Whoever can read the store's log key is its operator.`,
	Example: "irin init --tenant acme",
	Flags: []flag{
		{Name: "origin", Usage: "the log's `NAME` in checkpoints, such as example.com/ops; else made from its key"},
		{
			Name: "test", Kind: cmdline.Switch,
			Usage: "for tests: take the clock from IRIN_NOW, and keys, IDs and handles from IRIN_SEED",
		},
	},
	Run: alone(runInit),
}

func runInit(s *session) error {
	dir, err := s.ownDir()
	if err != nil {
		return err
	}
	plan := store.Plan{Tenant: cmp.Or(s.String("tenant"), "default"), Origin: s.String("origin"), Test: s.On("test")}
	made, err := store.Create(dir, plan, s.options())
	if err != nil {
		return err
	}
	identity := client.Identity{LogID: made.LogID, Origin: made.Origin, Tenant: made.Tenant, Test: made.Test}
	logKey := base64.StdEncoding.EncodeToString(made.Key)
	return s.show(struct {
		Dir string `json:"dir"`
		client.Identity
		LogKey string `json:"log_key"`
	}{dir, identity, logKey}, func(f *text.Fields) {
		f.Add("store", "%s", dir)
		describeIdentity(f, identity)
		f.Add("log key", "%s", logKey)
	})
}

func describeIdentity(f *text.Fields, identity client.Identity) {
	f.Add("log", "%s", identity.LogID)
	f.Add("origin", "%s", identity.Origin)
	f.Add("tenant", "%s", identity.Tenant)
	if identity.Test {
		f.Add("test store", "its clock and keys may be made up")
	}
}
