package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/gowebpki/jcs"
	"golang.org/x/sync/errgroup"
)

// plainVerify is the audit that anyone would write first, on all cores: canonical bytes, links,
// seals and directives' signatures. It leaves out the fence and the rules, which irin also checks.
func plainVerify(ctx context.Context, chainFile string, logKey ed25519.PublicKey) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.NumCPU())
	var last []byte
	err := readLines(chainFile, 1024, func(lines [][]byte) error {
		before := last
		last = lines[len(lines)-1]
		group.Go(func() error {
			for _, line := range lines {
				if err := plainCheck(before, line, logKey); err != nil {
					return fmt.Errorf("%w: %s", err, line)
				}
				before = line
			}
			return nil
		})
		return ctx.Err()
	})
	return errors.Join(group.Wait(), err)
}

func plainCheck(before, line []byte, logKey ed25519.PublicKey) error {
	var record struct {
		Prev string
		Sig  []byte
		Body struct {
			Envelope  json.RawMessage
			Key       []byte
			Signature struct{ Value []byte }
		}
	}
	if err := json.Unmarshal(line, &record); err != nil {
		return err
	}
	if canonical, err := jcs.Transform(line); err != nil || !bytes.Equal(canonical, line) {
		return errors.New("not canonical")
	}
	var prev [sha256.Size]byte
	if before != nil {
		prev = sha256.Sum256(before)
	}
	if record.Prev != hex.EncodeToString(prev[:]) {
		return errors.New("bad link")
	}
	// The line is canonical, so its parts are too, and its seal comes last: no second pass of jcs.
	if body := record.Body; body.Envelope != nil && !ed25519.Verify(body.Key, body.Envelope, body.Signature.Value) {
		return errors.New("bad signature")
	}
	if record.Sig != nil {
		end := len(line) - len(`,"sig":""}`) - base64.StdEncoding.EncodedLen(len(record.Sig))
		if !ed25519.Verify(logKey, slices.Concat(line[:end], []byte("}")), record.Sig) {
			return errors.New("bad seal")
		}
	}
	return nil
}

// readLines hands a file's lines to use, n at a time, for it to keep.
func readLines(path string, n int, use func(lines [][]byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	scanner := bufio.NewScanner(file)
	scanner.Buffer(make([]byte, 1<<20), 0)
	for {
		var lines [][]byte
		for len(lines) < n && scanner.Scan() {
			lines = append(lines, bytes.Clone(scanner.Bytes()))
		}
		if len(lines) == 0 {
			return scanner.Err()
		}
		if err := use(lines); err != nil {
			return err
		}
	}
}
