package main

import (
	"github.com/irin/irin/internal/cmdline"
	"github.com/irin/irin/internal/store"
)

func openStore(c *cmdline.Call) (*store.Store, error) {
	dir, err := c.StoreDir()
	if err != nil {
		return nil, err
	}
	return store.Open(dir, cmdline.StoreOptions())
}
