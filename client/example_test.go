package client_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/irin/irin/client"
)

// This lists the directives that are waiting, a page at a time. It needs a producer's token.
func Example() {
	conn, err := client.New(os.Getenv("IRIN_SERVER"), os.Getenv("IRIN_TOKEN"), "")
	if err != nil {
		log.Fatal(err)
	}
	req := client.ListRequest{Statuses: []client.Status{client.Staged}, Page: client.Page{Limit: client.MaxPage}}
	for {
		page, err := client.ListDirectives.Do(context.Background(), conn, req)
		if err != nil {
			log.Fatal(err)
		}
		for _, row := range page.Items {
			fmt.Println(row.ID, row.InResponseTo)
		}
		if req.Cursor = page.Next; req.Cursor == "" {
			return
		}
	}
}

// This drains the default topic. For each directive it reports progress, attaches a file and returns a report.
func ExampleWorker() {
	conn, err := client.New(os.Getenv("IRIN_SERVER"), os.Getenv("IRIN_TOKEN"), "")
	if err != nil {
		log.Fatal(err)
	}
	signer, err := client.ReadPublicKey("keys/signer.pub")
	if err != nil {
		log.Fatal(err)
	}
	worker := client.Worker{
		Conn: conn, Signers: []ed25519.PublicKey{signer}, Drain: true,
		Handler: func(ctx context.Context, job *client.Job) ([]byte, error) {
			if _, err := job.Say(ctx, client.Say{Text: "looking at " + job.Order.Scope.Subject}); err != nil {
				return nil, err
			}
			_, err := job.Attach(ctx, "disks.csv", strings.NewReader("disk,used\nsda,61%\n"))
			return []byte("the disk is at 61%"), err
		},
	}
	if err := worker.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// This claims up to ten directives, and gives them all back in one request.
func ExampleBatch() {
	conn, err := client.New(os.Getenv("IRIN_SERVER"), os.Getenv("IRIN_TOKEN"), "")
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	claimed, err := client.Claim.Do(ctx, conn, client.ClaimRequest{Limit: 10, LeaseMS: 30_000, Worker: "w", Hand: client.FreeHand})
	if err != nil {
		log.Fatal(err)
	}
	var batch client.Batch
	var nacks []client.Promise[client.Changed]
	for _, entry := range claimed.Entries {
		nacks = append(nacks, client.Nack.Add(&batch, client.NackRequest{Hold: entry.Row.Hold(), Reason: "not today"}))
	}
	if err := batch.Send(ctx, conn); err != nil {
		log.Fatal(err)
	}
	for _, nack := range nacks {
		changed, err := nack.Result()
		fmt.Println(changed.Row.Status, err)
	}
}

func ExampleCodeOf() {
	_, err := client.New("http://irin.example.com", "irin_token", "")
	fmt.Println(client.CodeOf(err) == client.Usage)
	fmt.Println(err)
	// Output:
	// true
	// plain http would show the token and every handle to the network
}

func ExampleSpecs() {
	for _, spec := range client.Specs() {
		if spec == client.Ack.Spec {
			fmt.Println(spec.Path, "-", spec.Summary)
		}
	}
	// Output: /v1/outbox/ack - Deliver an account
}
