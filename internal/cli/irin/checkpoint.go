package irin

import (
	"cmp"
	"io"

	"github.com/irin/irin/client"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/base/text"
	"github.com/irin/irin/internal/cli/backend"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/fault"
	"github.com/irin/irin/internal/witness"
	"github.com/irin/irin/verify"
)

var (
	cosignedFlag     = &cmdline.Switch{Name: "cosigned", Usage: "print the cosigned checkpoints that the store keeps, oldest first"}
	keepCosignedFlag = &cmdline.String{Name: "keep", Usage: "add to those the checkpoints in `FILE`, such as one that an auditor cosigned"}
)

var checkpointCommand = &command{
	Use:     "checkpoint",
	Summary: "print a signed fingerprint of the chain, to keep elsewhere",
	About: "`irin chain verify --checkpoint FILE` then shows if the chain was cut short or rewritten, even with its\n" +
		"own key. The form is C2SP's, which `irin key show log --vkey` lets other tools check.\n" +
		"With --policy, witnesses cosign it and the store keeps it. The exit status is 6 if they are no quorum.",
	Example: `irin chain checkpoint > checkpoint.txt
irin chain checkpoint --policy witnesses.policy`,
	Flags: []flag{backend.PolicyFlag, backend.WitnessTimeoutFlag, cosignedFlag, keepCosignedFlag},
	Run:   connected(runCheckpoint),
}

func runCheckpoint(s *session) error {
	switch err := s.Exclusive(backend.PolicyFlag, cosignedFlag, keepCosignedFlag); {
	case err != nil:
		return err
	case backend.PolicyFlag.IsSet():
		return s.printCollected()
	case backend.WitnessTimeoutFlag.IsSet():
		return s.Usage("--witness-timeout goes with --policy")
	case cosignedFlag.Value():
		return s.printCosigned()
	case keepCosignedFlag.IsSet():
		return s.readFrom(keepCosignedFlag.Value(), s.keepCosigned)
	}
	checkpoint, err := client.SignCheckpoint.Do(s.Ctx, s.conn, client.Empty{})
	if err != nil {
		return err
	}
	return s.showText(checkpoint, checkpoint.Note)
}

func (s *session) printCollected() error {
	result, err := s.collect()
	if result == nil {
		return err
	}
	// It is printed even without a quorum: if the chain was forked, it is half of the proof.
	return cmp.Or(s.showText(result, result.Note), err)
}

// collect asks the policy's witnesses to cosign a new checkpoint, and says on stderr who did not.
func (s *session) collect() (*witness.Result, error) {
	policy, err := backend.Policy()
	if err != nil {
		return nil, err
	}
	collector, err := witness.New(s.conn, policy, backend.WitnessTimeoutFlag.Value())
	if err != nil {
		return nil, err
	}
	result, err := collector.Collect(s.Ctx)
	if result == nil {
		return nil, err
	}
	for _, failure := range result.Failures {
		s.Notef("%s", failure.Message)
	}
	if advice := result.Advice(); advice != "" && result.Enough() {
		s.Notef("%s", advice)
	}
	if len(result.Awaits) > 0 {
		s.Notef("the quorum also needs witnesses that have no URL: %s", text.Line(text.Join(result.Awaits)))
	}
	if fault.Is(err, fault.Forbidden) || durable.Denied(err) {
		s.Notef("the store does not keep this checkpoint, since you may only read it")
		err = nil
	}
	return result, err
}

func (s *session) printCosigned() error {
	kept, err := client.ListCosigned.Do(s.Ctx, s.conn, client.Empty{})
	if err == nil && len(kept.Items) == 0 {
		return fault.Errorf(fault.NotFound, "the store keeps no cosigned checkpoint of this log").
			WithHint("`irin chain checkpoint --policy FILE` and `irind serve --policy FILE` collect them.")
	}
	for _, c := range kept.Items {
		err = cmp.Or(err, s.showText(c, c.Note))
	}
	return err
}

func (s *session) keepCosigned(_ string, r io.Reader) error {
	all, err := verify.ReadCheckpoints(r)
	if err != nil {
		return err
	}
	for _, c := range all {
		kept, err := client.KeepCosigned.Do(s.Ctx, s.conn, client.KeepRequest{Note: string(c.Note)})
		if err == nil {
			err = s.say(kept, "kept the checkpoint of %s", text.Count(kept.Records, "record"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
