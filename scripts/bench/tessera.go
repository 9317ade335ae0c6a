package main

import (
	"context"
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/fsck"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
	"k8s.io/klog/v2"
)

const tesseraOrigin = "example.com/bench"

func init() {
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
}

// zeros stands in for chance, so that a kept log has the same key in every run.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func tesseraKeys() (note.Signer, note.Verifier, error) {
	private, public, err := note.GenerateKey(zeros{}, tesseraOrigin)
	if err != nil {
		return nil, nil, err
	}
	signer, signerErr := note.NewSigner(private)
	verifier, verifierErr := note.NewVerifier(public)
	return signer, verifier, errors.Join(signerErr, verifierErr)
}

// An adder queues an entry. Its future resolves once the entry is flushed and in the tree.
type adder func(entry []byte) tessera.IndexFuture

// withTessera makes a POSIX log for write to fill, and then waits for its checkpoint.
func (b *bench) withTessera(dir string, batch uint, write func(adder) error) error {
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	signer, _, err := tesseraKeys()
	if err != nil {
		return err
	}
	driver, err := posix.New(ctx, posix.Config{Path: dir})
	if err != nil {
		return err
	}
	options := tessera.NewAppendOptions().WithCheckpointSigner(signer).WithCheckpointInterval(time.Second).WithBatching(batch, 20*time.Millisecond)
	appender, shutdown, _, err := tessera.NewAppender(ctx, driver, options)
	if err != nil {
		return err
	}
	err = write(func(entry []byte) tessera.IndexFuture { return appender.Add(ctx, tessera.NewEntry(entry)) })
	return errors.Join(err, shutdown(ctx))
}

// tesseraAppend is 1,024 writers that each wait for one entry before adding the next. Neither
// making the log nor publishing its checkpoint is timed.
func (b *bench) tesseraAppend(entries [][]byte, batch uint) side {
	return func() (took time.Duration, err error) {
		err = b.withTessera(b.scratchName(), batch, func(add adder) error {
			took, err = timed(func() error {
				return share(1024, len(entries), func(i int) error {
					_, err := add(entries[i])()
					return err
				})
			})
			return err
		})
		return took, err
	}
}

// tesseraCopy makes a log whose entries are a chain's lines.
func (b *bench) tesseraCopy(dir, chainFile string) error {
	const batch = 16384
	return b.withTessera(dir, batch, func(add adder) error {
		return readLines(chainFile, batch, func(lines [][]byte) error {
			futures := make([]tessera.IndexFuture, len(lines))
			for i, line := range lines {
				futures[i] = add(line)
			}
			return share(1, len(futures), func(i int) error {
				_, err := futures[i]()
				return err
			})
		})
	})
}

// tesseraFsck is Tessera's fsck command without its display, and with a worker for each core.
func (b *bench) tesseraFsck(dir string) error {
	_, verifier, err := tesseraKeys()
	if err != nil {
		return err
	}
	return fsck.New(tesseraOrigin, verifier, &client.FileFetcher{Root: dir}, leafHashes, fsck.Opts{N: uint(runtime.NumCPU())}).Check(b.ctx)
}

func leafHashes(data []byte) ([][]byte, error) {
	var bundle api.EntryBundle
	err := bundle.UnmarshalText(data)
	hashes := make([][]byte, len(bundle.Entries))
	for i, entry := range bundle.Entries {
		hashes[i] = rfc6962.DefaultHasher.HashLeaf(entry)
	}
	return hashes, err
}
