package backup

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/engine/blob"
	"github.com/irin/irin/internal/engine/store"
)

// A refresh first adds what no reader of the backup looks at: files that its chain does not name, and lines
// past its head. All else is put in a staging folder, which then becomes [store.RefreshDir]. From that rename
// on the refresh counts. It, or the next one, copies the folder's files into place and deletes the folder.
const (
	stagingDir = ".staging"
	tempFile   = ".tmp-backup"
	deleteFile = "delete" // in the staging folder: the files that the new chain does without
)

// excludingReaders keeps an audit from taking its snapshot between the steps of change.
func (f *folder) excludingReaders(change func() error) error {
	lock := flock.New(f.path(chain.ChainFile), flock.SetFlag(os.O_RDONLY))
	if err := durable.UnlessMissing(lock.Lock()); err != nil {
		return err
	}
	return errors.Join(change(), lock.Unlock())
}

// commit makes the backup what next says. The staging folder has the lines that it lacks, or the whole chain of another log.
func (f *folder) commit(next state, files map[string][]byte, unwanted map[blob.Kind][]chain.Hash) error {
	list, err := json.Marshal(unwanted)
	if err != nil {
		return err
	}
	files[deleteFile], files[store.BackupFile], files[chain.HeadFile] = list, next.bytes(), next.Tip.ofChain().Head().Bytes()
	for name, data := range files {
		if err := f.put(filepath.Join(stagingDir, name), data); err != nil {
			return err
		}
	}
	return f.excludingReaders(func() error {
		if next.Log == f.Log {
			if err := f.appendStaged(); err != nil {
				return err
			}
		}
		if err := durable.Rename(f.path(stagingDir), f.path(store.RefreshDir)); err != nil {
			return err
		}
		f.state = next
		return f.finish()
	})
}

// put replaces a file, by way of the one temporary name, so that a kill leaves no copy of a key lying about.
func (f *folder) put(name string, data []byte) error {
	if _, err := os.Stat(filepath.Dir(f.path(name))); err != nil {
		if err := durable.Mkdir(filepath.Dir(f.path(name))); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(f.path(tempFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return durable.Rename(file.Name(), f.path(name))
}

// appendStaged moves the staged lines to the chain's end. If it fails, it leaves the chain as it was.
func (f *folder) appendStaged() error {
	staged, err := os.Open(f.path(stagingDir, chain.ChainFile))
	if err != nil {
		return err
	}
	defer staged.Close()
	file, err := os.OpenFile(f.path(chain.ChainFile), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err = file.Truncate(f.Tip.Size); err == nil {
		_, err = io.Copy(io.NewOffsetWriter(file, f.Tip.Size), staged)
	}
	if err = cmp.Or(err, file.Sync()); err != nil {
		_ = file.Truncate(f.Tip.Size)
		return err
	}
	return durable.Remove(staged.Name())
}

// finish puts the files of a refresh that counts in their places. Every step can be repeated.
func (f *folder) finish() error {
	refresh := f.path(store.RefreshDir)
	list, err := os.ReadFile(filepath.Join(refresh, deleteFile))
	if err != nil {
		return durable.UnlessMissing(err)
	}
	var unwanted map[blob.Kind][]chain.Hash
	if err := json.Unmarshal(list, &unwanted); err != nil {
		return err
	}
	for kind, hashes := range unwanted {
		if err := kind.In(f.dir).Remove(hashes); err != nil {
			return err
		}
	}
	err = fs.WalkDir(os.DirFS(refresh), ".", func(name string, entry fs.DirEntry, err error) error {
		switch from := filepath.Join(refresh, name); {
		case err != nil || entry.IsDir() || name == deleteFile:
			return err
		case name == chain.ChainFile:
			return durable.Rename(from, f.path(name))
		default:
			data, err := os.ReadFile(from)
			if err != nil {
				return err
			}
			return f.put(name, data)
		}
	})
	if err != nil {
		return err
	}
	if err := durable.Rename(refresh, f.path(stagingDir)); err != nil {
		return err
	}
	return os.RemoveAll(f.path(stagingDir))
}
