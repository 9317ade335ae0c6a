package cmdline

import (
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/api"
)

// Remedy says what to do about a failure whose error gives no hint of its own.
func Remedy(code api.Code) string {
	return map[api.Code]string{
		api.Code(fence.BadSchema):         `Set "schema" to "` + fence.Schema + `".`,
		api.Code(fence.BadAuthority):      `Set "authority" to "recommend": a proposal can only recommend.`,
		api.Code(fence.BadVerdict):        `Set "verdict" to "Act" or "Dismiss", spelled just so.`,
		api.Code(fence.MissingField):      "Fill it in. `irin propose --job JOB --subject SUBJECT` prints a whole proposal.",
		api.Code(fence.ActFieldOnDismiss): `Remove it, or set "verdict" to "Act".`,
		api.Code(fence.UnexpectedKey):     "Remove it, or check its spelling. `irin propose --help` lists the keys.",
		api.Code(fence.ForbiddenGrant):    "Remove it. A directive orders one job; to repeat one, submit again each time.",
		api.Code(fence.MalformedJSON):     "Give JSON objects, or a reply with one proposal. Nothing is repaired for you.",
		api.Code(fence.AmbiguousInput):    "Keep the one proposal that is meant, or ask the model again.",
		api.Code(fence.EmptyInput):        "Name a file or pipe something in; in a pipeline, see the error of the command before.",
		api.TooLarge:                      "Shorten it, or split the batch.",
		api.TenantMismatch:                "Correct the tenant in the input, or name the right one with --tenant.",
		api.DisallowedVerb:                "The verbs are read, report, notify, review and escalate, spelled just so.",

		api.IO:                  "Check the path and its permissions, and for a write the free space; then try again.",
		api.NoStore:             "Make one with `irin init`, or point to one with --dir or IRIN_DIR.",
		api.LockTimeout:         "Continue or end the process that holds it (`fuser -v` on that file finds it), then try again.",
		api.UnsafeKey:           "Run `chmod 600` on it. If others may have read it, replace the key.",
		api.Usage:               "See the command's --help.",
		api.OutOfRange:          "Correct the value; the command's --help shows each default.",
		api.BadKey:              "A key is Ed25519, in PEM as `irin key generate` and `openssl genpkey -algorithm ed25519` write it.",
		api.InvalidCursor:       "Use the cursor that the previous page gave, for the same tenant.",
		api.AmbiguousID:         "Give more of the ID.",
		api.BadEnvelope:         "Make directives with `irin sign`, and leave them unedited.",
		api.WrongAudience:       "Sign it again for this log; `irin status` shows the ID to give as --audience.",
		api.SingleTenant:        "Use the canary tenant, or clear it with `irin config set canary_tenant ''`.",
		api.GateRefused:         "`irin runs show ID` has the gate's verdict.",
		api.Unavailable:         "Check that irind is running at that URL, then try again.",
		api.Unauthorized:        "Set IRIN_TOKEN to one from the operator's `irin token create`.",
		api.Forbidden:           "Use a token of a role that may; `irin token create --help` lists the roles.",
		api.TenantScopeMismatch: "Leave out --tenant and IRIN_TENANT, or use that tenant's token.",
		api.NotArmed:            "Arm with `irin arm`. Unarmed, only `irin config set charge_unit 0` lets a council run.",
		api.NotEnrolled:         "Enrol its public key with `irin arm enroll`.",
		api.BadChallenge:        "Start again with `irin arm` or `irin arm stage`.",
		api.WriterHeld:          "A store has one producer. Stop that one, or wait until it has been silent for 90 s.",
		api.WriterLost:          "It was paused for too long or replaced, and has disarmed. Arm again, and start one producer.",
		api.OverCeiling:         "The next UTC day starts afresh; `irin spend` shows the figures.",
		api.Overshoot:           "Find out why and raise charge_unit. Then arm again, or run `irin spend --acknowledge`.",
		api.OverBudget:          "The operator can add to a budget with `irin outbox extend ID --budget +N`.",
		api.CorpusMismatch:      "Each case that disagrees is listed on stdout.",
		api.NothingToClaim:      "--wait D waits for work, and `irin outbox list` shows what there is.",
		api.Timeout:             "The work goes on. Wait again, or look with `irin outbox show ID`.",
		api.NotFound:            "`irin outbox list` shows the IDs; check --tenant and --dir too.",
		api.NotActionable:       "`irin outbox show ID` says where it stands.",
		api.InvalidHandle:       "Stop working on it. Only the handle of the latest claim counts, and only until its lease lapses.",
		api.Conflict:            "Look at the present state, then decide again.",
		api.BadSignature:        "Do not act on it. Get it again from its signer, and check that the key is the right one.",
		api.UnknownKey:          "`irin key list` shows the keys, and the operator adds one with `irin key enroll`.",
		api.BadChain: "Do not edit the chain. " +
			"`irin chain verify` finds the first fault, and `irin chain recover` mends a store.",
		api.BadEvidence:    "Restore that file in evidence/ from a backup.",
		api.BadReceipt:     "Rely on nothing in it. Check that --key is the log's, and ask for the receipt again.",
		api.OtherLog:       "Check that the chain and the checkpoint belong together.",
		api.ChainShorter:   "Keep both as evidence, and ask the owner for the whole chain.",
		api.ChainRewritten: "Keep both as evidence: the log key has signed two different histories.",
		api.Undelivered:    "`irin outbox show ID` gives the cause and the work so far.",
	}[code]
}
