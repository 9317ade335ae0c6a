package irin

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"io"
	"io/fs"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/backup"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/cosigned"
	"github.com/irin/irin/internal/engine/keyring"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/rules/record"
)

var publicBackupFlag = &cmdline.Switch{Name: "public", Usage: "leave out private keys and remembered texts, now and in every refresh"}

var backupCommand = &command{
	Use:     "backup DIR",
	Summary: "make or refresh a copy of the store that verifies, while work goes on",
	About: `It copies only what is new, checks it, and deletes from DIR the files that were dropped since. A
failure or a kill leaves the last backup as it was. DIR holds the store's private keys, unless
--public is given or the copy comes through a server. It can be read and audited, but not written.`,
	Example: `irin backup /mnt/backup/irin
irin chain verify --dir /mnt/backup/irin`,
	Flags: []flag{publicBackupFlag},
	Run:   standalone(runBackup),
}

func runBackup(s *session) error {
	trusted, err := backend.TrustedKeys()
	if err != nil {
		return err
	}
	options := backup.Options{Public: publicBackupFlag.Value(), Trusted: trusted, Progress: progress("copying")}
	source, err := s.backupSource(&options)
	if err != nil {
		return err
	}
	result, err := backup.Run(source, s.Arg(0), options)
	if result == nil {
		return err
	}
	return cmp.Or(s.show(result, func(f *text.Fields) { describeBackup(f, result) }), err)
}

func (s *session) backupSource(options *backup.Options) (backup.Source, error) {
	if s.Arg(0) == "" {
		return nil, s.Usage("the folder's name is empty")
	}
	if !s.remote() {
		dir, err := s.dir()
		options.Trusted = orOwnKey(options.Trusted, dir)
		return backup.Folder(dir), err
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	// Only the operator is given the remembered texts.
	_, err := client.CopyMemory.Do(s.Ctx, s.conn, client.CopyMemoryRequest{})
	if options.Public = options.Public || fault.Is(err, fault.Forbidden); fault.Is(err, fault.Forbidden) || fault.Is(err, fault.NotFound) {
		err = nil
	}
	return &servedStore{session: s}, err
}

// orOwnKey returns the keys, or if there are none the one that an audit of the folder would trust.
func orOwnKey(trusted []ed25519.PublicKey, dir string) []ed25519.PublicKey {
	if own, err := keyring.OwnKey(dir); err == nil && len(trusted) == 0 {
		return append(trusted, own)
	}
	return trusted
}

func describeBackup(f *text.Fields, r *backup.Result) {
	f.Add("backup", "%s has %s", r.Dir, text.Count(r.Records, "record"))
	if r.ClosedLogs > 0 {
		f.Add("archive", "%s", text.Count(r.ClosedLogs, "closed log"))
	}
	f.Add("copied", "%s and %s (%s)", text.Count(r.NewRecords, "record"), text.Count(r.NewFiles, "file"), text.Size(r.NewBytes))
	if r.Deleted > 0 {
		f.Add("deleted", "%s, dropped or rejected since the last backup", text.Count(r.Deleted, "file"))
	}
	switch {
	case r.Public:
		f.Add("holds", "the chain and its evidence, but no private key and no remembered text\na restore will need the store's keys/")
	case r.InAgent:
		f.Add("holds", "the chain, its evidence, remembered texts and any PRIVATE KEYS that the store has had\na restore will need the log key in ssh-agent")
	case r.PrivateKeys:
		f.Add("holds", "the chain, its evidence, remembered texts and PRIVATE KEYS\nguard it as you do the store")
	default:
		f.Add("holds", "the chain, its evidence and remembered texts, but not the log key\na restore will need the store's keys/")
	}
	for _, warning := range r.Warnings {
		f.Add("warning", "%s", warning)
	}
}

var restoreCommand = &command{
	Use:     "restore BACKUP",
	Summary: "make a store from a backup, in place of one that is lost",
	About: `The store's folder must be new or empty, but for a keys/ if the backup has no private keys. All is
checked as it is copied. The chain records that later records may be lost, open runs are ended, and
every token is voided. Never use it beside the store that was backed up: that would fork the log.`,
	Example: `irin restore /mnt/backup/irin
irin chain verify --checkpoint checkpoint.txt`,
	Run: standalone(func(s *session) error {
		dir, err := s.ownDir()
		if err != nil {
			return err
		}
		trusted, err := backend.TrustedKeys()
		if err != nil {
			return err
		}
		r, err := backup.Restore(s.Arg(0), dir, backup.Options{Trusted: trusted, Progress: progress("copying")}, s.options())
		if err != nil {
			return err
		}
		return s.show(r, func(f *text.Fields) {
			f.Add("restored", "%s and %s, in %s", text.Count(r.Records, "record"), text.Count(r.Files, "file"), r.Dir)
			if r.ClosedLogs > 0 {
				f.Add("archive", "%s", text.Count(r.ClosedLogs, "closed log"))
			}
			f.Add("loss recorded", "%s ended, every token voided", text.Count(r.EndedRuns, "open run"))
			for _, warning := range r.Warnings {
				f.Add("warning", "%s", warning)
			}
			f.Add("take care", afterLoss)
			f.Add("next", "`irin chain verify --checkpoint FILE` shows whether a checkpoint covers what was lost")
		})
	}),
}

// A servedStore is a server as a [backup.Source].
type servedStore struct {
	*session
	archived map[chain.Hash]bool
}

func (s *servedStore) Chain(want backup.Want) (*backup.Part, error) {
	r := &servedChain{session: s.session, req: client.ChainRequest{LogID: want.Log, Offset: want.From, Limit: 16 << 10}}
	kept, _ := s.keptCheckpoints() // A damaged file does not stop a backup.
	first, err := r.fetch()
	if err != nil {
		return nil, err
	}
	if s.archived == nil {
		s.archived = map[chain.Hash]bool{}
	}
	s.archived[first.LogID] = first.Archived
	content := io.NopCloser(io.LimitReader(r, first.Size-want.From))
	files := map[string][]byte{}
	if len(kept) > 0 && !first.Archived {
		files[store.CosignedFile] = cosigned.Join(kept)
	}
	return &backup.Part{ReadCloser: content, Log: first.LogID, End: first.Size, Archived: first.Archived, Files: files}, nil
}

func (s *servedStore) Open(log chain.Hash, kind blob.Kind, file record.File) (io.ReadCloser, error) {
	switch {
	case kind == blob.Memory:
		text, err := client.CopyMemory.Do(s.Ctx, s.conn, client.CopyMemoryRequest{SHA256: file.SHA256})
		return io.NopCloser(bytes.NewReader(text.Data)), err
	case kind != blob.Evidence:
		return nil, fs.ErrNotExist
	case s.archived[log]:
		return client.GetEvidence.Do(s.Ctx, s.conn, client.Download{File: file, LogID: log})
	}
	return client.GetEvidence.Do(s.Ctx, s.conn, client.Download{File: file})
}

// A servedChain reads a chain in requests that begin small, since many a reader wants only a line or two.
type servedChain struct {
	*session
	req  client.ChainRequest
	left []byte
}

func (c *servedChain) fetch() (client.ChainPart, error) {
	part, err := client.ReadChain.Do(c.Ctx, c.conn, c.req)
	c.left = part.Data
	c.req = client.ChainRequest{LogID: part.LogID, Offset: c.req.Offset + int64(len(part.Data)), Limit: min(4*c.req.Limit, client.MaxChainPart)}
	return part, err
}

func (c *servedChain) Read(p []byte) (int, error) {
	if len(c.left) == 0 {
		if _, err := c.fetch(); err != nil || len(c.left) == 0 {
			return 0, cmp.Or(err, io.EOF)
		}
	}
	n := copy(p, c.left)
	c.left = c.left[n:]
	return n, nil
}
