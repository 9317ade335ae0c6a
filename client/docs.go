package client

import (
	"github.com/irin/irin/directive"
)

// The operations on documents, and on hands' requests to remember a text.
var (
	ShowDoc         = read[DocRequest, Doc]("docs/show", Auditors|Holders, "Read a document or a shelf")
	ListDocVersions = read[DocLogRequest, List[Doc]]("docs/log", Auditors, "List a document's versions")
	PutDoc          = write[PutDocRequest, Doc]("docs/put", OperatorOnly, "Add a version of a document")
	ListMemories    = read[MemoriesRequest, List[Memory]]("librarian/list", Auditors, "List requests to the Librarian")
	ShowMemory      = read[MemoryRequest, Memory]("librarian/show", OperatorOnly, "Read a request, with its text")
	DecideMemory    = write[DecideRequest, Memory]("librarian/rule", OperatorOnly, "Approve or reject a request")
)

// DocRequest reads a document or a shelf. With a hold, it is that of the run's tenant.
type DocRequest struct {
	Scope
	ID      string `json:"id,omitzero"`
	Handle  string `json:"handle,omitzero"`
	Name    string `json:"name"`
	Version int64  `json:"version,omitzero"`
}

// PutDocRequest adds the operator's version of a document.
type PutDocRequest struct {
	Scope
	Name string `json:"name"`
	Text string `json:"text"`
}

// DocLogRequest lists a document's versions, newest first.
type DocLogRequest struct {
	Scope
	Page
	Name string `json:"name"`
}

// A Doc is a version of a document, or all that is approved on a shelf.
type Doc struct {
	Name    string        `json:"name"`
	Version int64         `json:"version"` // 0 if it has none
	AtMS    int64         `json:"at_ms,omitzero"`
	By      *directive.ID `json:"by,omitzero"` // the directive whose hand wrote it, if not the operator
	File    *File         `json:"file,omitzero"`
	Text    *string       `json:"text,omitzero"`
}

// MemoriesRequest lists a tenant's requests that have a status, oldest first.
type MemoriesRequest struct {
	Scope
	Page
	Status string `json:"status"`
}

// MemoryRequest names one request.
type MemoryRequest struct {
	Scope
	Request int64 `json:"request"`
}

// DecideRequest approves or rejects one.
type DecideRequest struct {
	MemoryRequest
	Approve bool `json:"approve"`
}
