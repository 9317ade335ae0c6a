package main

import (
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/store"
)

func openStore(c *cmdline.Call) (*store.Store, error) {
	dir, err := c.StoreDir()
	if err != nil {
		return nil, err
	}
	return store.Open(dir, cmdline.StoreOptions())
}
