package chain_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/irin/irin/chain"
)

// A real key comes from [ed25519.GenerateKey].
var (
	private   = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public, _ = private.Public().(ed25519.PublicKey)
	genesis   = chain.Genesis{Format: chain.Format, Key: public, Origin: "example.org/notes"}
)

type note struct {
	Text string `json:"text"`
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Write a log of your own records, and read it back with nothing but the public key.
func Example() {
	dir, err := os.MkdirTemp("", "notes")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	now := time.Now().UnixMilli()
	check(chain.Create(dir, private, now, genesis, nil, nil))

	notes, err := chain.Open(dir) // locked until it is closed
	check(err)
	_, err = chain.Fold[struct{}]{}.CatchUp(notes)
	check(err)
	commit, err := notes.Begin(now)
	check(err)
	for _, text := range []string{"first", "second"} {
		body, err := chain.NewBody("note", note{text})
		check(err)
		check(commit.Add(now, body))
	}
	check(notes.Append(commit, private)) // flushed when it returns
	check(notes.Close())

	snapshot, err := chain.OpenSnapshot(filepath.Join(dir, chain.ChainFile), nil)
	check(err)
	defer snapshot.Close()
	_, err = chain.Fold[struct{}]{Apply: func(e *chain.Entry, _ struct{}) error {
		if e.Kind == "note" {
			fmt.Printf("%d %s sealed=%t\n", e.Seq, e.Body, e.Sig != nil)
		}
		return nil
	}}.Verify(snapshot, public)
	check(err)
	// Output:
	// 1 {"text":"first"} sealed=false
	// 2 {"text":"second"} sealed=true
}

// A chain needs no file. An error names the first bad line.
func ExampleVerify() {
	body, err := chain.NewBody(genesis.Kind(), genesis)
	check(err)
	commit := chain.NewCommit(chain.Tip{})
	check(commit.Add(1_798_880_400_000, body))
	lines, err := commit.Seal(private)
	check(err)

	tip, err := chain.Verify(bytes.NewReader(lines), public)
	fmt.Println(tip.Records, err)
	_, err = chain.Verify(bytes.NewReader(bytes.ReplaceAll(lines, []byte("\n"), []byte("\r\n"))), public)
	fmt.Println(err)
	// Output:
	// 1 <nil>
	// line 1: the line ends in CRLF, not LF: Git or an editor converted the line ends
}
