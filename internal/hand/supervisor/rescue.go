package supervisor

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/irin/irin/internal/rules/record"
)

func (u *run) hasChanges() bool { return u.result.patch != nil && len(u.result.patch.Data) > 0 }

// rescue saves a finished report and any patch, which the store did not get, and says where.
func (u *run) rescue(end ending) {
	if end.finished {
		report, _ := u.report(false)
		u.save("report", report)
	}
	if u.hasChanges() {
		u.save("patch", bytes.NewReader(u.result.patch.Data))
	}
}

func (u *run) save(what string, content io.Reader) {
	switch path, err := saveTemporary("irin-"+what+"-", content); {
	case err != nil:
		u.Note("the %s of %s did not reach the store, and could not be saved: %v", what, u.claimed.Row.ID, err)
	case path != "":
		u.Note("the %s of %s did not reach the store, and is saved in %s", what, u.claimed.Row.ID, path)
	}
}

// saveTemporary returns the path of a new file with the content, or "" if that is empty.
func saveTemporary(prefix string, content io.Reader) (path string, err error) {
	file, err := os.CreateTemp("", prefix)
	if err != nil {
		return "", err
	}
	size, err := io.Copy(file, io.LimitReader(content, record.MaxEvidence))
	if err = errors.Join(err, file.Close()); err != nil || size == 0 {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
