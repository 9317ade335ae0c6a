package standing

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/base/durable"
	"github.com/irin/irin/internal/fault"
)

// memoryFiles each hold the memory: a line of JSON, and then its SHA-256. They are written in this order, so
// the first that is sound is the latest.
var memoryFiles = []string{"seen", "seen.copy"}

const memoryFormat = 1

// memory is the one part of the state that cannot be made again: what the auditor has seen.
type memory struct {
	Format int       `json:"format"`
	Logs   []seenLog `json:"logs"` // oldest first, each closed in favour of the next
	// Unvouched says that the trusted key has sealed none of the logs so far, as a first round works its way
	// from a predecessor to the one that it did seal. The next round forgets them.
	Unvouched bool `json:"unvouched,omitzero"`
	// Breach is set for good once the log has contradicted what was seen.
	Breach *breach `json:"breach,omitzero"`
}

// A seenLog is how far a log's sealed lines have been seen. They may not all obey the rules.
type seenLog struct {
	ID       chain.Hash        `json:"log_id"`
	Genesis  chain.Genesis     `json:"genesis"`
	Records  int64             `json:"records"`
	Size     int64             `json:"bytes"`
	Head     chain.Hash        `json:"head"`
	Key      ed25519.PublicKey `json:"key"`
	Last     int64             `json:"last_offset"`          // where the last line begins
	Next     chain.Hash        `json:"next_log_id,omitzero"` // if it is closed
	Cosigned int64             `json:"cosigned,omitzero"`    // the size of the largest checkpoint
	Growth   []growth          `json:"growth,omitempty"`     // the latest, oldest first
}

func (l *seenLog) tip() chain.Tip {
	return chain.Tip{Records: l.Records, Size: l.Size, Hash: l.Head, Key: l.Key}
}

func (l *seenLog) closed() bool { return l.Next != chain.Hash{} }

// open makes the folder if need be, and locks it.
func (a *Auditor) open() (*chain.Lock, error) {
	if err := durable.Mkdir(a.Dir); err != nil {
		return nil, err
	}
	if err := a.checkOwnFolder(); err != nil {
		return nil, err
	}
	lock, err := chain.Acquire(a.Dir)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(durable.RemoveAbandoned(a.Dir), a.load()); err != nil {
		return nil, errors.Join(err, lock.Release())
	}
	return lock, nil
}

const logFolders = "log-[0-9]*"

func (a *Auditor) logDir(i int) string { return filepath.Join(a.Dir, fmt.Sprint("log-", i+1)) }

// checkOwnFolder refuses to start a state among other files, such as a store's.
func (a *Auditor) checkOwnFolder() error {
	var foreign string
	var own bool
	err := durable.EachName(a.Dir, func(name string) error {
		if isLog, _ := filepath.Match(logFolders, name); isLog || slices.Contains(memoryFiles, name) {
			own = true
		} else if name != chain.LockFile && name != "lost+found" && !durable.IsTemporary(name) {
			foreign = name
		}
		return nil
	})
	if err == nil && foreign != "" && !own {
		return fault.Errorf(fault.Usage, "%s is not an auditor's state, and is not empty: it has %s", a.Dir, foreign).
			WithHint("Give --state a folder of its own, which need not exist yet.")
	}
	return err
}

// load reads the memory, and mends a copy of it that is damaged or behind.
func (a *Auditor) load() error {
	var sound [][]byte
	missing := 0
	for _, name := range memoryFiles {
		data, err := os.ReadFile(filepath.Join(a.Dir, name))
		line, _, _ := bytes.Cut(data, []byte("\n"))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			missing++
		case err != nil:
			return err
		case bytes.Equal(data, withChecksum(line)):
			sound = append(sound, line)
		}
	}
	a.memory = memory{}
	if _, err := os.Stat(a.logDir(0)); missing == len(memoryFiles) && errors.Is(err, fs.ErrNotExist) {
		a.memory.Format = memoryFormat
		return a.save()
	}
	if len(sound) == 0 {
		return fault.Errorf(fault.IO, "the auditor cannot tell what it has seen: both %s and %s in %s are damaged or missing",
			memoryFiles[0], memoryFiles[1], a.Dir).
			WithHint("Restore the folder. Or audit its own copy of the chain, log-N/%s, with a new --state, and go on from that.", chain.ChainFile)
	}
	if err := json.Unmarshal(sound[0], &a.memory); err != nil || a.memory.Format != memoryFormat {
		return fault.Errorf(fault.IO, "the state in %s is of a later version of irin", a.Dir).WithHint("Upgrade irin.")
	}
	if a.memory.Unvouched {
		a.memory = memory{Format: memoryFormat}
	}
	if len(sound) < len(memoryFiles) || !bytes.Equal(sound[0], sound[1]) {
		return a.save()
	}
	return nil
}

func (a *Auditor) save() error {
	line, err := json.Marshal(&a.memory)
	for _, name := range memoryFiles {
		if err == nil {
			err = durable.WriteFile(filepath.Join(a.Dir, name), withChecksum(line), 0o600)
		}
	}
	return err
}

func withChecksum(line []byte) []byte { return fmt.Appendf(nil, "%s\n%s\n", line, chain.Sum(line)) }
