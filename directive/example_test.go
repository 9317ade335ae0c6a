package directive_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/directive"
	"github.com/irin/irin/fence"
)

// A real key comes from [ed25519.GenerateKey].
var (
	private   = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public, _ = private.Public().(ed25519.PublicKey)
)

func newOrder() (directive.Order, fence.Proposal) {
	order := directive.Order{
		Tenant:   "acme",
		Audience: chain.Sum([]byte("the first line of the log")),
		Created:  time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC),
		TTL:      time.Hour,
		Terms:    directive.DefaultTerms(),
	}
	return order, fence.Proposal{
		Schema: fence.Schema, Authority: fence.Authority, Verdict: fence.Act,
		InResponseTo: "alarm-17", Rationale: "The disk alarm fired twice.",
		Job: "Find what is filling /var.", StopCondition: "The largest folder is known.", ReturnExpectation: "Its path.",
		Scope: &fence.Scope{Tenant: "acme", Subject: "host-3", AllowedActions: []fence.Action{fence.Read}},
	}
}

// One side signs and sends; the other has only the public key.
func Example() {
	order, proposal := newOrder()
	signed, err := order.Sign(proposal, private)
	if err != nil {
		log.Fatal(err)
	}
	sent, err := json.Marshal(signed)
	if err != nil {
		log.Fatal(err)
	}

	received, err := directive.Parse(sent)
	if err != nil {
		log.Fatal(err)
	}
	envelope, err := received.Verify(public)
	if err != nil {
		log.Fatal(err)
	}
	// The tenant, the audience and the expiry are still the receiver's to judge.
	fmt.Println(envelope.Tenant, envelope.Job)
	fmt.Println(envelope.Allows(fence.Read), envelope.Allows(fence.Notify))

	received.Envelope = bytes.Replace(received.Envelope, []byte("host-3"), []byte("host-4"), 1)
	_, err = received.Verify(public)
	fmt.Println(errors.Is(err, directive.ErrBadSignature))
	// Output:
	// acme Find what is filling /var.
	// true false
	// true
}

// The ID is known before signing, and is the same for a retry.
func ExampleNewID() {
	fmt.Println(directive.NewID("acme", "alarm-17"))
	// Output: ce676a70d234ab0f182f91213d876d28
}

func ExampleTerms_Validate() {
	terms := directive.DefaultTerms()
	terms.CeilingMS = time.Hour.Milliseconds()
	fmt.Println(terms.Validate())
	// Output: ceiling is 1h0m0s, but must be 1s to 30m
}
