package main

import (
	"io"
	"strings"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
	"github.com/irin/irin/internal/proof"
	"github.com/irin/irin/internal/rules/keys"
	"github.com/irin/irin/internal/text"
)

var checkpointCommand = &command{
	Name:    "checkpoint",
	Summary: "print a signed note of the whole chain, to keep elsewhere",
	About:   "`irin chain verify --checkpoint FILE` then shows if the chain was cut short or rewritten, even with its\nown key. The form is C2SP's, which `irin key show log --vkey` lets other tools check.",
	Example: "irin chain checkpoint > checkpoint.txt",
	Run: connected(func(s *session) error {
		checkpoint, err := s.ops.Checkpoint(s.Ctx, api.Empty{})
		switch {
		case err != nil:
			return err
		case s.On("json"):
			return s.JSON(checkpoint)
		}
		return s.raw(strings.NewReader(checkpoint.Note))
	}),
}

var proveCommand = &command{
	Name:    "prove",
	Args:    "ID",
	Summary: "print a receipt for one directive, which shows nothing of any other",
	Example: `irin chain prove 3f9c > receipt.json
irin verify receipt.json --key log.pub`,
	Run: connected(func(s *session) error {
		receipt, err := s.ops.Prove(s.Ctx, s.target())
		if err == nil {
			s.JSONLine(receipt.Receipt)
		}
		return err
	}),
}

// checkpoints reads the files that --checkpoint names.
func (s *session) checkpoints() (all []proof.Checkpoint, err error) {
	const most = 64 << 10
	for _, path := range s.Strings("checkpoint") {
		err := s.readFrom(path, func(name string, r io.Reader) error {
			note, err := io.ReadAll(io.LimitReader(text.Decode(r), most))
			if err != nil {
				return err
			}
			checkpoint, err := proof.ParseCheckpoint(note)
			all = append(all, checkpoint)
			return fence.Place{Source: name}.Wrap(err)
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s *session) verifyReceipts(items []fence.Item) error {
	trusted, err := s.TrustedKeys()
	if err != nil {
		return err
	}
	if len(trusted) == 0 {
		own, err := s.ownKeys(keys.Log)
		if err != nil {
			return err
		}
		for _, k := range own {
			trusted = append(trusted, k.Public)
		}
	}
	var findings []*proof.Finding
	for _, item := range items {
		finding, err := proof.VerifyReceipt(item.Data, trusted...)
		if err == nil {
			err = s.scope().Admits(finding.Envelope.Tenant)
		}
		if err != nil {
			return item.Place.Wrap(err)
		}
		findings = append(findings, finding)
	}
	for i, finding := range findings {
		if i > 0 && !s.On("json") {
			s.Printf("")
		}
		if err := s.show(finding, func(f *text.Fields) { describeFinding(f, finding) }); err != nil {
			return err
		}
	}
	return nil
}

func describeFinding(f *text.Fields, r *proof.Finding) {
	f.Add("receipt", "valid, for directive %s", r.ID)
	if r.Test {
		f.Add("warning", "%s", testWarning)
	}
	for _, id := range r.Revoked {
		f.Add("warning", "the key %s was revoked after it signed", id)
	}
	f.Add("log", "%s, at %s", r.Origin, text.Count(r.Records, "record"))
	f.Add("tenant", "%s", r.Envelope.Tenant)
	f.Add("job", "%s", r.Envelope.Job)
	f.Add("signed", "%s by %s", text.Time(r.Envelope.CreatedAtMS), r.SignerID)
	f.Add("status", "%s as of %s, after %s", r.Status, text.Time(r.AsOfMS), text.Count(r.Attempts, "attempt"))
	f.Add("provenance", "%s", explainProvenance(r.Provenance.Status))
	describeAccount(f, r.Account, nil, true)
	f.Add("proven", "%s", strings.Join(r.Proven, "\n"))
	f.Add("not proven", "%s", strings.Join(r.NotProven, "\n"))
}
