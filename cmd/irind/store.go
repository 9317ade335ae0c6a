package main

import (
	"os"

	"github.com/irin/irin/internal/cmdline"
	"github.com/irin/irin/internal/store"
)

func openStore(c *cmdline.Call) (*store.Store, error) {
	dir, err := c.StoreDir()
	if err != nil {
		return nil, err
	}
	return store.Open(dir, storeOptions())
}

func storeOptions() store.Options {
	return store.Options{Now: os.Getenv("IRIN_NOW"), Seed: os.Getenv("IRIN_SEED")}
}
