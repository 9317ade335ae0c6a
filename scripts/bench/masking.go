package main

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maskingRow has a hand print an agent's events, a build's log and base64, with a secret now and then.
func maskingRow(b *bench) error {
	s, project, err := b.inProject()
	if err != nil {
		return err
	}
	local, served, stop, err := s.doors()
	if err != nil {
		return err
	}
	defer stop()
	random := func(n int) string {
		data := make([]byte, n)
		_, _ = rand.Read(data) // It never fails.
		return base64.StdEncoding.EncodeToString(data)
	}
	var secrets, env, flags []string
	for i := range 50 {
		secrets = append(secrets, []string{"sk-made-up-", "ghp_", "AKIA", "postgres://app:", ""}[i%5]+random(30))
		env, flags = append(env, fmt.Sprintf("SECRET_%d=%s", i, secrets[i])), append(flags, "--env", fmt.Sprint("SECRET_", i))
	}
	local.env, served.env = env, append(served.env, env...)
	command := []string{"--", "cat", "output"}

	return b.tenfold("KiB of output", 16<<10, func(kib int, note func(string, cost)) error {
		var text bytes.Buffer
		for i := 0; text.Len() < kib<<10; i++ {
			fmt.Fprintf(&text, `{"type":"tool_result","id":%d,"content":"--- FAIL: TestPool (0.02s)\n\tpool_test.go:41: got \"87%%\", want \u003c 80%%\n"}`+"\n", i)
			fmt.Fprintf(&text, "compiling src/storage/postgres/pool_%d.go with the settings of the shared profile, in %d ms\n%s\n", i, i%977, random(57))
			if i%100 == 0 {
				fmt.Fprintln(&text, "using", secrets[i/100%len(secrets)])
			}
		}
		if err := os.WriteFile(filepath.Join(project, "output"), text.Bytes()[:kib<<10], 0o600); err != nil {
			return err
		}
		for _, d := range []door{local, served} {
			id, c, err := d.run(project, slices.Concat(flags, command)...)
			if err != nil {
				return err
			}
			if log, _, err := output(s.irin("runs", "log", id)); !strings.Contains(string(log), "using ***") || strings.Contains(string(log), secrets[0]) {
				return errors.Join(errors.New("the log is not masked"), err)
			}
			note("50 secrets, "+d.name, c)
		}
		_, c, err := local.run(project, command...)
		note("no secrets", c)
		return err
	})
}
