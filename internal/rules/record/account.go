package record

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/canon"
)

// Limits on what a record holds and names.
const (
	MaxInline    = 16 << 10 // a longer report, or one that is not UTF-8, is kept as evidence
	MaxReason    = 4 << 10
	MaxName      = 255
	MaxArtifacts = 100
	MaxEvidence  = 256 << 20
)

// An Account is the result that a hand delivers: a report, and any artifacts.
type Account struct {
	Artifacts  []Artifact `json:"artifacts,omitempty"`
	Report     string     `json:"report"`
	ReportFile *File      `json:"report_file,omitzero"` // in place of Report
}

// An Artifact is a file that an account names.
type Artifact struct {
	Name string `json:"name"`
	File
}

// A Verdict is what a command said of an account: the operator's gate.command, or a worker's check.
type Verdict struct {
	Command    string `json:"command"`
	Ending     string `json:"ending"` // such as "exit status 1"
	Output     string `json:"output"`
	OutputFile *File  `json:"output_file,omitzero"` // in place of Output
	Passed     bool   `json:"passed"`
}

// A Statement is a worker key's signature on an account, for one run on one log.
type Statement struct {
	Covered
	Claim     chain.Hash        `json:"claim"` // the hash of the claim's line
	Key       ed25519.PublicKey `json:"key"`
	Log       chain.Hash        `json:"log"`
	Signature []byte            `json:"signature"`
}

// Message returns the bytes that the worker key signs. They name a schema of their own, so that the
// signature cannot be reused as that of a directive or a seal.
func (s *Statement) Message(account Account) ([]byte, error) {
	return s.message(&account, "irin.worker.statement.v1")
}

// OutputMessage is [Statement.Message] for the work so far, if any, of a run that was not delivered. Its schema
// keeps such a signature from passing for a delivery's.
func (s *Statement) OutputMessage(work *Account) ([]byte, error) {
	return s.message(work, "irin.worker.output.v1")
}

func (s *Statement) message(account *Account, schema string) ([]byte, error) {
	return canon.Marshal(struct {
		Covered
		Account *Account   `json:"account,omitzero"`
		Claim   chain.Hash `json:"claim"`
		Log     chain.Hash `json:"log"`
		Schema  string     `json:"schema"`
	}{s.Covered, account, s.Claim, s.Log, schema})
}

// With returns the account with the artifacts that its run declared put before its own.
func (a Account) With(declared []Artifact) Account {
	own := slices.DeleteFunc(slices.Clone(a.Artifacts), func(x Artifact) bool { return slices.Contains(declared, x) })
	a.Artifacts = slices.Concat(declared, own)
	return a
}

// Equal reports whether two accounts hand in the same things.
func (a *Account) Equal(b *Account) bool {
	return a.Report == b.Report && slices.Equal(a.Artifacts, b.Artifacts) && slices.Equal(a.Files(), b.Files())
}

// Files returns the evidence that the account names.
func (a *Account) Files() []File {
	if a == nil {
		return nil
	}
	var files []File
	if a.ReportFile != nil {
		files = append(files, *a.ReportFile)
	}
	for _, artifact := range a.Artifacts {
		files = append(files, artifact.File)
	}
	return files
}

// Files returns the evidence that the verdict names.
func (v *Verdict) Files() []File {
	if v == nil {
		return nil
	}
	return present(v.OutputFile)
}

// Evidenced is a body that names files in evidence/.
type Evidenced interface {
	Files() []File
}

func (a *Ack) Files() []File         { return append(a.Account.Files(), a.Gate.Files()...) }
func (a *OperatorAck) Files() []File { return a.Account.Files() }
func (s *Stop) Files() []File        { return append(s.Account.Files(), s.Gate.Files()...) }
func (j *Judged) Files() []File      { return append(j.Account.Files(), j.Gate.Files()...) }

// InlineOrFile returns short text for a record to hold itself, and gives anything else to put.
func InlineOrFile(r io.Reader, put func(io.Reader) (File, error)) (string, *File, error) {
	start, err := io.ReadAll(io.LimitReader(r, MaxInline+1))
	if err != nil || len(start) <= MaxInline && utf8.Valid(start) {
		return string(start), nil, err
	}
	file, err := put(io.MultiReader(bytes.NewReader(start), r))
	return "", &file, err
}

// Verify refuses content that is not the file named.
func (f File) Verify(content io.Reader) error {
	hash := sha256.New()
	size, err := io.Copy(hash, content)
	if err == nil && (size != f.Size || chain.Hash(hash.Sum(nil)) != f.SHA256) {
		return f.Bad("was changed")
	}
	return err
}

// ErrFileTooLarge refuses a file over [MaxEvidence].
var ErrFileTooLarge = fault.Errorf(fault.TooLarge, "the file is over the limit of 256 MiB").WithHint("Compress it, or split it.")

// Bad says what is wrong with the file, such as that it "is missing".
func (f File) Bad(what string) error {
	return fault.Errorf(fault.BadEvidence, "the evidence file %s %s", f.SHA256, what)
}

// CheckArtifactName refuses a name that could not be that of a file.
func CheckArtifactName(name string) error {
	if fence.Blank(name) || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
		return fault.Errorf(fault.OutOfRange, "%+.80q cannot be an artifact's name", name)
	}
	return fault.CheckText("an artifact's name", name, MaxName)
}
