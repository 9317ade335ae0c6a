// A worker of another module, whose handler does what each directive's job says.
package main

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/irin/irin/client"
)

func main() {
	conn, connErr := client.New(os.Getenv("IRIN_SERVER"), os.Getenv("IRIN_TOKEN"), "")
	signer, signerErr := client.ReadPublicKey(os.Args[1])
	key, keyErr := client.ReadPrivateKey(os.Args[2])
	lease, leaseErr := time.ParseDuration(cmp.Or(os.Getenv("LEASE"), "5m"))
	if err := errors.Join(connErr, signerErr, keyErr, leaseErr); err != nil {
		log.Fatal(err)
	}
	worker := client.Worker{
		Conn: conn, Signers: []ed25519.PublicKey{signer}, Key: key, Lease: lease, RetryDelay: time.Hour, Handler: handle,
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
	if err := worker.Run(ctx); err != nil {
		log.Fatal(client.CodeOf(err), ": ", err)
	}
}

func handle(ctx context.Context, job *client.Job) ([]byte, error) {
	fmt.Println("started", job.Order.Job)
	switch job.Order.Job {
	case "long":
		select {
		case <-time.After(time.Duration(job.Entry.Row.Run.LeaseUntilMS-job.Entry.NowMS)*time.Millisecond + time.Second):
		case <-ctx.Done():
		}
		return []byte("at last"), context.Cause(ctx)
	case "binary":
		_, sayErr := job.Say(ctx, client.Say{Text: "half way", Spent: 7})
		_, attachErr := job.Attach(ctx, "notes.txt", strings.NewReader("noted"))
		return []byte("\xff\x00"), errors.Join(sayErr, attachErr)
	case "fail":
		return nil, errors.New("no such disk")
	case "huge":
		return make([]byte, 256<<20+1), nil // Pages that are never written take no memory.
	case "panic":
		panic("out of range")
	case "finish":
		<-ctx.Done()
		return []byte("just in time"), nil
	}
	<-ctx.Done()
	fmt.Println("stopped:", context.Cause(ctx))
	return nil, ctx.Err()
}
