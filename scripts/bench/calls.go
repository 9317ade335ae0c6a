package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/irin/irin/internal/testkit/provider"
)

// inOwnNetwork is the variable that tells the harness that it has only loopback.
const inOwnNetwork = "BENCH_OWN_NETWORK"

func callsRow(b *bench) error {
	self, err := os.Executable()
	if err = errors.Join(err, need("bwrap")); err != nil {
		return err
	}
	if os.Getenv(inOwnNetwork) == "" {
		printed, _, err := output(b.command("bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--clearenv", "--setenv", inOwnNetwork, "1",
			"--setenv", "PATH", os.Getenv("PATH"), self, "-rows", "calls", "-scale", fmt.Sprint(b.scale), "-work", b.scratchName()))
		_, table, _ := strings.Cut(string(printed), "\n\n") // after the machine
		b.notef("%s", table)
		return err
	}

	return b.tenfold("model calls", 5000, func(n int, note func(string, cost)) error {
		model := httptest.NewServer(&provider.Server{Key: madeUpKey, Script: provider.Turns(provider.Turn{Text: strings.Repeat("something ", 20)})})
		defer model.Close()
		s, project, err := b.inProject()
		if err != nil {
			return err
		}
		local, served, stop, err := s.doors()
		if err != nil {
			return err
		}
		defer stop()
		caller := []string{"env", gatewayRole + "=repeater", self, strconv.Itoa(n)}
		for _, d := range []door{local, served} {
			d.env = append(d.env, provider.Env(model.URL, madeUpKey)...)
			id, c, err := d.run(project, append([]string{"--api", "anthropic", "--read", self, "--"}, caller...)...)
			if err != nil {
				return err
			}
			note("the run, "+d.name, c)
			for _, line := range []string{"chain prove ID", "runs show ID", "runs net ID", "spend"} {
				if c, err = d.cost(project, strings.Fields("irin "+strings.Replace(line, "ID", id, 1))...); err != nil {
					return err
				}
				note(line+", "+d.name, c)
			}
		}
		local.env = provider.Env(model.URL, madeUpKey)
		c, err := local.cost(project, caller...)
		note("the same calls, straight to the model", c)
		return err
	})
}

// repeatCalls makes as many calls of 2 KB as its argument says, one after another.
func repeatCalls(base *url.URL) error {
	calls, err := strconv.Atoi(os.Args[1])
	body := `{"model":"scripted","stream":true,"max_tokens":1000,"messages":[{"role":"user","content":"` + strings.Repeat("Go on. ", 300) + `"}]}`
	for ; calls > 0 && err == nil; calls-- {
		request, _ := http.NewRequest(http.MethodPost, base.JoinPath("v1/messages").String(), strings.NewReader(body)) //nolint:gosec // The harness chose the address.
		request.Header.Set("X-Api-Key", os.Getenv("ANTHROPIC_API_KEY"))
		response, err := http.DefaultClient.Do(request) //nolint:gosec // as above
		if err != nil {
			return err
		}
		answer, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
			return errors.Join(fmt.Errorf("%s: %.200s", response.Status, answer), err)
		}
	}
	return err
}
