package record

import (
	"fmt"
	"slices"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
)

// Granted says what a pool hand's run is about to start, and with what rights.
type Granted struct {
	Ref
	Grant Grant `json:"grant"`
}

// MaxGrant is the most bytes of JSON that a [Grant] may have.
const MaxGrant = 16 << 10

// A Grant is a program and its rights, in the words of whoever started it.
type Grant struct {
	Agent         string     `json:"agent,omitzero"`  // the preset
	Allow         []string   `json:"allow,omitempty"` // the hosts that it may reach through the proxy
	API           []string   `json:"api,omitempty"`   // the model APIs that it may call through the gateway
	Args          *File      `json:"args,omitzero"`   // a JSON array of what follows the program, with secrets masked
	Check         string     `json:"check,omitzero"`  // the command that must pass its work
	Dir           string     `json:"dir,omitzero"`    // the folder that it works on
	Env           []string   `json:"env,omitempty"`   // the names of the variables that were passed on
	Level         Level      `json:"level"`
	Limits        Resources  `json:"limits,omitzero"`
	Net           bool       `json:"net"` // the whole network
	Program       string     `json:"program"`
	ProgramSHA256 chain.Hash `json:"program_sha256,omitzero"` // absent if the file may be run but not read
	Read          []string   `json:"read,omitempty"`
	Workspace     bool       `json:"workspace"`
}

// A Level is how a hand was confined.
type Level string

// The levels.
const (
	Namespaces Level = "namespaces"
	Landlock   Level = "landlock"
	NoSandbox  Level = "none"
)

// Hand returns the kind of hand that has these rights.
func (g *Grant) Hand() Hand {
	switch {
	case g.Level == NoSandbox:
		return Unconfined
	case g.Net:
		return Networked
	}
	return Confined
}

// Resources are the limits of a whole hand, or the most that it used. Zero means no limit, or not measured.
type Resources struct {
	Memory    int64 `json:"memory,omitzero"` // bytes
	Disk      int64 `json:"disk,omitzero"`   // bytes
	Processes int64 `json:"processes,omitzero"`
}

// Covered has the hashes by which a [Statement] covers what a supervisor recorded of its run.
// Each is zero if the run has no such thing.
type Covered struct {
	Check chain.Hash `json:"check,omitzero"`
	Grant chain.Hash `json:"grant,omitzero"`
	Net   chain.Hash `json:"net,omitzero"`
}

// Digest returns the hash of a value's canonical JSON, or zero for nil.
func Digest[T Grant | Verdict | Traffic](value *T) (chain.Hash, error) {
	if value == nil {
		return chain.Hash{}, nil
	}
	data, err := canon.Marshal(value)
	if err != nil {
		return chain.Hash{}, fmt.Errorf("it cannot be recorded: %w", err)
	}
	return chain.Sum(data), nil
}

func (Granted) Kind() string { return "grant" }

func (g *Granted) Files() []File { return present(g.Grant.Args) }

// present returns the files that are not nil.
func present(optional ...*File) (files []File) {
	for _, file := range slices.DeleteFunc(optional, func(f *File) bool { return f == nil }) {
		files = append(files, *file)
	}
	return files
}
