package main

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
)

// postgresRow imports both stores into a database of its own, and times the routes on them.
func postgresRow(b *bench) (err error) {
	if b.postgres == "" {
		b.notef("postgres: not measured, for want of -postgres URL")
		return nil
	}
	database, err := url.Parse(b.postgres)
	if err != nil || database.Scheme == "" {
		return errors.New("-postgres must be like postgres://USER@HOST:5432/DATABASE")
	}
	admin, err := pgx.Connect(b.ctx, b.postgres)
	if err != nil {
		return err
	}
	// An interrupted run still drops its database.
	ctx := context.WithoutCancel(b.ctx)
	defer func() { err = errors.Join(err, admin.Close(ctx)) }()
	var version, fsync string
	if err := admin.QueryRow(ctx, "SELECT current_setting('server_version'), current_setting('fsync')").Scan(&version, &fsync); err != nil {
		return err
	}
	b.notef("postgres: version %s, with fsync %s", version, fsync)

	name := "irin_bench_" + strings.ToLower(unique())
	if _, err := admin.Exec(ctx, "CREATE DATABASE "+name); err != nil {
		return err
	}
	defer func() {
		_, dropErr := admin.Exec(ctx, "DROP DATABASE "+name)
		err = errors.Join(err, dropErr)
	}()
	database.Path = "/" + name
	setting := "IRIN_POSTGRES=" + database.String()
	return b.compareRoutes("postgres", func(s *site) (string, func(), error) {
		cmd := s.program("irind", "import")
		cmd.Env = append(cmd.Env, setting)
		if _, err := execute(cmd); err != nil {
			return "", nil, err
		}
		return s.serve(setting)
	})
}
