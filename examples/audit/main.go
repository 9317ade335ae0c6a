// Audit checks a chain against irin's rules, and then a receipt, with nothing but the log's public key.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/irin/irin/verify"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: audit log.pub chain.jsonl receipt.json")
	}
	key := must(verify.ParseKey(must(os.ReadFile(os.Args[1]))))

	report := must(verify.Chain(must(os.Open(os.Args[2])), key, verify.Options{}))
	fmt.Printf("all %d records keep the rules\n", report.Records)

	finding := must(verify.Receipt(must(os.ReadFile(os.Args[3])), key))
	fmt.Printf("%q is %s, with provenance %s\n", finding.Envelope.Job, finding.Status, finding.Provenance.Status)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
