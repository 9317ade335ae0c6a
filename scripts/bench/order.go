package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
)

// The first tenant is every store's default.
var tenants = []string{"acme", "globex", "initech", "umbrella"}

// An order is what varies between the directives of the benchmark. With nothing set, the envelope
// is about 700 bytes.
type order struct {
	tenant, topic, queue string
	name                 string // in_response_to; else a random one
	padding              int    // bytes added to the job
	notifies             bool   // it grants that verb too
	ttl                  time.Duration
}

// ordinary spreads directives over the tenants.
func ordinary(i int) order {
	return order{tenant: tenants[i%len(tenants)], name: fmt.Sprintf("alarm-%09d", i)}
}

// inTopic gives the default tenant directives that no other claim will take.
func inTopic(topic string, padding int) func(int) order {
	return func(int) order { return order{topic: topic, padding: padding} }
}

func unique() string { return rand.Text()[:15] }

// oldest is the ID of the first ordinary directive.
func oldest() string { return directive.NewID(tenants[0], ordinary(0).name).String() }

func (o order) proposal() fence.Proposal {
	const filler = "More. "
	verbs := []fence.Action{fence.Read, fence.Report}
	if o.notifies {
		verbs = append(verbs, fence.Notify)
	}
	return fence.Proposal{
		Schema: fence.Schema, Authority: fence.Authority, Verdict: fence.Act, InResponseTo: cmp.Or(o.name, unique()),
		Rationale:         "The disk alarm fired twice.",
		Job:               "Find what is filling /var on the host." + strings.Repeat(filler, o.padding/len(filler)),
		StopCondition:     "The largest folders are known.",
		ReturnExpectation: "Their paths and sizes.",
		Scope:             &fence.Scope{Tenant: cmp.Or(o.tenant, tenants[0]), Subject: "host-3", AllowedActions: verbs},
	}
}

func (s *site) sign(o order) ([]byte, error) {
	proposal, terms := o.proposal(), directive.DefaultTerms()
	terms.Topic, terms.Queue = cmp.Or(o.topic, terms.Topic), o.queue
	signed, err := directive.Order{
		Tenant: proposal.Scope.Tenant, Audience: s.store.Identity().LogID, Created: s.store.Now(), TTL: cmp.Or(o.ttl, directive.DefaultTTL), Terms: terms,
	}.Sign(proposal, s.signer)
	if err != nil {
		return nil, err
	}
	return json.Marshal(signed)
}

func (s *site) signAll(first, end int, spec func(i int) order) ([][]byte, error) {
	signed := make([][]byte, end-first)
	return signed, share(runtime.NumCPU(), len(signed), func(i int) (err error) {
		signed[i], err = s.sign(spec(first + i))
		return err
	})
}
