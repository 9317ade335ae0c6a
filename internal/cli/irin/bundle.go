package irin

import (
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/realpath"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/engine/audit"
	"github.com/irin/irin/internal/engine/backup"
	"github.com/irin/irin/internal/engine/bundle"
	"github.com/irin/irin/internal/engine/index"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/verify"
)

var bundleCommand = &command{
	Use:     "bundle DIR",
	Summary: "put all that an auditor needs in a folder, while work goes on",
	About: `DIR gets the chain, its evidence, the closed logs before it, the log's public key and its checkpoints.
It gets no private key, token or remembered text. Run it again to bring DIR up to date. The auditor
checks it against a key and a checkpoint that they had before: those in the bundle prove nothing.
With --policy, witnesses cosign the chain first. If they are no quorum, the exit status is 6.`,
	Example: `irin chain bundle for-audit
irin chain verify for-audit --key log.pub --checkpoint kept.checkpoint`,
	Flags: []flag{backend.PolicyFlag, backend.WitnessTimeoutFlag},
	Run:   standalone(runBundle),
}

func runBundle(s *session) error {
	trusted, err := backend.TrustedKeys()
	if err != nil {
		return err
	}
	if backend.TenantFlag.IsSet() {
		return s.Usage("a bundle has the records of every tenant; `irin chain prove` discloses only one directive")
	}
	if backend.WitnessTimeoutFlag.IsSet() && !backend.PolicyFlag.IsSet() {
		return s.Usage("--witness-timeout goes with --policy")
	}
	options := backup.Options{Trusted: trusted, Progress: progress("copying")}
	source, err := s.backupSource(&options)
	if err != nil {
		return err
	}
	r, err := bundle.Make(source, s.Arg(0), options, s.takeCheckpoints)
	if err != nil {
		return err
	}
	return s.show(r, func(f *text.Fields) {
		f.Add("bundle", "%s has %s, of every tenant, and their evidence", r.Dir, text.Count(r.Records, "record"))
		if r.ClosedLogs > 0 {
			f.Add("archive", "%s", text.Count(r.ClosedLogs, "closed log"))
		}
		f.Add("copied", "%s and %s (%s)", text.Count(r.NewRecords, "record"), text.Count(r.NewFiles, "file"), text.Size(r.NewBytes))
		f.Add("checkpoint", "of %s, for the auditor to keep until the next audit", text.Count(r.Checkpoint, "record"))
		trust := "--key KEY --checkpoint FILE\nwith a key and a checkpoint that the auditor had before"
		if r.Cosigned > 0 {
			trust = "--policy FILE --checkpoint FILE\nwith the auditor's own policy, and any checkpoint that they had before"
			f.Add("cosigned", "up to %s", text.Count(r.Cosigned, "record"))
			if r.Cosigned < r.Records && !backend.PolicyFlag.IsSet() {
				f.Add("warning", "no cosignature covers %s; --policy FILE collects new ones", lineRange(r.Cosigned+1, r.Records))
			}
		}
		for _, warning := range r.Warnings {
			f.Add("warning", "%s", warning)
		}
		f.Add("to audit", "irin chain verify %s %s", text.ShellWord(r.Dir), trust)
	})
}

func (s *session) takeCheckpoints() (taken bundle.Checkpoints, _ error) {
	identity, err := s.identity()
	if err != nil {
		return taken, err
	}
	kept, err := s.cosignedForBundle()
	if err != nil {
		return taken, err
	}
	fresh, err := client.SignCheckpoint.Do(s.Ctx, s.conn, client.Empty{})
	if err != nil {
		return taken, err
	}
	for _, item := range append(kept, fresh) {
		if taken.Fresh, err = verify.ParseCheckpoint([]byte(item.Note)); err != nil {
			return taken, err
		}
		taken.Cosigned = append(taken.Cosigned, taken.Fresh)
	}
	taken.Log, taken.Cosigned = identity.LogID, taken.Cosigned[:len(kept)]
	return taken, nil
}

// cosignedForBundle returns the store's cosigned checkpoints, and with --policy a new one.
func (s *session) cosignedForBundle() ([]client.Checkpoint, error) {
	var unkept []client.Checkpoint
	if backend.PolicyFlag.IsSet() {
		result, err := s.collect()
		if err != nil {
			return nil, err
		}
		if !result.Kept && len(result.Cosignatures) > 0 {
			unkept = append(unkept, result.Checkpoint)
		}
	}
	kept, err := client.ListCosigned.Do(s.Ctx, s.conn, client.Empty{})
	return append(kept.Items, unkept...), err
}

// openBundle sets s.bundle if path is a folder. It comes before the reading of any key, checkpoint or
// policy, since it refuses those that came with the chain.
func (s *session) openBundle(path string) (err error) {
	if path == "" && !s.remote() {
		if dir, err := s.dir(); err == nil {
			return refuseBundle(dir)
		}
	}
	if err := refuseEnclosedTrust(path); err != nil || !isFolder(path) {
		return err // Whoever reads it as a file says what else is wrong.
	}
	s.bundle, err = bundle.Open(path)
	return err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && path != "-"
}

// refuseEnclosedTrust refuses a key, checkpoint, policy or state from the bundle that path is, or is a part of.
func refuseEnclosedTrust(path string) error {
	dir := bundle.Around(path)
	if dir == "" && isFolder(path) {
		dir = path
	}
	for _, trusted := range slices.Concat(backend.KeyFlag.Value(), checkpointFlag.Value(), []string{backend.PolicyFlag.Value(), stateFlag.Value()}) {
		if dir != "" && comesFrom(trusted, dir) {
			return fault.Errorf(fault.Usage, "%s is in the bundle, and so proves nothing about it", trusted).
				WithHint("Whoever forges a chain can forge that too. Use what you kept from an earlier audit, or got from the owner by another way.")
		}
	}
	return nil
}

// refuseBundle keeps a bundle, or a closed log in one, from being audited as a store.
func refuseBundle(dir string) error {
	if bundle.Around(dir) == "" {
		return nil
	}
	return fault.Errorf(fault.Usage, "%s is a bundle, and as a store it would be checked against its own key", dir).
		WithHint("Give it to `irin chain verify` or to --chain, with your own --key.")
}

// comesFrom reports whether a file is in a folder, or is named by way of it: a link in a bundle leads where its maker chose.
func comesFrom(file, dir string) bool {
	if _, err := os.Lstat(file); err != nil {
		return false // It may be the text of a key.
	}
	named, _ := filepath.Abs(file)
	for ; named != filepath.Dir(named); named = filepath.Dir(named) {
		if realpath.Within(named, dir) {
			return true
		}
	}
	return realpath.Within(file, dir)
}

func (s *session) auditBundle(check *audit.Audit) (*verify.Report, error) {
	report, err := s.bundle.Audit(check)
	err = hintFor(hintFor(err, fault.BadChain, foreignChainHint), fault.NoQuorum,
		"Ask the owner for a new bundle, from `irin chain bundle DIR --policy FILE`. Witnesses refuse that if the log was rolled back or rewritten.")
	return report, hintFor(err, fault.BadEvidence, "Ask the owner for a bundle that has the file as it was.")
}

// chainAt returns the bytes of the bundle's chain, or else of the chain file at path.
func (s *session) chainAt(path string) (*io.SectionReader, error) {
	if s.bundle != nil {
		return s.bundle.Chain(), nil
	}
	snapshot, err := openChainFile(path)
	if err != nil {
		return nil, err
	}
	return snapshot.SectionReader, nil
}

// openAudited returns a store over a chain that has been audited, with the bundle's evidence if there is one.
func (s *session) openAudited(content io.ReaderAt, tables *index.Index, tip chain.Tip) (*store.Store, error) {
	audited, err := store.OpenAudited(content, tables, tip, s.options())
	if err == nil && s.bundle != nil {
		audited.SetEvidence(s.bundle.Evidence)
	}
	return audited, err
}
