package standing

import (
	"cmp"
	"os"

	"github.com/irin/irin/chain"
	"github.com/irin/irin/internal/engine/bundle"
)

// Bundle is a source that is an auditor's bundle, with its evidence and its closed logs.
type Bundle struct {
	Files // has the path of its chain, and any predecessors that were named
	Dir   string

	closed []bundle.Log
}

// Current implements [Source].
func (b *Bundle) Current() (*Log, error) {
	b.last, _ = os.Stat(b.Path)
	opened, err := bundle.Open(b.Dir)
	if err != nil {
		return nil, err
	}
	logs := opened.Logs()
	b.closed = logs[:len(logs)-1]
	current, err := bundled(logs[len(logs)-1])
	oldest, oldestErr := bundled(logs[0])
	current.file, current.growing, current.oldest = opened, b.growing, oldest.id()
	if err := cmp.Or(err, oldestErr, b.BeginWithPredecessors(current)); err != nil {
		current.close()
		return nil, err
	}
	return current, nil
}

// Closed implements [Source]. The log can be read for as long as the current one can.
func (b *Bundle) Closed(id chain.Hash) (*Log, error) {
	for _, l := range b.closed {
		if log, err := bundled(l); err != nil || log.id() == id {
			log.growing = b.growing
			return log, err
		}
	}
	return (&Files{Predecessors: b.Predecessors}).Closed(id)
}

func bundled(l bundle.Log) (*Log, error) {
	log := &Log{name: "the bundle", checkFile: l.CheckFile}
	return log, log.readFrom(l.Chain)
}
