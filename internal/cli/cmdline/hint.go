package cmdline

import (
	"slices"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
)

// Hints say what to do about each kind of failure. An error's own hint comes first, then that of the
// command or of a group above it, and last the default for its code.
type Hints map[fault.Code]string

func (c *Call) hint(code fault.Code) string {
	for _, command := range slices.Backward(c.path) {
		if hint := command.Hints[code]; hint != "" {
			return hint
		}
	}
	return defaultHint(code)
}

func defaultHint(code fault.Code) string {
	return Hints{
		fault.Code(fence.BadSchema):         `Set "schema" to "` + fence.Schema + `".`,
		fault.Code(fence.BadAuthority):      `Set "authority" to "recommend": a proposal can only recommend.`,
		fault.Code(fence.BadVerdict):        `Set "verdict" to "Act" or "Dismiss", spelled just so.`,
		fault.Code(fence.MissingField):      "Fill it in. `irin propose --job JOB --subject SUBJECT` prints a whole proposal.",
		fault.Code(fence.ActFieldOnDismiss): `Remove it, or set "verdict" to "Act".`,
		fault.Code(fence.UnexpectedKey):     "Remove it, or check its spelling. `irin propose --help` lists the keys.",
		fault.Code(fence.ForbiddenGrant):    "Remove it. A directive orders one job; to repeat one, submit again each time.",
		fault.Code(fence.MalformedJSON):     "Give JSON objects, or a reply with one proposal. Nothing is repaired for you.",
		fault.Code(fence.AmbiguousInput):    "Keep the one proposal that is meant, or ask the model again.",
		fault.Code(fence.EmptyInput):        "Name a file or pipe something in; in a pipeline, see the error of the command before.",
		fault.TooLarge:                      "Shorten it, or split the batch.",
		fault.TenantMismatch:                "Correct the tenant in the input, or name the right one with --tenant.",
		fault.DisallowedVerb:                "The verbs are read, report, notify, review and escalate, spelled just so.",

		fault.IO:                  "Check the path and its permissions, and for a write the free space; then try again.",
		fault.NoStore:             "Make one with `irin init`, or point to one with --dir or IRIN_DIR.",
		fault.LockTimeout:         "Continue or end the process that holds it (`fuser -v` on that file finds it), then try again.",
		fault.UnsafeKey:           "Run `chmod 600` on it. If others may have read it, replace the key.",
		fault.Usage:               "See the command's --help.",
		fault.OutOfRange:          "Correct the value; the command's --help shows each default.",
		fault.BadKey:              "A key is Ed25519, in PEM as `irin key generate` and `openssl genpkey -algorithm ed25519` write it, or the .pub file of `ssh-keygen -t ed25519`.",
		fault.InvalidCursor:       "Use the cursor that the previous page gave, for the same tenant.",
		fault.AmbiguousID:         "Give more of the ID.",
		fault.BadEnvelope:         "Make directives with `irin sign`, and leave them unedited.",
		fault.WrongAudience:       "Sign it again for this log; `irin status` shows the ID to give as --audience.",
		fault.SingleTenant:        "Use the canary tenant, or clear it with `irin config set canary_tenant ''`.",
		fault.GateRefused:         "`irin runs show ID` has the gate's verdict.",
		fault.Unavailable:         "Check that irind is running at that URL, then try again.",
		fault.Unauthorized:        "Set IRIN_TOKEN to one from the operator's `irin token create`.",
		fault.Forbidden:           "Use a token of a role that may; `irin token create --help` lists the roles.",
		fault.TenantScopeMismatch: "Leave out --tenant and IRIN_TENANT, or use that tenant's token.",
		fault.NotArmed:            "Arm with `irin arm`. Unarmed, only `irin config set charge_unit 0` lets a council run.",
		fault.NotHardware:         "Make one with `ssh-keygen -t ed25519-sk`. Other keys can only --rehearse.",
		fault.NoTouch:             "Use a key that was made without no-touch-required, and touch it.",
		fault.NotEnrolled:         "Enrol its public key with `irin arm enroll`.",
		fault.BadChallenge:        "Start again with `irin arm` or `irin arm stage`.",
		fault.WriterHeld:          "A store has one producer. Stop that one, or wait until it has been silent for 90 s.",
		fault.WriterLost:          "It was paused for too long or replaced, and has disarmed. Arm again, and start one producer.",
		fault.OverCeiling:         "The next UTC day starts afresh; `irin spend` shows the figures.",
		fault.Overshoot:           "Find out why and raise charge_unit. Then arm again, or run `irin spend --acknowledge`.",
		fault.OverBudget:          "The operator can add to a budget with `irin outbox extend ID --budget +N`.",
		fault.CorpusMismatch:      "Each case that disagrees is listed on stdout.",
		fault.NothingToClaim:      "--wait D waits for work, and `irin outbox list` shows what there is.",
		fault.Timeout:             "The work goes on. Wait again, or look with `irin outbox show ID`.",
		fault.NotFound:            "`irin outbox list` shows the IDs; check --tenant and --dir too.",
		fault.NotActionable:       "`irin outbox show ID` says where it stands.",
		fault.InvalidHandle:       "Stop working on it. Only the handle of the latest claim counts, and only until its lease lapses.",
		fault.Conflict:            "Look at the present state, then decide again.",
		fault.Dropped:             "The operator gave it up for good. Go on without it, or have it made again.",
		fault.BadSignature:        "Do not act on it. Get it again from its signer, and check that the key is the right one.",
		fault.UnknownKey:          "`irin key list` shows the keys, and the operator adds one with `irin key enroll`.",
		fault.BadChain: "Do not edit the chain. " +
			"`irin chain verify` finds the first fault, and `irin chain recover` mends a store.",
		fault.BadLink:        "Give whole chains, oldest first and with no gap. If they are, keep both as evidence: the link is false.",
		fault.BadEvidence:    "Restore that file in evidence/ from a backup, or admit the loss with `irin evidence drop HASH --reason TEXT`.",
		fault.BadReceipt:     "Rely on nothing in it. Check that --key is the log's, and ask for the receipt again.",
		fault.BadCheckpoint:  "Give what `irin chain checkpoint` printed, in UTF-8 or with a byte order mark.",
		fault.OtherLog:       "Check that the chain and the checkpoint belong together.",
		fault.ChainShorter:   "Keep both as evidence, and ask the owner for the whole chain.",
		fault.ChainRewritten: "Keep both as evidence: the log key has signed two different histories.",
		fault.NoQuorum:       "The owner collects cosignatures with `irin chain checkpoint --policy FILE`. Give what that prints as --checkpoint.",
		fault.NoProof:        "Ask the owner for `irin chain prove ID --checkpoint FILE`, with your checkpoints. If that fails, the log was forked or rolled back.",
		fault.BadPolicy:      "Its lines are `log VKEY`, `witness NAME VKEY URL`, `group NAME all|any|NUMBER MEMBER...` and `quorum NAME`.",
		fault.Undelivered:    "`irin outbox show ID` gives the cause and the work so far.",
	}[code]
}
