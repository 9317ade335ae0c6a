// This worker drains the topic "disk" through irind: each subject is a folder, and the report is how
// full its disk is. It needs IRIN_SERVER, a worker's IRIN_TOKEN, and the signer's public key in signer.pub.
package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/irin/irin/client"
)

func main() {
	conn, connErr := client.New(os.Getenv("IRIN_SERVER"), os.Getenv("IRIN_TOKEN"), "")
	signer, keyErr := client.ReadPublicKey("signer.pub")
	if err := errors.Join(connErr, keyErr); err != nil {
		log.Fatal(err)
	}
	worker := client.Worker{Conn: conn, Signers: []ed25519.PublicKey{signer}, Topic: "disk", Drain: true, Handler: diskUsage}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends it at once.
	if err := worker.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

// The lease is renewed for as long as this takes, and ctx ends if the directive is cancelled.
func diskUsage(ctx context.Context, job *client.Job) ([]byte, error) {
	return exec.CommandContext(ctx, "df", "-Ph", "--", job.Order.Scope.Subject).Output()
}
