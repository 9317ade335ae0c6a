package api

import (
	"context"
	"io"

	"github.com/irin/irin/internal/record"
)

// A Service is irin's operations, on a store in this machine or behind a server.
type Service interface {
	Producing
	Working
	Reading
	Operating
	Dispatching
}

// Producing is how work gets into the outbox.
type Producing interface {
	Append(context.Context, AppendRequest) (Appended, error)
}

// Working is what the holder of a run does.
type Working interface {
	Claim(context.Context, ClaimRequest) (Entries, error)
	Backlog(context.Context, ClaimRequest) (Backlog, error)
	Heartbeat(context.Context, HeartbeatRequest) (Changed, error)
	Speak(context.Context, SpeakRequest) (Changed, error)
	WriteLog(context.Context, LogRequest) (Empty, error)
	PutEvidence(context.Context, Upload, io.Reader) (record.File, error)
	Ack(context.Context, AckRequest) (Changed, error)
	Nack(context.Context, NackRequest) (Changed, error)
	Release(context.Context, ReleaseRequest) (Changed, error)
	Stop(context.Context, StopRequest) (Changed, error)
}

// Reading decides nothing. Only Prove may write, to record leases that have lapsed.
type Reading interface {
	Identity(context.Context, Empty) (Identity, error)
	Summary(context.Context, Scope) (Summary, error)
	Settings(context.Context, Empty) (List[Setting], error)
	Keys(context.Context, Empty) (List[Key], error)
	Show(context.Context, ShowRequest) (Entry, error)
	List(context.Context, ListRequest) (List[Row], error)
	Run(context.Context, RunRequest) (RunRow, error)
	Runs(context.Context, RunsRequest) (List[RunRow], error)
	ReadLog(context.Context, ReadLogRequest) (Log, error)
	GetEvidence(context.Context, Download) (io.ReadCloser, error)
	Queue(context.Context, QueueRequest) (QueueSteps, error)
	Queues(context.Context, QueueRequest) (List[Queue], error)
	Doc(context.Context, DocRequest) (Doc, error)
	DocLog(context.Context, DocLogRequest) (List[Doc], error)
	Memories(context.Context, MemoriesRequest) (List[Memory], error)
	Events(context.Context, EventsRequest) (Events, error)
	Checkpoint(context.Context, Empty) (Checkpoint, error)
	Prove(context.Context, Target) (Receipt, error)
	Tokens(context.Context, Empty) (List[Token], error)
}

// Operating is the operator's alone.
type Operating interface {
	OperatorAck(context.Context, OperatorAckRequest) (Changed, error)
	Cancel(context.Context, CancelRequest) (Changed, error)
	Extend(context.Context, ExtendRequest) (Changed, error)
	Set(context.Context, SetRequest) (Setting, error)
	Enroll(context.Context, record.Enroll) (Key, error)
	Revoke(context.Context, record.Revoke) (Revoked, error)
	PutDoc(context.Context, PutDocRequest) (Doc, error)
	Memory(context.Context, MemoryRequest) (Memory, error)
	Rule(context.Context, RuleRequest) (Memory, error)
	CreateToken(context.Context, TokenRequest) (Token, error)
	RevokeToken(context.Context, RevokeTokenRequest) (Token, error)
}
