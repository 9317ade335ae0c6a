package backend

import (
	"os"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/cli/cmdline"
	"github.com/irin/irin/internal/witness"
	"github.com/irin/irin/verify"
)

// The flags about witnesses.
var (
	PolicyFlag         = &cmdline.String{Name: "policy", Usage: "the witnesses, and their quorum, are in `FILE`"}
	WitnessTimeoutFlag = &cmdline.Duration{Name: "witness-timeout", Default: witness.DefaultTimeout, Positive: true, Usage: "give each witness `D` to cosign"}
)

// Policy returns the policy that [PolicyFlag] names, or nil if it is not given.
func Policy() (*verify.Policy, error) {
	if !PolicyFlag.IsSet() {
		return nil, nil
	}
	file, err := os.Open(PolicyFlag.Value())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	policy, err := verify.ReadPolicy(file)
	return policy, fence.Place{Source: file.Name()}.Wrap(err)
}
