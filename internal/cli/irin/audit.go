package irin

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

var (
	checkpointFlag = &cmdline.Strings{Name: "checkpoint", Usage: "hold the chain to the checkpoints in `FILE`, which the auditor kept"}
	quickFlag      = &cmdline.Switch{Name: "quick", Usage: "check only the hash links, and each log key's last signature"}
)

const testWarning = "this is a test store: its clock and keys may be made up"

var auditHints = cmdline.Hints{
	fault.NoStore: "Name the bundle or the chain file to audit, or point to a store with --dir or IRIN_DIR.",
}

var auditCommand = &command{
	Use:     "verify [FILE|BUNDLE]",
	Summary: "audit the store, a chain file or a bundle",
	About: `It checks every byte, hash link and signature, and that the fence and the rules allowed each record.
It reads no index and changes nothing. A FILE, a BUNDLE or a server needs --key, or a --policy that
names the log; a store is checked against its own key and its note of the last commit. The exit status
is 6 if it does not verify. To catch a rollback, give a --checkpoint, or a --policy with --max-age.
With --state it remembers the chain, checks only what is new, and keeps the proof of any rewrite.`,
	Example: `irin chain verify
irin chain verify --server https://irin.example.com:7420 --key log.pub --state audit --follow
irin chain verify for-audit --key log.pub --checkpoint kept.checkpoint
irin chain verify for-audit --policy witnesses.policy --max-age 24h
irin chain verify --predecessor ~/.local/state/irin/archive`,
	Flags: []flag{checkpointFlag, backend.PolicyFlag, maxAgeFlag, predecessorFlag, quickFlag, stateFlag, followAuditFlag, cosignFlag},
	Hints: auditHints,
	Run: standalone(func(s *session) error {
		if stateFlag.IsSet() || followAuditFlag.Value() || cosignFlag.IsSet() {
			return runStanding(s)
		}
		report, err := s.audit(&audit.Audit{Options: verify.Options{Quick: quickFlag.Value()}})
		if report == nil {
			return err
		}
		if err != nil && !s.WantsJSON() {
			for _, warning := range warnings(report) {
				s.Notef("%s", warning)
			}
			return err
		}
		return cmp.Or(s.show(report, func(f *text.Fields) { describeAudit(f, report) }), err)
	}),
}

// auditedPath returns the chain file or the bundle that the line names, or "" for a store or a server.
func (s *session) auditedPath() string { return cmp.Or(s.Arg(0), chainFlag.Value()) }

// audit runs check on what the line points to: a file, or the store.
func (s *session) audit(check *audit.Audit) (_ *verify.Report, err error) {
	defer func() { err = withCheckpointHint(err) }()
	check.Progress = progress("verifying")
	path := s.auditedPath()
	if err := s.openBundle(path); err != nil {
		return nil, err
	}
	if check.Options.Checkpoints, err = s.checkpoints(); err != nil {
		return nil, err
	}
	if check.Options.Predecessors, err = predecessors(); err != nil {
		return nil, err
	}
	if err := s.demandWitnesses(&check.Options); err != nil {
		return nil, err
	}
	switch {
	case len(s.Args) > 0 && (chainFlag.IsSet() || s.Arg(0) == ""):
		return nil, s.Usage("name one chain file")
	case (path != "" || s.remote()) && !check.Options.Policy.NamesLogs() || len(backend.KeyFlag.Value()) > 0:
		if check.Key, err = s.auditKey(); err != nil {
			return nil, err
		}
	}
	if s.bundle != nil {
		return s.auditBundle(check)
	}
	if path != "" {
		return s.auditFile(check, path)
	}
	if check.Options.Policy != nil {
		if check.Options.Enclosed, err = s.keptCheckpoints(); err != nil {
			return nil, err
		}
	}
	if s.remote() {
		if err := s.fetchChain(); err != nil {
			return nil, err
		}
		report, err := check.Chain(s.fetched, s.fetched.Size())
		return report, hintFor(err, fault.BadChain, foreignChainHint)
	}
	dir, err := s.dir()
	if err != nil {
		return nil, err
	}
	report, err := check.Store(dir)
	if store.IsClosed(dir) {
		err = hintFor(err, fault.BadEvidence, "A closed log cannot admit a loss. `irin chain recover` counts the files that it lacks, and takes them --from a copy.")
	}
	if !fault.Is(err, fault.BadChain) {
		return report, err
	}
	hint := "Do not edit the chain. `irin chain recover` mends it from a copy, or records the loss."
	if check.Options.Head != nil && report.Sealed && report.Records >= check.Options.Head.Records && report.Line > report.Records {
		hint = "That is past the store's head, so it was never acknowledged. " +
			"If a crash left it, the next command that writes sets it aside."
	}
	return report, fault.Classify(err).WithHint("%s", hint)
}

// fetchChain copies the server's chain into a temporary file.
func (s *session) fetchChain() error {
	if err := s.connect(); err != nil {
		return err
	}
	file, err := durable.Nameless()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	size, err := client.CopyChain(s.Ctx, s.conn, out, progress("fetching the chain"))
	s.fetched = io.NewSectionReader(file, 0, size)
	return cmp.Or(err, out.Flush())
}

func (s *session) auditFile(check *audit.Audit, path string) (report *verify.Report, err error) {
	found := unknown
	run := func(r io.Reader, size int64) (err error) {
		buffered := bufio.NewReaderSize(r, chain.MaxLine)
		start, _ := buffered.Peek(buffered.Size())
		first, _, _ := bytes.Cut(start, []byte("\n"))
		if found = shapeOf(first); isArchive(start) {
			found = anArchive
		}
		report, err = check.Chain(buffered, size)
		return err
	}
	if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() {
		snapshot, openErr := openChainFile(path)
		if openErr != nil {
			return nil, openErr
		}
		defer snapshot.Close()
		err = run(snapshot, snapshot.Size())
	} else {
		err = s.readFrom(path, func(_ string, r io.Reader) error { return run(r, 0) })
	}
	if found != unknown && found != aChain {
		return report, hintFor(err, fault.BadChain, found.hint())
	}
	return report, hintFor(err, fault.BadChain, foreignChainHint)
}

func describeAudit(f *text.Fields, r *verify.Report) {
	f.Add("ok", "%s, %s", text.Count(r.Records, "record"), text.Count(r.Directives, "directive"))
	if r.AuditedBefore > 0 {
		f.Add("new", "%s; earlier runs checked the other %d", text.Count(r.Records-r.AuditedBefore, "record"), r.AuditedBefore)
	}
	if r.Quick {
		f.Add("quick", "only the links and the last seal of each log key were checked")
	}
	for _, warning := range warnings(r) {
		f.Add("warning", "%s", warning)
	}
	f.Add("head", "%s", r.Head)
	f.Add("log", "%s", r.LogID)
	describeLinks(f, r)
	f.Add("sealed by", "%s", r.KeyID)
	if r.Torn > 0 {
		f.Add("set aside", "%s, never acknowledged", text.Count(r.Torn, "torn write"))
	}
	describeDrops(f, &r.Drops)
	describeWitnessed(f, r.Witnessed)
	f.Add("checked", "%s", strings.Join(r.Checked, "\n"))
	f.Add("not checked", "%s", strings.Join(r.NotChecked, "\n"))
}

// warnings returns what every audit of the chain must say.
func warnings(r *verify.Report) (all []string) {
	if r.Test {
		all = append(all, testWarning)
	}
	all = append(all, earlierWarnings(r)...)
	for _, loss := range r.Losses {
		lost := "an unknown number of records"
		if loss.HeadRecords > 0 {
			lost = text.Count(loss.HeadRecords-(loss.Line-1), "acknowledged record")
		}
		all = append(all, fmt.Sprintf("line %d records the loss of %s, at %s: %s",
			loss.Line, lost, text.Time(loss.AtMS), loss.Cause))
	}
	if back := r.StepsBack; back.Count > 0 {
		all = append(all, fmt.Sprintf("the records' clock steps back %s, by %s at most, first at line %d",
			text.Count(back.Count, "time"), text.Duration(back.LargestMS), back.FirstLine))
	}
	if r.Unpinned > 0 {
		all = append(all, fmt.Sprintf("the bundle has no checkpoint of its last %s, so nothing in it binds the owner to them",
			text.Count(r.Unpinned, "record")))
	}
	return append(all, witnessWarnings(r.Witnessed)...)
}

// checkpoints reads the files that --checkpoint names.
func (s *session) checkpoints() (all []verify.Checkpoint, err error) {
	for _, path := range checkpointFlag.Value() {
		err := s.readFrom(path, func(name string, r io.Reader) error {
			read, err := verify.ReadCheckpoints(r)
			all = append(all, read...)
			return fence.Place{Source: name}.Wrap(err)
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// withCheckpointHint says what to do about a checkpoint, where the default hint for the code does not fit.
func withCheckpointHint(err error) error {
	switch failure, ok := errors.AsType[*verify.Error](err); {
	case !ok:
	case len(failure.Losses) > 0:
		return fault.Classify(err).WithHint("A loss may account for it, but is only the owner's word. " +
			"Keep the checkpoint as evidence, ask what was lost, and take a new one.")
	case failure.Code == verify.BadSignature:
		return fault.Classify(err).WithHint("Get the checkpoint again from where it was kept.")
	case failure.Code == verify.TooLarge:
		return fault.Classify(err).WithHint("Split the file.")
	}
	return err
}

// openChain audits a chain file or a bundle's chains, and returns a store to read. A bundle's files are checked as they are opened.
func (s *session) openChain(path string) (*store.Store, error) {
	if err := s.openBundle(path); err != nil {
		return nil, err
	}
	key, err := s.logKey()
	if err != nil {
		return nil, err
	}
	check := audit.Audit{Key: key, Tables: index.Scratch(true), Progress: progress("verifying")}
	content, err := s.chainAt(path)
	if err != nil {
		return nil, err
	}
	if s.bundle != nil {
		check.Options.Predecessors = s.bundle.Predecessors()
	}
	report, err := check.Chain(content, content.Size())
	if err != nil {
		return nil, hintFor(err, fault.BadChain, foreignChainHint)
	}
	for _, warning := range warnings(report) {
		s.Notef("%s", warning)
	}
	return s.openAudited(content, check.Tables, report.Tip)
}

func openChainFile(path string) (*chain.Snapshot, error) {
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return nil, fault.Errorf(fault.Usage, "%s is not a regular file", path).
			WithHint("--chain takes a chain file or a bundle, and --dir a store.")
	}
	return chain.OpenSnapshot(path, nil)
}

// foreignChainHint is for a bad chain from elsewhere, which `irin chain recover` cannot repair.
const foreignChainHint = "Rely on nothing in it. Check the key, and get a byte-for-byte copy from its owner."
