package client

import "github.com/irin/irin/internal/rules/record"

// These are parts of the chain's records, whose members docs/format.md describes.
type (
	// An Account is what a worker turns in: a Report or a ReportFile, and any Artifacts.
	Account = record.Account
	// An Artifact is a File with a Name.
	Artifact = record.Artifact
	// An Author is who made a record. By its Kind it has a local User and perhaps a Login, or a Token's ID with
	// its Name, Role and Tenant. Its String method describes it for a person.
	Author = record.Author
	// An AuthorKind is one of the sorts of Author.
	AuthorKind = record.AuthorKind
	// A User is an account on the store's machine, with its UID and Name.
	User = record.User
	// A Deed is a record's Seq, AtMS and Kind, and the Author that it is By. It may have a Reason, or the name that
	// a claimer gave itself as its Worker.
	Deed = record.Deed
	// A File names bytes in evidence, by their SHA256 and Size.
	File = record.File
	// An Extension is how much to add to each of a directive's limits: Attempts, Budget, CeilingMS,
	// SilenceMS and TTLMS. All are int64.
	Extension = record.Extension
	// A Status is where a directive stands.
	Status = record.Status
	// Counts says how many directives have each status, in fields such as Staged and Acked.
	Counts = record.Counts
	// A Voucher is whose word it is that a run had its kind of hand.
	Voucher = record.Voucher
	// A Memory is a hand's request that a text be remembered. It has its Request number, Tenant, Shelf,
	// Status, Directive, AtMS and SHA256, and the Text if that was asked for.
	Memory = record.Memory
	// A Statement is a worker key's signature on an account. [AckRequest.Sign] makes one.
	Statement = record.Statement
	// A GateVerdict is what the gate's Command said of an account: whether it Passed, its Ending, and
	// its Output or OutputFile.
	GateVerdict = record.Verdict
	// A Grant is the Program that a pool hand ran, and its rights. docs/format.md lists its members.
	Grant = record.Grant
	// Covered has the hashes of the Grant, the Check and the Net that a Statement covers.
	Covered = record.Covered
	// A Level is how a hand was confined: "namespaces", "landlock" or "none".
	Level = record.Level
	// Resources are bytes of Memory and Disk, and a number of Processes. All are int64.
	Resources = record.Resources
	// ModelUsage is the total of a run's model Calls: their InputTokens, OutputTokens and Cost, how many are Unpriced
	// or count AtReserve, and the tokens of Overshoot.
	ModelUsage = record.Usage
	// RunUsage is a ModelUsage, as its field Usage, and how many calls and connections were Refused.
	RunUsage = record.RunUsage
	// Traffic names the List of a run's calls and connections, with how many were Refused and the first Refusals.
	Traffic = record.Traffic
	// A Refusal is a Host that the gateway did not let a hand reach, and the Reason.
	Refusal = record.Refusal
	// A Price is a Model's Rates (*guard.Rates). A name that ends in * is for all the models that begin so.
	Price = record.Price
	// A HandKind says how a run's worker was started.
	HandKind = record.Hand
	// A Cause is why a run ended.
	Cause = record.Cause
	// A TokenRole is what a token may do.
	TokenRole = record.TokenRole
	// A KeyRole is what an enrolled key may sign.
	KeyRole = record.KeyRole
	// A Sentinel is a Command ([]string) that watches for trouble. It has a Name, a Tenant, EveryMS and TimeoutMS.
	Sentinel = record.Sentinel
	// An Alarm is what a sentinel prints: an ID, a Reason, an Urgency and any JSON as its Payload.
	Alarm = record.Alarm
	// A RaisedAlarm is an Alarm with its Sentinel and Tenant.
	RaisedAlarm = record.Escalation
	// An ArmKey is an OpenSSH Key that may arm the producer, with its Name and whether it is Revoked.
	ArmKey = record.ArmKey
)

// These requests are recorded on the chain as they are sent.
type (
	// EnrollKeyRequest gives a public Key a Name and a Role, for some Tenants or for all.
	EnrollKeyRequest = record.Enroll
	// RevokeKeyRequest has a KeyID and a Reason.
	RevokeKeyRequest = record.Revoke
	// RemoveSentinelRequest has the sentinel's Name.
	RemoveSentinelRequest = record.Unload
	// DisarmRequest has a Reason.
	DisarmRequest = record.Disarm
	// ClaimWriterRequest names the Holder of the writer claim.
	ClaimWriterRequest = record.WriterClaim
	// RenewWriterRequest names the Holder of the writer claim.
	RenewWriterRequest = record.WriterRenew
	// ReleaseWriterRequest names the Holder of the writer claim.
	ReleaseWriterRequest = record.WriterRelease
)

// The kinds of hand. A free hand claims for itself, as a [Worker] does; irin starts the others.
const (
	FreeHand       = record.Free
	ConfinedHand   = record.Confined
	NetworkedHand  = record.Networked
	UnconfinedHand = record.Unconfined
)

// The levels of confinement.
const (
	LevelNamespaces = record.Namespaces
	LevelLandlock   = record.Landlock
	LevelNone       = record.NoSandbox
)

// The causes for which a run ends.
const (
	CauseDelivered     = record.Delivered
	CauseGateRefused   = record.GateRefused
	CauseNacked        = record.Nacked
	CauseExited        = record.Exited
	CauseSilence       = record.Silence
	CauseBudget        = record.Budget
	CauseCeiling       = record.Ceiling
	CauseLimit         = record.Limit
	CauseCancelled     = record.Cancelled
	CauseInterrupted   = record.Interrupted
	CauseOperatorAcked = record.OperatorAcked
)

// The roles of a token, and of a key.
const (
	AsProducer = record.AsProducer
	AsWorker   = record.AsWorker
	AsSentinel = record.AsSentinel
	AsAuditor  = record.AsAuditor
	AsOperator = record.AsOperator

	SignerKey = record.Signer
	WorkerKey = record.Worker
)

// Who vouches for a run's kind of hand.
const (
	ByClaimer   = record.ByClaimer
	ByWorkerKey = record.ByWorkerKey
)

// The kinds of author.
const (
	ByUser     = record.ByUser
	ByToken    = record.ByToken
	ByIrin     = record.ByIrin
	ByTester   = record.ByTester
	ByOperator = record.ByOperator
	ByUnknown  = record.ByUnknown
)

// The statuses of a directive.
const (
	Staged    = record.StatusStaged
	Claimed   = record.StatusClaimed
	Acked     = record.StatusAcked
	Returned  = record.StatusReturned
	Dismissed = record.StatusDismissed
	Expired   = record.StatusExpired
	Cancelled = record.StatusCancelled
)

// The statuses of a request to remember, and of an escalation.
const (
	Pending   = record.StatusPending
	Approved  = record.StatusApproved
	Rejected  = record.StatusRejected
	InCouncil = record.StatusInCouncil
	Waiting   = record.StatusWaiting
	Answered  = record.StatusAnswered

	EscalationCancelled = record.EscalationCancelled
)
