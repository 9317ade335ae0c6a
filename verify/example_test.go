package verify_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/irin/irin/verify"
)

// read returns a file of a sample log, whose key was rotated once.
func read(name string) []byte {
	data, err := os.ReadFile("../testdata/format-1/" + name)
	if err != nil {
		panic(err)
	}
	return data
}

func ExampleChain() {
	key, err := verify.ParseKey(read("first-log.pub"))
	if err != nil {
		panic(err)
	}
	report, err := verify.Chain(bytes.NewReader(read("store/chain.jsonl")), key, verify.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(report.Records, "records,", report.Directives, "directives")
	// Output: 114 records, 12 directives
}

// Only a checkpoint shows that the end of a chain was cut off.
func ExampleChain_checkpoint() {
	key, err := verify.ParseKey(read("first-log.pub"))
	if err != nil {
		panic(err)
	}
	checkpoint, err := verify.ParseCheckpoint(read("first-checkpoint.txt"))
	if err != nil {
		panic(err)
	}
	lines := bytes.SplitAfter(read("store/chain.jsonl"), []byte("\n"))
	cut := bytes.NewReader(bytes.Join(lines[:4], nil))

	_, err = verify.Chain(cut, key, verify.Options{Checkpoints: []verify.Checkpoint{checkpoint}})
	fmt.Println(err)
	// Output: the chain is shorter than its checkpoint: it has 4 records, and once had 7
}

func ExampleError() {
	key, err := verify.ParseKey(read("first-log.pub"))
	if err != nil {
		panic(err)
	}
	edited := bytes.Replace(read("store/chain.jsonl"), []byte("host-3"), []byte("host-4"), 1)

	_, err = verify.Chain(bytes.NewReader(edited), key, verify.Options{})
	if failure, ok := errors.AsType[*verify.Error](err); ok {
		fmt.Println(failure.Code, "at line", failure.Line)
	}
	// Output: bad_chain at line 10
}

func ExampleCheckpoint_Verify() {
	key, err := verify.ParseKey(read("store/keys/log.pub"))
	if err != nil {
		panic(err)
	}
	checkpoint, err := verify.ParseCheckpoint(read("checkpoint.txt"))
	if err != nil {
		panic(err)
	}
	if err := checkpoint.Verify(key); err != nil {
		panic(err)
	}
	fmt.Println("the log had", checkpoint.Size, "records")
	// Output: the log had 114 records
}

func ExampleReceipt() {
	key, err := verify.ParseKey(read("first-log.pub"))
	if err != nil {
		panic(err)
	}
	finding, err := verify.Receipt(read("receipt.json"), key)
	if err != nil {
		panic(err)
	}
	fmt.Println(finding.Status, "after", finding.Attempts, "attempts:", finding.Provenance.Status)
	// Output: acked after 4 attempts: verified_exact
}
