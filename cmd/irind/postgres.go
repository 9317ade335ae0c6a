package main

import (
	"context"
	"log/slog"

	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/postgres"
	"github.com/irin/irin/internal/engine/store"
)

var postgresFlag = flag{
	Name: "postgres", Env: "IRIN_POSTGRES",
	Usage: "the `URL` of the database that holds the log; one with a password belongs in the variable",
}

// withMirror runs serve on a mirror that keeps up with the database, and ends it if the mirror halts.
func withMirror(c *cmdline.Call, log *slog.Logger, serve func(context.Context, *store.Store) error) error {
	dir, err := c.StoreDir()
	if err != nil {
		return err
	}
	mirror, err := postgres.Open(c.Ctx, c.String("postgres"), dir, cmdline.StoreOptions(), log)
	if err != nil {
		return err
	}
	defer func() { _ = mirror.Close() }() // all that was answered is flushed
	ctx, stop := context.WithCancel(c.Ctx)
	halted := make(chan error, 1)
	go func() {
		halted <- mirror.Follow(ctx)
		stop()
	}()
	err = serve(ctx, mirror.Store)
	stop()
	if halt := <-halted; halt != nil {
		return halt
	}
	return err
}
