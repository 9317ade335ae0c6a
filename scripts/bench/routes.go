package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/rules/record"
)

// A route's probe is its path and then, for a POST, its body.
var routeProbes = probes(
	`/v1/status {}`,
	`/v1/outbox/append {"items":[{"directive":$DIRECTIVE}]}`,
	`/v1/outbox/claim {"topic":"$TOPIC","limit":1,"lease_ms":300000,"worker":"bench","hand":"free"}`,
	`/v1/outbox/heartbeat {"id":"$ID","handle":"$HANDLE","lease_ms":300000}`,
	`/v1/outbox/ack {"id":"$ID","handle":"$HANDLE","account":{"report":"done"}}`,
	`/v1/outbox/nack {"id":"$ID","handle":"$HANDLE","reason":"busy"}`,
	`/v1/outbox/cancel {"id":"$ID"}`,
	`/v1/outbox/show {"id":"$OLD"}`,
	`/v1/outbox/list {"limit":50}`,
	`/v1/outbox/list {"limit":50,"statuses":["returned"]}`,
	`/v1/runs/list {"limit":50}`,
	`/v1/chain/events {"from":500,"limit":50}`,
	`/v1/chain/checkpoint {}`,
	`/v1/chain/prove {"id":"$OLD"}`,
	`/watch/outbox/acme`,
	`/watch/outbox/acme?status=dismissed`,
	`/watch/outbox/acme/$OLD`,
	`/watch/outbox/claim {"topic":"$TOPIC","limit":1}`,
	`/watch/outbox/$ID/heartbeat {"worker_provenance":{"opaque_handle":"$HANDLE"}}`,
	`/watch/outbox/$ID/worker_ack {"worker_provenance":{"opaque_handle":"$HANDLE"}}`,
	`/watch/outbox/$ID/nack {"worker_provenance":{"opaque_handle":"$HANDLE"},"error_reason":"busy"}`,
	`/watch/outbox/$ID/ack {}`,
	`/watch/outbox/pubkey`,
	`/healthz`,
	`/metrics`,
)

func routesRow(b *bench) error {
	return b.compareRoutes("irind", func(s *site) (string, func(), error) { return s.serve() })
}

func (b *bench) compareRoutes(title string, serve func(*site) (url string, stop func(), err error)) error {
	small, large, err := b.withTrees()
	if err != nil {
		return err
	}
	var frontends, remotes []frontend
	for _, s := range []*site{small, large} {
		token, err := client.CreateToken.Do(b.ctx, s.ops, client.TokenRequest{Role: record.AsOperator})
		if err != nil {
			return err
		}
		url, stop, err := serve(s)
		if err != nil {
			return err
		}
		defer stop()
		// From here on the setup goes through the server too, as it must for a mirror.
		if s.ops, err = client.New(url, token.Secret, ""); err != nil {
			return err
		}
		frontends = append(frontends, overHTTP(s, url, token.Secret))
		remotes = append(remotes, commandLine(s, "IRIN_SERVER="+url, "IRIN_TOKEN="+token.Secret, "IRIN_KEY="+s.store.KeyPath("signer.pub")))
	}
	return errors.Join(
		b.compare(title, frontends[0], frontends[1], routeProbes),
		b.compare(title+", irin --server", remotes[0], remotes[1], commandProbes),
	)
}

func overHTTP(s *site, url, token string) frontend {
	return frontend{s, func(words []string) (time.Duration, error) {
		method, body := http.MethodGet, strings.Join(words[1:], " ")
		if body != "" {
			method = http.MethodPost
		}
		req, err := http.NewRequestWithContext(s.ctx, method, url+words[0], strings.NewReader(body))
		if err != nil {
			return 0, err
		}
		req.Header.Set("Authorization", "Bearer "+token)
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("X-Tenant-Scope", tenants[0])
		req.Header.Set(client.SecretHeader, rand.Text()+rand.Text())
		took, _, err := send(req)
		return took, err
	}}
}

// send times a request that must succeed.
func send(req *http.Request) (took time.Duration, answer []byte, err error) {
	took, err = timed(func() error {
		res, err := http.DefaultClient.Do(req) //nolint:gosec // The host is the harness's own server.
		if err != nil {
			return err
		}
		defer res.Body.Close()
		if answer, err = io.ReadAll(res.Body); res.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s: %s", res.Status, answer)
		}
		return err
	})
	return took, answer, err
}
