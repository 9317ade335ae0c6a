package record

import (
	"bytes"
	"crypto/sha256"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/fence"
	"github.com/irin/irin/internal/fault"
)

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
