package client

import "time"

// The headers of the /v1 routes.
const (
	// SecretHeader carries 32 to 128 random characters, new for each write and the same for its
	// repeats. The chain records their hash, and a repeat gives the first result.
	SecretHeader = "Irin-Secret"
	// RequestHeader carries the JSON request of a route whose body is a file.
	RequestHeader = "Irin-Request"
)

// The shortest and the longest value of [SecretHeader].
const (
	MinSecret = 32
	MaxSecret = 128
)

// MaxWait is the longest that a server lets one request wait for a change.
const MaxWait = time.Minute

// A Problem is an [Error] as RFC 9457 has it.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"` // the code, with hyphens
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Code   Code   `json:"error"`
	Hint   string `json:"hint,omitzero"`
}
