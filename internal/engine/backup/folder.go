package backup

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/store"
	"github.com/irin/irin/internal/fault"
)

// state is what [store.BackupFile] holds.
type state struct {
	Schema string     `json:"schema"`
	Public bool       `json:"public"`
	Log    chain.Hash `json:"log_id"` // zero until the first refresh is done
	Tip    tip        `json:"tip"`
}

type tip struct {
	Records  int64      `json:"records"`
	Size     int64      `json:"size"`
	Hash     chain.Hash `json:"sha256"`
	Key      []byte     `json:"key,omitzero"` // which seals the next commit
	Sealer   []byte     `json:"sealer,omitzero"`
	LastLine int64      `json:"last_line_at"`
}

func (t tip) ofChain() chain.Tip {
	return chain.Tip{Records: t.Records, Size: t.Size, Hash: t.Hash, Key: t.Key}
}

const schema = "irin.backup.v1"

// A folder is the backup of one log, locked against other refreshes.
type folder struct {
	state
	dir  string
	lock *flock.Flock
}

func (f *folder) path(name ...string) string { return filepath.Join(f.dir, filepath.Join(name...)) }

// openFolder opens a backup, or begins one in a folder that is empty or absent.
func openFolder(dir string, public bool) (_ *folder, err error) {
	f := &folder{dir: dir, state: state{Schema: schema, Public: public}}
	if err := f.checkOwn(); err != nil {
		return nil, err
	}
	if err := durable.Mkdir(dir); err != nil {
		return nil, err
	}
	f.lock = flock.New(f.path(chain.LockFile))
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fault.Errorf(fault.Conflict, "another backup into %s is under way", dir).WithHint("Run this again when it has ended.")
	}
	if err := f.start(public); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) close() {
	_, _ = f.tidy(), f.lock.Unlock()
}

func (f *folder) tidy() error {
	return errors.Join(os.RemoveAll(f.path(stagingDir)), durable.UnlessMissing(os.Remove(f.path(tempFile))))
}

// checkOwn refuses a folder that has anything but a backup, or the first traces of one.
func (f *folder) checkOwn() error {
	refusal := fault.Errorf(fault.Conflict, "%s is not empty, and is not a backup that irin made", f.dir).WithHint("Name a new or empty folder.")
	if info, err := os.Stat(f.dir); err == nil && !info.IsDir() {
		refusal.Message = f.dir + " is not a folder"
		return refusal
	}
	err := durable.EachName(f.dir, func(name string) error {
		if name == chain.LockFile || name == "lost+found" || durable.IsTemporary(name) {
			return nil
		}
		return refusal
	})
	if _, unreadable := readState(f.path(store.BackupFile)); unreadable == nil {
		return nil
	}
	return err
}

func readState(path string) (s state, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return s, err
	}
	defer file.Close()
	if err := json.UnmarshalRead(io.LimitReader(file, 4096), &s); err != nil || s.Schema != schema {
		return s, cmp.Or(err, errors.New("it has another schema"))
	}
	return s, nil
}

func (s state) bytes() []byte {
	data, _ := json.Marshal(s) // It has only numbers, hashes and bytes.
	return append(data, '\n')
}

// start finishes a refresh that was killed, and reads the state.
func (f *folder) start(public bool) (err error) {
	if !store.IsBackup(f.dir) {
		err = f.put(store.BackupFile, f.bytes())
	}
	if err == nil {
		err = f.tidy()
	}
	if err == nil {
		err = f.excludingReaders(f.finish)
	}
	if err == nil {
		f.state, err = readState(f.path(store.BackupFile))
	}
	if err != nil {
		return err
	}
	// One that was only begun can still become public: its first refresh deletes all that it does not want.
	if public && !f.Public && f.Tip.Records > 0 {
		return fault.Errorf(fault.Conflict, "the backup in %s is private, and may hold keys and remembered texts", f.dir).
			WithHint("Refresh it as the operator, without --public, or name a new folder.")
	}
	f.Public = f.Public || public
	return f.checkModes()
}

// checkModes refuses to put secrets on a file system that would show them to all, as FAT and some shares do.
func (f *folder) checkModes() error {
	probe, err := os.OpenFile(f.path(tempFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer probe.Close()
	info, err := probe.Stat()
	if err == nil && !f.Public && info.Mode().Perm()&0o077 != 0 {
		return fault.Errorf(fault.UnsafeKey, "the file system of %s does not keep files private", f.dir).
			WithHint("Use another, or leave out the secrets with --public.")
	}
	return err
}
