package irin

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/clock"
	"github.com/irin/irin/internal/base/keyfile"
	"github.com/irin/irin/internal/base/sig"
	"github.com/irin/irin/internal/base/sshagent"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/bundle"
	"github.com/irin/irin/internal/engine/standing"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

var (
	stateFlag       = &cmdline.String{Name: "state", Usage: "remember the chain in `FOLDER`, and check only what is new since"}
	followAuditFlag = &cmdline.Switch{Name: "follow", Usage: "with --state, keep auditing as records are written"}
	cosignFlag      = &cmdline.String{Name: "cosign", Usage: "with --state, print the checkpoint cosigned by `KEY` if every rule held"}
)

var cosignerCommand = &command{
	Use:     "cosigner KEY",
	Summary: "print the line of a witness policy that names an auditor",
	About:   "KEY is either half of the key that the auditor gives to `irin chain verify --cosign`.",
	Example: "irin chain cosigner auditor.pub >> policy.txt",
	Run: standalone(func(s *session) error {
		key, err := keyfile.ParseSigner(s.Arg(0))
		if err != nil {
			return err
		}
		name, vkey, err := standing.CosignerKey(sig.Public(key))
		if err != nil {
			return err
		}
		return s.say(struct {
			Name string `json:"name"`
			VKey string `json:"vkey"`
		}{name, vkey}, "witness %s %s", name, vkey)
	}),
}

// A standingAudit is `chain verify --state`.
type standingAudit struct {
	*session
	auditor  standing.Auditor
	cosigner *standing.Cosigner
	path     string // of the chain file or the bundle, if it is one
}

func runStanding(s *session) error {
	a := &standingAudit{session: s, auditor: standing.Auditor{Dir: stateFlag.Value(), Progress: progress("verifying")}}
	if err := a.configure(); err != nil {
		return err
	}
	if followAuditFlag.Value() {
		return a.follow()
	}
	result, err := a.round()
	return cmp.Or(a.print(result, err), err)
}

func (a *standingAudit) configure() (err error) {
	switch a.path = a.auditedPath(); {
	case stateFlag.Value() == "":
		return a.Usage("--follow and --cosign need a --state, which is a folder for what the auditor has seen")
	case quickFlag.Value():
		return a.Exclusive(stateFlag, quickFlag)
	case len(a.Args) > 0 && (chainFlag.IsSet() || a.Arg(0) == ""):
		return a.Usage("name one chain file")
	}
	if err := a.openBundle(a.path); err != nil {
		return err
	}
	if a.bundle != nil {
		_ = a.bundle.Close() // Each round opens it anew.
	}
	policy, err := backend.Policy()
	switch {
	case err != nil:
		return err
	case a.path != "" && a.bundle == nil && cosignFlag.IsSet() && !checkpointFlag.IsSet():
		return a.Usage("a chain file has no checkpoint, so --cosign needs --checkpoint")
	case (a.path != "" || a.remote()) && !policy.NamesLogs() || len(backend.KeyFlag.Value()) > 0:
		if a.auditor.Key, err = a.auditKey(); err != nil {
			return err
		}
	}
	if a.auditor.Source, err = a.chainSource(); err != nil || !cosignFlag.IsSet() {
		return err
	}
	key, err := keyfile.ParseSigner(cosignFlag.Value())
	if err != nil {
		return err
	}
	if a.cosigner, err = standing.NewCosigner(key); err != nil {
		return err
	}
	return sshagent.Check(key)
}

func (a *standingAudit) chainSource() (standing.Source, error) {
	files := standing.Files{Path: a.path}
	for _, named := range predecessorFlag.Value() {
		chains, err := chainsAt(named)
		if err != nil {
			return nil, err
		}
		files.Predecessors = append(files.Predecessors, chains...)
	}
	switch {
	case a.bundle != nil:
		files.Path = filepath.Join(a.path, chain.ChainFile)
		return &standing.Bundle{Files: files, Dir: a.path}, nil
	case a.path != "":
		if info, err := os.Stat(a.path); a.path == "-" || err == nil && !info.Mode().IsRegular() {
			return nil, a.Usage("--state reads only a part of the chain, so %s must be a regular file", a.path)
		}
		return &files, nil
	case a.remote():
		err := a.connect()
		return &served{ctx: a.Ctx, conn: a.conn, files: files}, err
	}
	dir, err := a.dir()
	files.Path, files.IsStore = filepath.Join(dir, chain.ChainFile), true
	return &files, err
}

func (a *standingAudit) round() (result *standing.Result, err error) {
	var options verify.Options
	if options.Checkpoints, err = a.checkpoints(); err != nil {
		return nil, err
	}
	if err := a.demandWitnesses(&options); err != nil {
		return nil, err
	}
	if noteScope, noCheckpoint := a.enclose(&options); noCheckpoint == nil {
		if result, err = a.auditor.Round(options, a.cosigner); err == nil && noteScope != nil {
			noteScope(&result.Report)
		}
	} else {
		// A log that withholds its checkpoints is audited all the same, but for the quorum.
		if options.Policy != nil {
			options.Policy, options.MaxAge = &verify.Policy{Logs: options.Policy.Logs}, 0
		}
		if result, err = a.auditor.Round(options, nil); err == nil {
			return nil, noCheckpoint
		}
	}
	if fault.Is(err, fault.BadChain) {
		err = fault.Classify(err).WithHint("Rely on nothing from that line on, and check the key. What the log key has sealed is kept in %s, even if it is bad.", a.auditor.Dir)
	}
	return result, withCheckpointHint(err)
}

// enclose adds the source's own checkpoints. They are taken before the chain is read, which therefore has all that they sign.
func (a *standingAudit) enclose(options *verify.Options) (noteScope func(*verify.Report), err error) {
	if a.bundle != nil {
		opened, err := bundle.Open(a.path)
		if err != nil {
			return nil, err
		}
		noteScope, err = opened.Enclose(options)
		return noteScope, cmp.Or(err, opened.Close())
	}
	if a.path == "" && options.Policy != nil {
		options.Enclosed, err = a.keptCheckpoints()
	}
	if a.path == "" && a.cosigner != nil && err == nil {
		var fresh verify.Checkpoint
		if fresh, err = a.freshCheckpoint(); err == nil {
			options.Enclosed = append(options.Enclosed, fresh)
		}
	}
	return nil, err
}

func (a *standingAudit) freshCheckpoint() (verify.Checkpoint, error) {
	if err := a.connect(); err != nil {
		return verify.Checkpoint{}, err
	}
	signed, err := client.SignCheckpoint.Do(a.Ctx, a.conn, client.Empty{})
	if err != nil {
		return verify.Checkpoint{}, err
	}
	return verify.ParseCheckpoint([]byte(signed.Note))
}

// print shows a round. With a cosigner, the text on stdout is only the checkpoint.
func (a *standingAudit) print(result *standing.Result, failure error) error {
	switch {
	case result == nil:
		return nil
	case a.WantsJSON():
		return a.JSON(result)
	case failure != nil:
		for _, warning := range warnings(&result.Report) {
			a.Notef("%s", warning)
		}
		return nil
	}
	describe := func(f *text.Fields) { describeAudit(f, &result.Report) }
	if a.cosigner == nil {
		return a.show(result, describe)
	}
	var fields text.Fields
	describe(&fields)
	a.NoteFields(&fields)
	return a.showText(result, result.Cosigned)
}

const (
	// roundPause lets the commits of a busy log gather, since each round waits for the disk.
	roundPause = 250 * time.Millisecond
	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// follow runs rounds until one fails for good. It needs no handler for signals, since a kill loses nothing.
func (a *standingAudit) follow() error {
	var last *standing.Result
	var away string
	for retry := firstRetry; ; {
		result, err := a.round()
		if err != nil && a.mayPass(err) {
			if err.Error() != away {
				away = err.Error()
				a.Notef("irin: warning: %s; the auditor keeps trying", away)
			}
			clock.Pause(a.Ctx, retry)
			retry = min(2*retry, lastRetry)
			continue
		}
		if err != nil {
			return cmp.Or(a.print(result, err), err)
		}
		if err := cmp.Or(a.printChange(last, result), a.Out.Flush()); err != nil {
			return err
		}
		if away != "" {
			a.Notef("irin: the audit goes on")
		}
		last, away, retry = result, "", firstRetry
		clock.Pause(a.Ctx, roundPause)
		a.auditor.Source.Wait(a.Ctx, result)
	}
}

// mayPass reports whether a failure says nothing about the log, and may end by itself.
func (a *standingAudit) mayPass(err error) bool {
	outgrown := a.cosigner != nil && fault.Is(err, fault.Conflict) // The chain was replaced before its checkpoint.
	return outgrown || client.Temporary(err) || a.path != "" && errors.Is(err, fs.ErrNotExist)
}

// printChange prints the first round in full, and of each later one only what is new.
func (a *standingAudit) printChange(last, now *standing.Result) error {
	switch {
	case last == nil:
		return a.print(now, nil)
	case now.Head == last.Head && sameCheckpoint(now.Cosigned, last.Cosigned):
		return nil
	case a.WantsJSON() || now.LogID != last.LogID:
		return a.print(now, nil)
	}
	known := warnings(&last.Report)
	for _, warning := range warnings(&now.Report) {
		if !slices.Contains(known, warning) {
			a.Notef("irin: warning: %s", warning)
		}
	}
	if a.cosigner != nil {
		return a.showText(now, now.Cosigned)
	}
	a.Printf("ok: %s, %d of them new; head %s", text.Count(now.Records, "record"), now.Records-last.Records, now.Head)
	return nil
}

// sameCheckpoint compares two notes without their signatures.
func sameCheckpoint(a, b string) bool {
	a, _, _ = strings.Cut(a, "\n\n")
	b, _, _ = strings.Cut(b, "\n\n")
	return a == b
}
