package main

import (
	"strings"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/engine/proof"
	"github.com/irin/irin/internal/rules/keys"
)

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
	describeSigning(f, r.AppendedAtMS, r.Envelope.CreatedAtMS, r.SignerID)
	f.Add("status", "%s as of %s, after %s", r.Status, text.Time(r.AsOfMS), text.Count(r.Attempts, "attempt"))
	describeHand(f, r.Hand, r.HandVouchedBy)
	f.Add("provenance", "%s", explainProvenance(r.Provenance.Status))
	describeAccount(f, r.Account, nil, true)
	f.Add("proven", "%s", strings.Join(r.Proven, "\n"))
	f.Add("not proven", "%s", strings.Join(r.NotProven, "\n"))
}
